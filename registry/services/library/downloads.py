"""Files on their way out. Each download of a copy or an original is audited."""

import io
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from django.db.models import QuerySet

from registry.errors import Declined, Gone, NotFound
from registry.models import Action, Asset, Copy, User
from registry.models.folding import folded
from registry.services import text
from registry.services.audit import audit
from registry.services.custody import blobs
from registry.services.custody.blobs import File, StoredFile
from registry.services.visibility import Sight, Viewer, require
from watermark_engine.imaging.formats import FORMATS, identify

EXPIRED = "This download has expired: its owner chose to keep nothing of the picture."
NO_REFERENCE = "No reference is kept for this asset."
INDEX_COLUMNS = ("file", "picture", "recipient", "copy", "asset", "key", "psnr", "sha256")
# As much of a copy's id as tells it from every other in a zip.
ID_CHARACTERS = 13


class NoSuchRecipient(Declined):
    status = 404

    def __init__(self, name: str) -> None:
        detail = f"No copy is for “{name}”. Give the whole name, with its case and accents."
        super().__init__("not_found", detail)


def copy_name(copy: Copy) -> str:
    return text.file_name(copy.asset.name, copy.recipient or "marked", copy.extension)


def copy_file(actor: User, copy: Copy) -> StoredFile:
    require(actor, copy.asset, Sight.CONTROL, "copy")
    file = StoredFile(copy.file, EXPIRED)
    audit.record(actor, Action.COPY_DOWNLOADED, copy.id, as_admin=actor.id != copy.asset.owner_id)
    return file.named(copy_name(copy), copy.media_type)


def manifest(viewer: Viewer, copy: Copy) -> File:
    require(viewer, copy.asset, Sight.PUBLIC, "manifest")
    return File("manifest.c2pa", blobs.read(copy.manifest_store), "application/c2pa")


def original(actor: User, asset: Asset) -> StoredFile:
    require(actor, asset, Sight.CONTROL)
    file = StoredFile(asset.original, "The original of this asset is not kept.")
    audit.record(actor, Action.ORIGINAL_DOWNLOADED, asset.id, as_admin=actor.id != asset.owner_id)
    kind = FORMATS[asset.format]
    return file.named(text.file_name(asset.name, "original", kind.extension), kind.media_type)


def reference(viewer: User, asset: Asset) -> File:
    require(viewer, asset, Sight.FULL)
    data = blobs.read(asset.reference, NO_REFERENCE)
    kind = FORMATS[identify(data)]
    return File(f"reference.{kind.extension}", data, kind.media_type)


def thumbnail(viewer: User, asset: Asset) -> File:
    require(viewer, asset, Sight.FULL)
    return File("thumbnail.jpg", blobs.read(asset.thumbnail, NO_REFERENCE), "image/jpeg")


def archive(
    actor: User, copies: QuerySet[Copy], recipient: str | None = None
) -> tuple[str, Iterator[bytes]]:
    """The name and the bytes of a zip of the copies, with an index, `copies.csv`.

    A zip gets forwarded, so `recipient` is one exact name: `ACME` may not be `Acme`.
    """
    if recipient is not None:
        recipient = text.one_line(recipient)
        # The folded name is the one that has an index.
        copies = copies.filter(recipient=recipient, recipient_folded=folded(recipient))
    # Sorted here, since the database would choose its index for the order and not for the filter.
    chosen = sorted(copies.order_by().defer("manifest_summary"), key=lambda copy: copy.created_at)
    if not chosen:
        raise NoSuchRecipient(recipient) if recipient else NotFound("copy")
    kept = [copy for copy in chosen if copy.downloadable]
    if not kept:
        raise Gone("gone", EXPIRED)
    chunks = _zip(actor, chosen)
    # The first file is read at once, while a fault in the storage can still be the answer.
    return _archive_name(kept), chain([next(chunks)], chunks)


def _archive_name(copies: list[Copy]) -> str:
    """Such as `harbour - 3 copies.zip`, or `harbour and 2 more - Acme.zip`."""
    first, others = copies[0], len({copy.asset_id for copy in copies}) - 1
    pictures = text.stem(first.asset.name) + (f" and {others} more" if others else "")
    count = f"{len(copies)} copies" if len(copies) > 1 else "1 copy"
    whose = first.recipient if all(copy.recipient == first.recipient for copy in copies) else ""
    return text.file_name(f"{pictures}.zip", whose or count, "zip")


def _zip(actor: User, copies: list[Copy]) -> Iterator[bytes]:
    """Holds a piece of one copy at a time. The index says which copies went in the meantime."""
    pipe, rows = _Pipe(), []
    with zipfile.ZipFile(pipe, "w") as zipped:
        for copy, name in zip(copies, _distinct_names(copies), strict=True):
            ids, psnr = (copy.id, copy.asset_id, copy.key_id), f"{copy.psnr:.1f}"
            try:
                copy.asset.refresh_from_db(fields=["deleted_at"])
                pieces = copy_file(actor, copy).pieces()
                # A file that is open can be read to its end, even if it is deleted.
                first = next(pieces)
            except (Gone, NotFound):
                if Asset.objects.filter(id=copy.asset_id, deleted_at__isnull=False).exists():
                    rows.append(("(deleted)", "", "", *ids, psnr, ""))
                    continue
                name = "(expired)"
            else:
                with zipped.open(zipfile.ZipInfo(name, time.localtime()[:6]), "w") as entry:
                    for piece in chain([first], pieces):
                        entry.write(piece)
                        yield pipe.drain()
            rows.append((name, copy.asset.name, copy.recipient, *ids, psnr, copy.sha256))
        zipped.writestr("copies.csv", "".join(text.csv_lines(INDEX_COLUMNS, rows)))
    yield pipe.drain()


def _distinct_names(copies: list[Copy]) -> Iterator[str]:
    """Files that would unpack over each other all get their copy's id in their names.

    None keeps the plain name, which could be read as another recipient's: `A/B` is written `A_B`.
    """
    paths = [PurePosixPath(copy_name(copy)) for copy in copies]
    uses = Counter(path.name.casefold() for path in paths)
    for copy, path in zip(copies, paths, strict=True):
        tag = f" [{str(copy.id)[:ID_CHARACTERS]}]" if uses[path.name.casefold()] > 1 else ""
        yield f"{path.stem}{tag}{path.suffix}"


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
