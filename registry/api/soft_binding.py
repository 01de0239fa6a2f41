"""The C2PA Soft Binding Resolution API, with the names and status codes of specification 2.2."""

import base64
import re
from typing import IO, Any

from allauth.account.adapter import get_adapter
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import BaseParser
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.access import require_scope
from registry.api.base import Flag, Input, optional_text, returns_file
from registry.credentials.manifests import BINDING_ALG, active_manifest
from registry.errors import Declined, NotFound
from registry.http import responses, uploads
from registry.models import Copy, Job, Scope
from registry.services.custody.blobs import File
from registry.services.custody.uploads import Sent
from registry.services.jobs import waiting
from registry.services.library import downloads
from registry.services.lookups import disclosure, lookups
from registry.services.visibility import Sight, Viewer

DEFAULT_RESULTS = 10
_STORED_VALUE = re.compile(rb"[A-Za-z0-9+/]{22}==")
_WRONG_TYPE = ("not_a_picture", "unsupported_format")


class UnsupportedType(Declined):
    status = 415


class ServiceFailure(Declined):
    status = 500


class ResultLimitSerializer(Input):
    maxResults = serializers.IntegerField(min_value=1, default=DEFAULT_RESULTS)


class BindingSerializer(Input):
    alg = serializers.ChoiceField([BINDING_ALG])
    value = serializers.CharField(
        trim_whitespace=False, help_text="The manifest's value in base64, or that text as it is."
    )

    def validate_value(self, text: str) -> str:
        # A "+" that a client left unescaped in the address arrives as a space.
        digits = text.replace(" ", "+").rstrip("=")
        try:
            value = base64.b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)
        except ValueError:
            raise serializers.ValidationError("This is not base64.") from None
        # The manifest's value is base64 text already, and the specification has it encoded again.
        if _STORED_VALUE.fullmatch(value):
            return value.decode()
        return base64.b64encode(value).decode()


class BindingQuerySerializer(BindingSerializer, ResultLimitSerializer):
    pass


class ContentQuerySerializer(ResultLimitSerializer):
    alg = serializers.ChoiceField([BINDING_ALG], required=False)
    hintAlg = optional_text("Accepted, but not used.")
    hintValue = optional_text("Accepted, but not used.")


class ManifestQuerySerializer(Input):
    returnActiveManifest = Flag("Leave out the earlier manifests. False by default.")


class ManifestMatchSerializer(serializers.Serializer):
    manifestId = serializers.CharField(source="manifest_id")


class ManifestMatchesSerializer(serializers.Serializer):
    matches = ManifestMatchSerializer(many=True)


class AlgorithmSerializer(serializers.Serializer):
    alg = serializers.CharField()


class AlgorithmsSerializer(serializers.Serializer):
    watermarks = AlgorithmSerializer(many=True)
    fingerprints = AlgorithmSerializer(many=True)


class RawBody(BaseParser):
    """The type comes from the bytes, so any Content-Type will do."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        return {"image": uploads.whole_body(stream)}


class Resolution(APIView):
    """Open to accounts, and to the public when an admin has switched that on."""

    permission_classes = [AllowAny]

    def viewer(self, *scopes: Scope) -> Viewer:
        if not self.request.user.is_authenticated:
            lookups.require_public()
            return None
        require_scope(self.request, scopes)
        return self.request.user


def _visible(viewer: Viewer, **filters: Any) -> list[Copy]:
    return disclosure.visible_copies(viewer, Sight.PUBLIC, asset__deleted_at=None, **filters)


def _matches(viewer: Viewer, limit: int, **filters: Any) -> Response:
    matches = sorted(_visible(viewer, **filters), key=lambda copy: copy.created_at)
    return Response(ManifestMatchesSerializer({"matches": matches[:limit]}).data)


class ByBinding(Resolution):
    @extend_schema(parameters=[BindingQuerySerializer], responses=ManifestMatchesSerializer)
    def get(self, request: Request) -> Response:
        """The manifest that has this soft binding."""
        viewer = self.viewer(Scope.READ, Scope.LOOKUP)
        query = BindingQuerySerializer.read(request.query_params)
        return _matches(viewer, query["maxResults"], binding=query["value"])

    @extend_schema(
        parameters=[ResultLimitSerializer],
        request=BindingSerializer,
        responses=ManifestMatchesSerializer,
    )
    def post(self, request: Request) -> Response:
        """The same, with the binding in the body."""
        viewer = self.viewer(Scope.READ, Scope.LOOKUP)
        limit = ResultLimitSerializer.read(request.query_params)["maxResults"]
        return _matches(viewer, limit, binding=BindingSerializer.read(request.data)["value"])


class ByContent(Resolution):
    parser_classes = [RawBody]

    @extend_schema(
        parameters=[ContentQuerySerializer],
        request={"application/octet-stream": OpenApiTypes.BINARY, "image/*": OpenApiTypes.BINARY},
        responses=ManifestMatchesSerializer,
    )
    def post(self, request: Request) -> Response:
        """The manifests of the copies whose watermark is in the picture sent as the body."""
        viewer = self.viewer(Scope.LOOKUP)
        limit = ContentQuerySerializer.read(request.query_params)["maxResults"]
        if viewer is None:
            lookups.admit_public(get_adapter().get_client_ip(request))
        body: Any = request.data
        try:
            job = _look_up(viewer, body.get("image") or File("", b""))
        except Declined as error:
            if error.code in _WRONG_TYPE:
                raise UnsupportedType(error.code, error.detail) from None
            raise
        shown = disclosure.disclose(viewer, job)
        return _matches(viewer, limit, id__in=[one.copy.id for one in shown.identified])


def _look_up(viewer: Viewer, suspect: Sent) -> Job:
    job = lookups.look_up(viewer, suspect) if viewer else lookups.look_up_publicly(suspect)
    job = waiting.wait(job, waiting.LONGEST_WAIT_S)
    if job.status == Job.Status.REFUSED:
        raise Declined(job.error_code, job.error_detail)
    if job.status != Job.Status.SUCCEEDED:
        raise ServiceFailure("lookup_unfinished", "The lookup did not finish. Try again later.")
    return job


class Manifest(Resolution):
    @returns_file("application/c2pa", parameters=[ManifestQuerySerializer])
    def get(self, request: Request, manifestId: str) -> HttpResponse:
        """The manifest store that a copy was delivered with."""
        viewer = self.viewer(Scope.READ, Scope.LOOKUP)
        query = ManifestQuerySerializer.read(request.query_params)
        # PostgreSQL refuses a NUL even in a comparison.
        if not (copies := _visible(viewer, manifest_id=manifestId.replace("\0", " "))):
            raise NotFound("manifest")
        file = downloads.manifest(viewer, copies[0])
        if query.get("returnActiveManifest"):
            file = File(file.name, active_manifest(file.data), file.media_type)
        return responses.download(file)


class SupportedAlgorithms(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]

    @extend_schema(responses=AlgorithmsSerializer)
    def get(self, request: Request) -> Response:
        """The soft binding algorithms that this registry resolves."""
        return Response({"watermarks": [{"alg": BINDING_ALG}], "fingerprints": []})


urlpatterns = [
    path("matches/byBinding", ByBinding.as_view(), name="c2pa-by-binding"),
    path("matches/byContent", ByContent.as_view(), name="c2pa-by-content"),
    path("manifests/<str:manifestId>", Manifest.as_view(), name="c2pa-manifest"),
    path("services/supportedAlgorithms", SupportedAlgorithms.as_view(), name="c2pa-algorithms"),
]
