"""Assets and their copies."""

from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from registry import responses
from registry.api.base import ID, PREFER, Flag, Input, Resource, optional_text, returns_file
from registry.api.records import AssetDetailSerializer, AssetSerializer, CopySerializer
from registry.api.work import (
    IDEMPOTENCY_KEY,
    JOB_RESPONSES,
    CopiesSerializer,
    job_response,
    split_request,
)
from registry.models import Scope
from registry.services import assets, comparisons, deletion, downloads, marking
from registry.services.errors import Declined


class AssetFilters(Input):
    q = optional_text("Words in the file's name or a recipient's.")
    owner = serializers.UUIDField(required=False)
    listed = Flag()
    sha256 = optional_text("Of the upload.")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class AssetChangeSerializer(Input):
    listed = serializers.BooleanField()


class Assets(Resource):
    write_scopes = (Scope.MANAGE,)
    serializer_class = AssetSerializer
    filters = AssetFilters

    def list(self, request: Request) -> Response:
        """Your assets; for an admin, everyone's."""
        return self.page(assets.search(self.user, **self.chosen()))

    @extend_schema(responses=AssetDetailSerializer, parameters=[ID])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """An asset, with the copies that it was made from, if any."""
        asset = assets.get(self.user, id)
        return Response(AssetDetailSerializer(asset, context={"request": request}).data)

    @extend_schema(request=AssetChangeSerializer, parameters=[ID])
    def partial_update(self, request: Request, id: UUID) -> Response:
        """List an asset for the public answer, or stop listing it."""
        asset = assets.get(self.user, id)
        return self.one(
            assets.set_listed(self.user, asset, **AssetChangeSerializer.read(request.data))
        )

    @extend_schema(parameters=[ID])
    def destroy(self, request: Request, id: UUID) -> Response:
        """Delete an asset for good. Its copies can then no longer be traced."""
        deletion.delete(self.user, assets.get(self.user, id))
        return Response(status=204)

    @extend_schema(
        request=CopiesSerializer, responses=JOB_RESPONSES, parameters=[ID, PREFER, IDEMPOTENCY_KEY]
    )
    @action(
        ["post"],
        detail=True,
        write_scopes=(Scope.MARK,),
        parser_classes=[MultiPartParser, FormParser, JSONParser],
    )
    def copies(self, request: Request, id: UUID) -> Response:
        """Make more copies. Options that are left out are those of the first copies."""
        asset = assets.get(self.user, id)
        changes, arguments = split_request(request, CopiesSerializer.read(request.data))
        return job_response(request, marking.mark_again(self.user, asset, changes, **arguments))

    @returns_file(parameters=[ID])
    @action(detail=True)
    def original(self, request: Request, id: UUID) -> HttpResponse:
        """The unmarked upload."""
        return responses.download(downloads.original(self.user, assets.get(self.user, id)))

    @extend_schema(parameters=[ID])
    @original.mapping.delete
    def discard_original(self, request: Request, id: UUID) -> Response:
        """Discard the upload. Its copies stay traceable, but no more can be made."""
        deletion.discard_original(self.user, assets.get(self.user, id))
        return Response(status=204)

    @returns_file("image/jpeg", parameters=[ID])
    @action(detail=True)
    def reference(self, request: Request, id: UUID) -> HttpResponse:
        """The small unmarked rendition that lookups compare with."""
        return responses.inline(downloads.reference(self.user, assets.get(self.user, id)))

    @returns_file("image/jpeg", parameters=[ID])
    @action(detail=True)
    def thumbnail(self, request: Request, id: UUID) -> HttpResponse:
        """A thumbnail, for an asset that keeps a reference."""
        return responses.inline(downloads.thumbnail(self.user, assets.get(self.user, id)))


class CopyFilters(Input):
    asset = serializers.UUIDField(required=False)
    key = serializers.UUIDField(required=False)
    job = serializers.UUIDField(required=False)
    batch = serializers.UUIDField(required=False)
    recipient = optional_text("Part of a name.")


class Copies(Resource):
    read_scopes = write_scopes = (Scope.READ,)
    serializer_class = CopySerializer
    filters = CopyFilters

    def list(self, request: Request) -> Response:
        """Copies of your assets; for an admin, of everyone's."""
        return self.page(assets.search_copies(self.user, **self.chosen()))

    @extend_schema(parameters=[ID])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """A copy."""
        return self.one(assets.get_copy(self.user, id))

    @returns_file("image/*", parameters=[ID])
    @action(detail=True, read_scopes=(Scope.READ, Scope.MARK))
    def download(self, request: Request, id: UUID) -> HttpResponse:
        """The marked, signed file."""
        return responses.download(downloads.copy_file(self.user, assets.get_copy(self.user, id)))

    @returns_file("application/c2pa", parameters=[ID])
    @action(detail=True)
    def manifest(self, request: Request, id: UUID) -> HttpResponse:
        """The C2PA manifest store that the copy was issued with."""
        return responses.download(downloads.manifest(self.user, assets.get_copy(self.user, id)))

    @extend_schema(request=None, responses=JOB_RESPONSES, parameters=[ID, PREFER])
    @action(["post"], detail=True)
    def comparison(self, request: Request, id: UUID) -> Response:
        """Draw the original, the copy and their amplified difference, as the job's pictures."""
        return job_response(request, comparisons.request(self.user, assets.get_copy(self.user, id)))

    @returns_file("application/zip", parameters=[CopyFilters])
    @action(detail=False)
    def archive(self, request: Request) -> StreamingHttpResponse:
        """A zip of the copies that the filters choose, with an index in CSV."""
        if not any((chosen := self.chosen()).values()):
            raise Declined("invalid", "Choose copies by asset, key, job, batch or recipient.")
        chunks = downloads.archive(self.user, assets.search_copies(self.user, **chosen))
        return responses.stream(chunks, "copies.zip", "application/zip")
