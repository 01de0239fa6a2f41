"""Each asset's entry in the workers' search index, kept so that a worker need only load it.

An entry is sealed with the key of the descriptors that it was made from, so it is as secret as they
are, needs no wrapping of its own, and is shredded with them.
"""

from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

from cryptography.exceptions import InvalidTag

from registry.errors import SetupError
from registry.infra.database import writing
from registry.models import Asset, Blob, IndexEntry
from registry.services.custody import vault

# A large picture's entry is about 100 KB.
ROWS_AT_ONCE = 200


def add(asset: Asset, entry: bytes) -> None:
    """Call it in the transaction that records the asset."""
    if asset.descriptors:
        sealed = vault.seal(_key(asset.descriptors), entry, _purpose(str(asset.id)))
        IndexEntry.objects.create(asset=asset, sealed=sealed)


@writing()
def replace(asset: str, entry: bytes) -> None:
    IndexEntry.objects.filter(asset=UUID(asset)).delete()
    # It may have been deleted since its descriptors were read.
    if live := Asset.objects.filter(id=asset, deleted_at=None).first():
        add(live, entry)


def changed_since(revision: int) -> Iterator[tuple[str, int, bytes | None]]:
    """The assets registered or deleted after that revision, in order.

    Each comes with its revision, and with its entry unless that is missing or does not open.
    """
    columns = "id", "revision", "descriptors", "descriptors__wrapped_key", "index_entry__sealed"
    ordered = Asset.objects.order_by("revision").values_list(*columns)
    while rows := list(ordered.filter(revision__gt=revision)[:ROWS_AT_ONCE]):
        for id, revision, blob, wrapped_key, sealed in rows:
            asset, entry = str(id), None
            with suppress(InvalidTag, SetupError):
                if blob and sealed:
                    key = _key(Blob(id=blob, wrapped_key=wrapped_key))
                    entry = vault.unseal(key, sealed, _purpose(asset))
            yield asset, revision, entry


def _key(descriptors: Blob) -> bytes:
    return vault.unwrap(descriptors.wrapped_key, descriptors.purpose)


def _purpose(asset: str) -> str:
    return f"index entry of asset {asset}"
