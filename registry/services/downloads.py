"""Files on their way out. Each download of a copy or an original is audited."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath

from django.db.models import QuerySet

from registry.models import Asset, Copy, User
from registry.services import audit, blobs, text
from registry.services.audit import Action
from registry.services.blobs import File
from registry.services.errors import Gone, NotFound
from registry.services.visibility import Sight, Viewer, require
from watermark_engine.imaging.formats import FORMATS

EXPIRED = "This download has expired: its owner chose to keep nothing of the picture."
NO_REFERENCE = "No reference is kept for this asset."
INDEX_COLUMNS = ("file", "picture", "recipient", "copy", "asset", "key", "psnr", "sha256")


def copy_name(copy: Copy) -> str:
    return text.file_name(copy.asset.name, copy.recipient or "marked", copy.extension)


def copy_file(actor: User, copy: Copy) -> File:
    require(actor, copy.asset, Sight.CONTROL, "copy")
    data = blobs.read(copy.file, EXPIRED)
    audit.record(actor, Action.COPY_DOWNLOADED, copy.id, as_admin=actor.id != copy.asset.owner_id)
    return File(copy_name(copy), data, copy.media_type)


def manifest(viewer: Viewer, copy: Copy) -> File:
    require(viewer, copy.asset, Sight.PUBLIC, "manifest")
    return File("manifest.c2pa", blobs.read(copy.manifest_store), "application/c2pa")


def original(actor: User, asset: Asset) -> File:
    require(actor, asset, Sight.CONTROL)
    data = blobs.read(asset.original, "The original of this asset is not kept.")
    audit.record(actor, Action.ORIGINAL_DOWNLOADED, asset.id, as_admin=actor.id != asset.owner_id)
    kind = FORMATS[asset.format]
    return File(text.file_name(asset.name, "original", kind.extension), data, kind.media_type)


def reference(viewer: User, asset: Asset) -> File:
    require(viewer, asset, Sight.FULL)
    return File("reference.jpg", blobs.read(asset.reference, NO_REFERENCE), "image/jpeg")


def thumbnail(viewer: User, asset: Asset) -> File:
    require(viewer, asset, Sight.FULL)
    return File("thumbnail.jpg", blobs.read(asset.thumbnail, NO_REFERENCE), "image/jpeg")


def archive(actor: User, copies: QuerySet[Copy]) -> Iterator[bytes]:
    """A zip of the copies with an index, `copies.csv`. It holds one copy in memory at a time."""
    chosen = list(copies.order_by("created_at").defer("manifest_summary"))
    if not chosen:
        raise NotFound("copy")
    if not any(copy.downloadable for copy in chosen):
        raise Gone("gone", EXPIRED)
    return _zip(actor, chosen)


def _zip(actor: User, copies: list[Copy]) -> Iterator[bytes]:
    pipe, taken, rows = _Pipe(), {"copies.csv": 1}, []
    with zipfile.ZipFile(pipe, "w") as zipped:
        for copy in copies:
            name = "(expired)"
            if copy.downloadable:
                file = copy_file(actor, copy)
                name = _unused(file.name, taken)
                zipped.writestr(name, file.data)
                yield pipe.drain()
            ids = (copy.id, copy.asset_id, copy.key_id)
            rows.append(
                (name, copy.asset.name, copy.recipient, *ids, f"{copy.psnr:.1f}", copy.sha256)
            )
        zipped.writestr("copies.csv", "".join(text.csv_lines(INDEX_COLUMNS, rows)))
    yield pipe.drain()


def _unused(name: str, taken: dict[str, int]) -> str:
    """Numbered if need be, since unpacking would put one recipient's copy over another's."""
    path, candidate = PurePosixPath(name), name
    while candidate.casefold() in taken:
        taken[name.casefold()] += 1
        candidate = f"{path.stem} ({taken[name.casefold()]}){path.suffix}"
    taken[candidate.casefold()] = 1
    return candidate


class _Pipe(io.RawIOBase):
    """An unseekable file, which makes `zipfile` write each byte once and in order."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.chunks.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)
