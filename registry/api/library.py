"""Assets and their copies."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.base import ID, PREFER, Flag, Input, Resource, optional_text, returns_file
from registry.api.records import AssetDetailSerializer, AssetSerializer, CopySerializer
from registry.api.shapes import component
from registry.api.work import (
    IDEMPOTENCY_KEY,
    JOB_RESPONSES,
    CopiesSerializer,
    job_response,
    split_request,
)
from registry.http import responses
from registry.models import Asset, Scope
from registry.services import text
from registry.services.library import assets, comparisons, deletion, downloads, searching
from registry.services.marks import marking

NAMES_PER_ASSET = 20


class AssetFilters(Input):
    q = optional_text("Words in the file's name or in one recipient's.")
    owner = serializers.UUIDField(required=False)
    listed = Flag()
    sha256 = optional_text("Of the upload.")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class FoundAssetSerializer(AssetSerializer):
    matched_recipients = serializers.SerializerMethodField(
        help_text=f"Up to {NAMES_PER_ASSET} names that `q` found, and how many more there are."
    )

    class Meta:
        model = Asset
        fields = read_only_fields = (*AssetSerializer.Meta.fields, "matched_recipients")

    @extend_schema_field(component(searching.MatchedRecipients))
    def get_matched_recipients(self, asset: Asset) -> searching.MatchedRecipients:
        return self.context["matched"].get(asset.id, {"names": [], "more": 0})


class AssetChangeSerializer(Input):
    listed = serializers.BooleanField()


class Assets(Resource):
    write_scopes = (Scope.MANAGE,)
    serializer_class = AssetSerializer
    filters = AssetFilters

    @extend_schema(responses=FoundAssetSerializer(many=True))
    def list(self, request: Request) -> Response:
        """Your assets; for an admin, everyone's."""
        chosen = self.chosen()
        found = self.paginate_queryset(assets.search(self.user, **chosen)) or []
        context = {"matched": searching.who_matched(found, chosen.get("q", ""), NAMES_PER_ASSET)}
        rows = FoundAssetSerializer(found, many=True, context=context)
        return self.get_paginated_response(rows.data)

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
    def original(self, request: Request, id: UUID) -> HttpResponseBase:
        """The unmarked upload."""
        return responses.download_stored(downloads.original(self.user, assets.get(self.user, id)))

    @extend_schema(parameters=[ID])
    @original.mapping.delete
    def discard_original(self, request: Request, id: UUID) -> Response:
        """Discard the upload. Its copies stay traceable, but no more can be made."""
        deletion.discard_original(self.user, assets.get(self.user, id))
        return Response(status=204)

    @returns_file("image/*", parameters=[ID])
    @action(detail=True)
    def reference(self, request: Request, id: UUID) -> HttpResponse:
        """The small unmarked rendition that lookups compare with: a JPEG, or a WebP with alpha."""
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
    recipient = optional_text("Words in the name.")


class ArchiveFilters(CopyFilters):
    recipient = optional_text("The whole name, with its case and accents.")

    def validate(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """A script's unset variable must not widen a zip to other people's copies."""
        for name in self.fields:
            values = self.initial_data.getlist(name)
            if len(values) > 1 or not all(map(text.one_line, values)):
                raise serializers.ValidationError(f"{name}: Give one value, or leave it out.")
        if not chosen:
            raise serializers.ValidationError(
                "Choose copies by asset, key, job, batch or recipient."
            )
        return chosen


class Copies(Resource):
    read_scopes = write_scopes = (Scope.READ,)
    serializer_class = CopySerializer
    filters = CopyFilters

    def list(self, request: Request) -> Response:
        """Copies of your assets; for an admin, of everyone's."""
        chosen = self.chosen()
        q = chosen.pop("recipient", "")
        return self.page(assets.search_copies(self.user, q=q, **chosen))

    @extend_schema(parameters=[ID])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """A copy."""
        return self.one(assets.get_copy(self.user, id))

    @returns_file("image/*", parameters=[ID])
    @action(detail=True, read_scopes=(Scope.READ, Scope.MARK))
    def download(self, request: Request, id: UUID) -> HttpResponseBase:
        """The marked, signed file."""
        copy = assets.get_copy(self.user, id)
        return responses.download_stored(downloads.copy_file(self.user, copy))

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

    @returns_file("application/zip", parameters=[ArchiveFilters])
    @action(detail=False)
    def archive(self, request: Request) -> StreamingHttpResponse:
        """A zip of the copies that the filters choose, with an index in CSV."""
        chosen = ArchiveFilters.read(request.query_params)
        recipient = chosen.pop("recipient", None)
        copies = assets.search_copies(self.user, **chosen)
        name, chunks = downloads.archive(self.user, copies, recipient)
        return responses.stream(chunks, name, "application/zip")
