"""Marks, lookups and the jobs that carry them out."""

from dataclasses import fields
from typing import Any
from uuid import UUID

from allauth.account.adapter import get_adapter
from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import require_scope
from registry.api.base import (
    ID,
    PREFER,
    Flag,
    Input,
    Resource,
    optional_text,
    preferred_wait,
    returns_file,
)
from registry.api.people import named_user
from registry.api.records import (
    CopySerializer,
    JobSerializer,
    JobSummarySerializer,
    MarkJobSerializer,
)
from registry.errors import Declined
from registry.http import responses
from registry.http.uploads import Picture
from registry.models import Job, Scope
from registry.services.custody.blobs import File
from registry.services.jobs import cancelling, jobs, waiting
from registry.services.lookups import lookups, overlays
from registry.services.marks import marking, missing_copies, recipients, spreadsheets
from registry.services.reports import reports
from watermark_engine.imaging.formats import OUTPUT_FORMATS
from watermark_engine.presets import PRESETS

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", str, "header", description="A repeat of the request returns the same job."
)
JOB_RESPONSES = {200: JobSerializer, 202: JobSerializer}
# Besides `read`, which the other kinds need because they show unmarked pictures.
OWN_SCOPES: dict[str, list[Scope]] = {Job.Kind.MARK: [Scope.MARK], Job.Kind.LOOKUP: [Scope.LOOKUP]}


class UploadField(serializers.FileField):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_empty_file=True, **options)

    def get_value(self, dictionary: Any) -> Any:
        if hasattr(dictionary, "getlist") and len(dictionary.getlist(self.field_name)) > 1:
            raise Declined("invalid", f"{self.field_name}: Send one file in each request.")
        return super().get_value(dictionary)

    def to_internal_value(self, data: Any) -> Any:
        file = super().to_internal_value(data)
        return file.upload if isinstance(file, Picture) else File(file.name or "", file.read())


class PublicLookupSerializer(Input):
    image = UploadField()


class LookupSerializer(PublicLookupSerializer):
    asset = serializers.UUIDField(
        required=False, help_text="An asset to search closely, if nothing quicker finds it."
    )
    batch = serializers.UUIDField(required=False, help_text="Any id, to group jobs by.")


class SightingChoiceSerializer(Input):
    asset = serializers.UUIDField(help_text="One that the answer shows to you.")
    copy = serializers.UUIDField(required=False, help_text="If several of its copies matched.")


class CopiesSerializer(Input):
    key = serializers.UUIDField(required=False, help_text="Otherwise, your default key.")
    recipient = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="Repeat it for one copy each.",
    )
    recipients_file = UploadField(required=False, help_text="A CSV file, or a name on each line.")
    recipients_column = optional_text("The heading or number of the column with the names.")
    recipients_heading_row = serializers.IntegerField(
        required=False, min_value=0, help_text="The line with the headings, or 0 if there is none."
    )
    recipients_encoding = serializers.ChoiceField(
        spreadsheets.ENCODINGS, required=False, help_text="Of a file that is not Unicode."
    )
    second_copies = Flag("True by default. If false, 409 where a recipient already has a copy.")
    preset = serializers.ChoiceField(list(PRESETS), required=False)
    mode = serializers.ChoiceField(marking.MODES, required=False)
    format = serializers.ChoiceField(list(OUTPUT_FORMATS), required=False)
    keep_gps = Flag()
    ai = serializers.ChoiceField(marking.AI_USES, required=False)
    ai_system = optional_text()
    credit = optional_text("Published in the manifest.")
    do_not_train = Flag()
    batch = serializers.UUIDField(required=False, help_text="Any id, to group jobs by.")


class MarkSerializer(CopiesSerializer):
    image = UploadField()
    keep_reference = Flag("True by default. If false, the downloads expire.")
    listed = Flag("Whether the public gets an answer for this asset. False by default.")
    only_missing = Flag("Add to the asset that this file and these options made before, if any.")


def split_request(request: Request, data: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `Options` that the request sets, and the other arguments of a marking service."""
    options = {one.name: data.pop(one.name) for one in fields(marking.Options) if one.name in data}
    names = data.pop("recipient", [])
    given = [option for option in recipients.ADVICE if f"recipients_{option}" in data]
    layout = {option: data.pop(f"recipients_{option}") for option in given}
    if file := data.pop("recipients_file", None):
        try:
            names += recipients.from_file(file.data, **layout)
        except spreadsheets.Unclear as unclear:
            raise recipients.advising(unclear, f"recipients_{unclear.option}") from None
    key = request.headers.get("Idempotency-Key", "")
    if len(key) > 255 or not key.isprintable():
        raise Declined("invalid", "An Idempotency-Key is at most 255 printable characters.")
    return options, data | {"recipients": names, "idempotency_key": key}


def job_response(request: Request, job: Job) -> Response:
    job = waiting.wait(job, preferred_wait(request))
    data = JobSerializer(job, context={"request": request}).data
    pending = request.method == "POST" and not job.finished
    return Response(data, 202 if pending else 200, headers={"Location": data["url"]})


class Marks(Resource):
    write_scopes = (Scope.MARK,)
    parser_classes = [MultiPartParser]

    @extend_schema(
        request=MarkSerializer,
        responses=dict.fromkeys(JOB_RESPONSES, MarkJobSerializer),
        parameters=[PREFER, IDEMPOTENCY_KEY],
    )
    def create(self, request: Request) -> Response:
        """Register a picture, and make a marked, signed copy for each recipient."""
        options, arguments = split_request(request, MarkSerializer.read(request.data))
        asked = (self.user, arguments.pop("image"), marking.Options(**options))
        if not arguments.pop("only_missing", False):
            return job_response(request, marking.mark(*asked, **arguments))
        try:
            job, existing = missing_copies.mark(*asked, **arguments)
        except missing_copies.StillMarking as busy:
            # Waiting here spares the caller from sending the picture again each second.
            if busy.job:
                waiting.wait(busy.job, preferred_wait(request))
            raise
        response, context = job_response(request, job), {"request": request}
        response.data["existing"] = CopySerializer(existing, many=True, context=context).data
        return response


class Lookups(Resource):
    read_scopes = (Scope.READ, Scope.LOOKUP)
    write_scopes = (Scope.LOOKUP,)
    parser_classes = [MultiPartParser]

    @extend_schema(request=LookupSerializer, responses=JOB_RESPONSES, parameters=[PREFER])
    def create(self, request: Request) -> Response:
        """Ask whose copy a picture is."""
        data = LookupSerializer.read(request.data)
        return job_response(request, lookups.look_up(self.user, data.pop("image"), **data))

    @extend_schema(responses=OpenApiTypes.OBJECT, parameters=[ID])
    @action(detail=True)
    def report(self, request: Request, id: UUID) -> HttpResponse:
        """The evidence report as signed JSON. The id is that of the lookup's job."""
        return responses.download(reports.signed_json(self.user, self.lookup(id)))

    @returns_file("application/pdf", parameters=[ID])
    @action(detail=True, url_path="report/pdf")
    def report_pdf(self, request: Request, id: UUID) -> HttpResponse:
        """The evidence report as a PDF."""
        return responses.download(reports.pdf(self.user, self.lookup(id)))

    @returns_file(parameters=[ID])
    @action(detail=True)
    def suspect(self, request: Request, id: UUID) -> HttpResponseBase:
        """The suspect as it was sent, for as long as suspects are kept."""
        return responses.download_stored(lookups.suspect(self.lookup(id)))

    @extend_schema(
        request=SightingChoiceSerializer, responses=JOB_RESPONSES, parameters=[ID, PREFER]
    )
    @action(
        ["post"],
        detail=True,
        write_scopes=(Scope.READ,),
        parser_classes=[MultiPartParser, FormParser, JSONParser],
    )
    def overlay(self, request: Request, id: UUID) -> Response:
        """Draw the suspect aligned with a registered picture, as the job's pictures."""
        lookup, chosen = self.lookup(id), SightingChoiceSerializer.read(request.data)
        return job_response(request, overlays.request(self.user, lookup, **chosen))

    def lookup(self, id: UUID) -> Job:
        return jobs.get(self.user, id, Job.Kind.LOOKUP)


class JobFilters(Input):
    kind = serializers.ChoiceField(Job.Kind.values, required=False)
    status = serializers.ChoiceField(Job.Status.values, required=False)
    batch = serializers.UUIDField(required=False)


class CancellationSerializer(Input):
    batch = serializers.UUIDField(required=False)
    all = Flag("In place of a batch.")
    user = serializers.UUIDField(required=False, help_text="For an admin: whose jobs.")

    def validate(self, chosen: dict[str, Any]) -> dict[str, Any]:
        if ("batch" in chosen) == bool(chosen.get("all")):
            raise serializers.ValidationError("Give a batch, or set all to true.")
        return chosen


class CancelledSerializer(serializers.Serializer):
    cancelled = serializers.IntegerField()


class Jobs(Resource):
    read_scopes = (Scope.READ, Scope.MARK, Scope.LOOKUP)
    write_scopes = (*read_scopes, Scope.MANAGE, Scope.ADMIN)
    serializer_class = JobSummarySerializer
    filters = JobFilters

    def list(self, request: Request) -> Response:
        """Your own jobs, without their results."""
        require_scope(request, [Scope.READ])
        return self.page(jobs.search(self.user, **self.chosen()))

    @extend_schema(responses=JobSerializer, parameters=[ID, PREFER])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """A job, with its result once it has succeeded."""
        return job_response(request, self.job(id))

    @extend_schema(responses={200: JobSerializer}, parameters=[ID])
    def destroy(self, request: Request, id: UUID) -> Response:
        """Cancel a job that has not ended. It makes none of its copies."""
        job = jobs.get(self.user, id)
        own = [Scope.MANAGE, *OWN_SCOPES.get(job.kind, [Scope.READ])]
        require_scope(request, own if job.user_id == self.user.id else [Scope.ADMIN])
        return job_response(request, cancelling.cancel(self.user, id))

    @extend_schema(request=CancellationSerializer, responses=CancelledSerializer)
    @action(["post"], detail=False)
    def cancel(self, request: Request) -> Response:
        """Cancel the unfinished jobs of a batch, or all of them."""
        chosen = CancellationSerializer.read(request.data)
        own = chosen.get("user", self.user.id) == self.user.id
        require_scope(request, [Scope.MANAGE if own else Scope.ADMIN])
        user = self.user if own else named_user(self.user, chosen["user"])
        return Response({"cancelled": cancelling.cancel_all(self.user, user, chosen.get("batch"))})

    @returns_file("image/*", parameters=[ID, OpenApiParameter("name", str, "path")])
    @action(detail=True, url_path="pictures/<slug:name>")
    def picture(self, request: Request, id: UUID, name: str) -> HttpResponse:
        """One of a job's previews."""
        return responses.inline(jobs.picture(self.user, self.job(id), name))

    def job(self, id: UUID) -> Job:
        job = jobs.get(self.user, id)
        require_scope(self.request, [Scope.READ, *OWN_SCOPES.get(job.kind, ())])
        return job


class PublicLookups(Resource):
    authentication_classes = []
    permission_classes = [AllowAny]
    parser_classes = [MultiPartParser]

    @extend_schema(request=PublicLookupSerializer, responses=JOB_RESPONSES, parameters=[PREFER])
    def create(self, request: Request) -> Response:
        """Ask, with no account, whether a picture is a copy of a listed asset."""
        lookups.admit_public(get_adapter().get_client_ip(request))
        image = PublicLookupSerializer.read(request.data)["image"]
        return job_response(request, lookups.look_up_publicly(image))

    @extend_schema(responses=JobSerializer, parameters=[ID, PREFER])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """The job, for a quarter of an hour after it ends."""
        return job_response(request, lookups.public_job(id))

    @extend_schema(responses=OpenApiTypes.OBJECT, parameters=[ID])
    @action(detail=True)
    def report(self, request: Request, id: UUID) -> HttpResponse:
        """The answer as signed JSON."""
        return responses.download(reports.signed_json(None, lookups.public_job(id)))
