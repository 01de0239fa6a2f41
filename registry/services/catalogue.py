"""The registry's rows, as the engine's lookup asks for them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from uuid import UUID

from registry.models import Asset, Copy, Key
from registry.services import blobs, keys
from watermark_engine.records import AssetRecord, Proof


class Catalogue:
    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        live = Asset.objects.filter(id__in=assets, deleted_at=None)
        return {
            str(asset.id): AssetRecord(
                blobs.read(asset.descriptors),
                blobs.read(asset.reference) if asset.keep_reference else None,
            )
            for asset in live.select_related("descriptors", "reference")
        }

    def proofs(self, asset: str) -> Mapping[str, Proof]:
        copies = Copy.objects.filter(asset=UUID(asset), asset__deleted_at=None)
        rows = list(copies.values_list("id", "key", "profile"))
        used = Key.objects.filter(id__in={key for _, key, _ in rows})
        secrets = {key.id: keys.unwrap(key) for key in used}
        return {str(id): Proof(secrets[key], id.bytes, profile) for id, key, profile in rows}

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        copies = Copy.objects.filter(serial__in=serials, asset__deleted_at=None)
        found = dict(copies.values_list("serial", "asset"))
        return {serial: str(found[serial]) for serial in serials if serial in found}


def assets_named_by(binding: str | None) -> list[str]:
    copies = Copy.objects.filter(binding=binding or "", asset__deleted_at=None)
    return [str(asset) for asset in copies.values_list("asset", flat=True)]


def changes_since(revision: int) -> Iterator[Asset]:
    """Assets registered or deleted after that revision, in order."""
    changed = Asset.objects.filter(revision__gt=revision).select_related("descriptors")
    return changed.order_by("revision").iterator()
