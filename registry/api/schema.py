"""What the OpenAPI description says of every operation: errors, filters and the token."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers


class ErrorSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="For programs.")
    detail = serializers.CharField(help_text="The cause, for people.")


class Schema(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> Any:
        error = self._get_response_for_code(ErrorSerializer, "4XX", ["application/json"])
        error["description"] = "The request was declined."
        too_long = {
            "description": "The address is over 8 KB, so the HTTP server answered for the API.",
            "content": {"text/html": {}},
        }
        return {"4XX": error, "414": too_long} | super()._get_response_bodies(direction)

    def get_override_parameters(self) -> list[Any]:
        filters = getattr(self.view, "filters", None)
        return [filters] if filters and getattr(self.view, "action", "") == "list" else []


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "registry.api.access.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
