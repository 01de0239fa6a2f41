"""How assets, copies and jobs are written out."""

from datetime import datetime
from typing import Any, Literal, TypedDict

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema_field
from rest_framework import serializers

from registry.api.base import link
from registry.api.shapes import component
from registry.models import Asset, Copy, Job
from registry.services.library import assets, downloads
from registry.services.library.comparisons import AMPLIFICATION
from registry.services.lookups import answers, lineage, overlays
from registry.services.lookups.answer_shapes import Answer, Manifest, Parent
from registry.services.marks import holdings


class JobError(TypedDict):
    code: str
    detail: str


class CopySerializer(serializers.ModelSerializer):
    recipient = serializers.SerializerMethodField()
    name = serializers.SerializerMethodField(help_text="A safe name for the file.")
    download_url = serializers.SerializerMethodField()
    downloadable = serializers.BooleanField()
    expires_at = serializers.SerializerMethodField()
    manifest = serializers.SerializerMethodField()
    dropped = serializers.ListField(child=serializers.CharField())
    notes = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Copy
        fields = read_only_fields = (
            *("id", "asset", "key", "recipient", "requested_by", "created_at"),
            *("download_url", "downloadable", "expires_at", "name", "format", "sha256"),
            *("preset", "mode", "profile", "psnr", "lpips", "meter", "z"),
            *("dropped", "notes", "manifest"),
        )

    def get_recipient(self, copy: Copy) -> str | None:
        return copy.recipient or None

    def get_name(self, copy: Copy) -> str:
        return downloads.copy_name(copy)

    def get_download_url(self, copy: Copy) -> str:
        return link(self.context, "copy-download", copy.id)

    def get_expires_at(self, copy: Copy) -> datetime | None:
        return copy.file.expires_at if copy.file else None

    def get_manifest(self, copy: Copy) -> Manifest:
        return copy.manifest_summary


class AssetSerializer(serializers.ModelSerializer):
    copy_count = serializers.IntegerField()
    has_original = serializers.SerializerMethodField()
    is_public = serializers.BooleanField(help_text="Listed, or its owner lists everything.")

    class Meta:
        model = Asset
        fields = read_only_fields = (
            *("id", "owner", "name", "created_at", "sha256", "format", "width", "height"),
            *("keep_reference", "has_original", "listed", "is_public", "copy_count"),
        )

    def get_has_original(self, asset: Asset) -> bool:
        return asset.original_id is not None


class AssetDetailSerializer(AssetSerializer):
    parents = serializers.SerializerMethodField()

    class Meta:
        model = Asset
        fields = read_only_fields = (*AssetSerializer.Meta.fields, "parents")

    @extend_schema_field(component(Parent)(many=True))
    def get_parents(self, asset: Asset) -> list[Parent]:
        return lineage.Lineage(self.context["request"].user, [asset]).described(asset)


class MarkWarning(TypedDict):
    code: Literal["second_copy"]
    detail: str
    recipients: list[str]


class MarkResultSerializer(serializers.Serializer):
    asset = serializers.UUIDField()
    copies = CopySerializer(many=True, help_text="Empty once the asset is deleted.")
    warnings = serializers.SerializerMethodField()

    @extend_schema_field(component(MarkWarning)(many=True))
    def get_warnings(self, result: dict[str, Any]) -> list[MarkWarning]:
        if not (names := holdings.second_copies(result["copies"])):
            return []
        detail = f"{holdings.listed(names)} already had a copy of this picture, and got another."
        return [{"code": "second_copy", "detail": detail, "recipients": names}]


class ComparisonResultSerializer(serializers.Serializer):
    amplification = serializers.IntegerField()


class JobSummarySerializer(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()
    error = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = read_only_fields = (
            *("id", "url", "kind", "status", "error", "name", "batch"),
            *("steps", "steps_done", "created_at", "finished_at"),
        )

    def get_url(self, job: Job) -> str:
        return link(self.context, "job-detail" if job.user_id else "public-lookup-detail", job.id)

    @extend_schema_field(component(JobError)(allow_null=True))
    def get_error(self, job: Job) -> JobError | None:
        return {"code": job.error_code, "detail": job.error_detail} if job.error_code else None


class JobSerializer(JobSummarySerializer):
    result = serializers.SerializerMethodField()
    pictures = serializers.SerializerMethodField(help_text="Addresses of previews, by name.")

    class Meta:
        model = Job
        fields = read_only_fields = (*JobSummarySerializer.Meta.fields, "result", "pictures")

    @extend_schema_field(
        PolymorphicProxySerializer(
            "Result",
            [
                MarkResultSerializer,
                component(Answer),
                ComparisonResultSerializer,
                component(overlays.Overlay),
            ],
            resource_type_field_name=None,
            allow_null=True,
        )
    )
    def get_result(self, job: Job) -> Any:
        if job.status != Job.Status.SUCCEEDED:
            return None
        viewer = self.context["request"].user if job.user_id else None
        if job.kind == Job.Kind.LOOKUP:
            return answers.answer(viewer, job)
        if job.kind == Job.Kind.COMPARISON:
            return {"amplification": AMPLIFICATION}
        if job.kind == Job.Kind.OVERLAY:
            return overlays.result(self.context["request"].user, job)
        copies = assets.search_copies(self.context["request"].user, job=job.id).reverse()
        result = {"asset": job.asset_id, "copies": list(copies)}
        return MarkResultSerializer(result, context=self.context).data

    def get_pictures(self, job: Job) -> dict[str, str]:
        return {name: link(self.context, "job-picture", job.id, name) for name in job.pictures}


class MarkJobSerializer(JobSerializer):
    existing = CopySerializer(
        many=True, required=False, help_text="With `only_missing`: the copies that were there."
    )

    class Meta:
        model = Job
        fields = (*JobSerializer.Meta.fields, "existing")
        read_only_fields = JobSerializer.Meta.fields
