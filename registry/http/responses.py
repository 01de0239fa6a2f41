"""Downloads, for pages and the API alike."""

from collections.abc import Iterable

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from registry.services.custody.blobs import READ_WHOLE_BYTES, File, StoredFile


def download(file: File) -> HttpResponse:
    return HttpResponse(file.data, file.media_type, headers=_headers(file.name, attachment=True))


def download_stored(file: StoredFile) -> HttpResponseBase:
    if file.size <= READ_WHOLE_BYTES:
        return download(File(file.name, file.data, file.media_type))
    response = stream(file.pieces(), file.name, file.media_type)
    response["Content-Length"] = file.size
    return response


def inline(file: File) -> HttpResponse:
    """Only for pictures that a worker drew, never for bytes that a user sent."""
    return HttpResponse(file.data, file.media_type, headers=_headers(file.name, attachment=False))


def stream(chunks: Iterable[bytes | str], name: str, media_type: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(chunks, media_type, headers=_headers(name, attachment=True))


def _headers(name: str, attachment: bool) -> dict[str, str]:
    disposition = content_disposition_header(attachment, name) or ""
    return {"Content-Disposition": disposition, "Cache-Control": "private, no-store"}
