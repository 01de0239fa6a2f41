"""The audit log, and the registry as a whole."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import Input, Resource, optional_text, returns_file
from registry.api.shapes import component
from registry.credentials.certificates import describe
from registry.http import responses
from registry.models import Action, AuditEvent, Scope
from registry.services.audit import audit_search
from registry.services.jobs import health
from registry.services.site import site
from registry.services.visibility import require_admin


class AuditEventSerializer(serializers.ModelSerializer):
    id = serializers.CharField()
    username = serializers.CharField(source="actor.username", allow_null=True)
    action = serializers.CharField(source="meaning")
    details = serializers.DictField()

    class Meta:
        model = AuditEvent
        fields = read_only_fields = (
            *("id", "created_at", "actor", "username"),
            *("action", "target", "details"),
        )


class AuditFilters(Input):
    q = optional_text("A username, an id, or the first eight or more digits of an id.")
    action = serializers.ChoiceField(Action.values, required=False)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class Audit(Resource):
    read_scopes = (Scope.ADMIN,)
    serializer_class = AuditEventSerializer
    filters = AuditFilters

    def list(self, request: Request) -> Response:
        """Search the audit log."""
        return self.page(audit_search.search(self.user, **self.chosen()))

    @returns_file("text/csv", parameters=[AuditFilters])
    @action(detail=False)
    def export(self, request: Request) -> StreamingHttpResponse:
        """The same search, whole, as CSV."""
        events = audit_search.search(self.user, **self.chosen())
        lines = audit_search.export_csv(self.user, events)
        return responses.stream(lines, "audit.csv", "text/csv; charset=utf-8")


class SwitchesSerializer(Input):
    public_lookups = serializers.BooleanField(help_text="Answer people who have no account.")


class CertificateSerializer(serializers.Serializer):
    chain = serializers.CharField(help_text="PEM, leaf first.")
    fingerprint = serializers.CharField(help_text="SHA-256 of the leaf.")
    subject = serializers.CharField()
    not_before = serializers.CharField()
    not_after = serializers.CharField()


class Site(Resource):
    read_scopes = (Scope.ADMIN,)
    serializer_class = SwitchesSerializer
    pagination_class = None

    @action(detail=False)
    def switches(self, request: Request) -> Response:
        """The admin's switches."""
        require_admin(self.user)
        return self.one({"public_lookups": site.public_lookups()})

    @switches.mapping.patch
    def change_switches(self, request: Request) -> Response:
        """Open the registry to the public, or close it."""
        site.set_public_lookups(self.user, SwitchesSerializer.read(request.data)["public_lookups"])
        return self.switches(request)

    @extend_schema(responses=component(health.QueueHealth))
    @action(detail=False)
    def queue(self, request: Request) -> Response:
        """Workers, and the jobs that wait for them."""
        return Response(health.queue(self.user))

    @extend_schema(responses=component(health.Usage))
    @action(detail=False)
    def usage(self, request: Request) -> Response:
        """Totals, and the last thirty days by day and by user."""
        return Response(health.usage(self.user))

    @extend_schema(responses=CertificateSerializer(many=True))
    @action(detail=False, authentication_classes=[], permission_classes=[AllowAny])
    def certificates(self, request: Request) -> Response:
        """Every certificate that this registry has signed with, newest first."""
        described = [describe(chain) | {"chain": chain} for chain in site.chains()]
        return Response(CertificateSerializer(described, many=True).data)
