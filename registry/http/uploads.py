"""Receives a request's picture into encrypted storage as it arrives."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, HttpResponse

from registry.models import User
from registry.services.custody.uploads import Upload

PICTURE_FIELD = "image"


class UploadMiddleware:
    """However a request ends, its upload is erased unless a job has kept it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        with ExitStack() as request.uploads:
            return self.get_response(request)


def begin(request: Any, name: str = "") -> Upload:
    """Call it once the request's user is known."""
    known = isinstance(request.user, User) and "/public/" not in request.path
    limit = settings.MAX_UPLOAD_BYTES if known else settings.MAX_PUBLIC_UPLOAD_BYTES
    length = int(request.headers.get("Content-Length") or 0)
    upload = Upload(name, request.user if known else None, limit, length)
    return request.uploads.enter_context(closing(upload))


def whole_body(request: Any) -> Upload:
    chunks = iter(lambda: request.read(FileUploadHandler.chunk_size), b"")
    return begin(request).filled(chunks)


class Picture(UploadedFile):
    """What a form holds for its picture."""

    def __init__(self, upload: Upload) -> None:
        super().__init__(BytesIO(), upload.name, size=upload.size)
        # Django has made the name safe.
        self.upload, upload.name = upload, self.name or ""


class Handler(FileUploadHandler):
    """A form's other files, such as a list of recipients, are small and stay in memory."""

    has_picture = False
    in_memory = 0
    target: Upload | BytesIO

    def new_file(self, *described: Any, **more: Any) -> None:
        super().new_file(*described, **more)
        if self.field_name == PICTURE_FIELD and not self.has_picture:
            self.target, self.has_picture = begin(self.request, self.file_name or ""), True
        else:
            self.target = BytesIO()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        if isinstance(self.target, BytesIO):
            self.in_memory += len(raw_data)
            if self.in_memory > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                raise RequestDataTooBig("A form's files are too large.")
        self.target.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile:
        if isinstance(self.target, Upload):
            self.target.finish()
            return Picture(self.target)
        self.target.seek(0)
        return UploadedFile(self.target, self.file_name, size=file_size)
