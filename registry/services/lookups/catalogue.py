"""The registry's rows, as the engine's lookup asks for them."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from uuid import UUID

from registry.errors import Damaged, Gone
from registry.models import Asset, Blob, Copy, Key
from registry.services.accounts import keys
from registry.services.custody import blobs
from registry.services.site import site
from watermark_engine.records import AssetRecord, DecodeOriginal, Original, Proof, Proofs

log = logging.getLogger(__name__)


class AssetRecords:
    def __init__(self, decode: DecodeOriginal) -> None:
        self._decode = decode
        # The assets that were left out because a file of theirs is missing or damaged.
        self.damaged: set[str] = set()

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        live = Asset.objects.filter(id__in=assets, deleted_at=None)
        found = {}
        for asset in live.select_related("descriptors", "reference"):
            # It may be deleted at this very moment.
            with suppress(Gone), noting_damage(str(asset.id), self.damaged):
                found[str(asset.id)] = AssetRecord(
                    blobs.read(asset.descriptors),
                    blobs.read(asset.reference) if asset.keep_reference else None,
                    _original_of(asset, self._decode),
                )
        return found

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        copies = Copy.objects.filter(serial__in=serials, asset__deleted_at=None)
        found = dict(copies.values_list("serial", "asset"))
        return {serial: str(found[serial]) for serial in serials if serial in found}


def proofs(assets: Collection[str]) -> Proofs:
    """This unwraps keys, so it is no part of `AssetRecords`, which the search is given."""
    copies = Copy.objects.filter(asset__id__in=assets, asset__deleted_at=None)
    rows = list(copies.values_list("id", "asset", "key", "profile", "mask"))
    used = Key.objects.filter(id__in={key for _, _, key, *_ in rows})
    secrets = {key.id: keys.unwrap(key) for key in used}
    masks = {mask: _if_intact(mask) for mask in {mask for *_, mask in rows if mask}}
    found: dict[str, dict[str, Proof]] = {asset: {} for asset in assets}
    for id, asset, key, profile, mask in rows:
        found[str(asset)][str(id)] = Proof(secrets[key], id.bytes, profile, masks.get(mask))
    return found


def _original_of(asset: Asset, decode: DecodeOriginal) -> Original | None:
    if not asset.keep_reference:
        return None
    # With the file discarded, its size still says how much coarser the reference is.
    # It holds only the file's id, since the file's row has its wrapped key.
    return Original(asset.width, asset.height, partial(_if_intact, asset.original_id), decode)


def _if_intact(blob: UUID | None) -> bytes | None:
    """For a file that only sharpens a reading, so that a lookup can go on without it."""
    try:
        return blobs.read(Blob.objects.filter(id=blob).first() if blob else None)
    except Gone:
        return None
    except Damaged as error:
        site.check_storage()
        log.error("A lookup goes on without a file. %s", error)
        return None


@contextmanager
def noting_damage(asset: str, damaged: set[str]) -> Iterator[None]:
    """One damaged file must not stop every lookup in the registry, but a lost disk must."""
    try:
        yield
        damaged.discard(asset)
    except Damaged as error:
        site.check_storage()
        log.error("Lookups cannot check asset %s. %s", asset, error)
        damaged.add(asset)


def assets_named_by(binding: str | None) -> list[str]:
    copies = Copy.objects.filter(binding=binding or "", asset__deleted_at=None)
    return [str(asset) for asset in copies.values_list("asset", flat=True)]


def descriptors_of(asset: str) -> bytes:
    row = Asset.objects.select_related("descriptors").get(id=asset)
    return blobs.read(None if row.deleted_at else row.descriptors)
