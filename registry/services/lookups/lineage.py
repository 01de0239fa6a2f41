"""Which copies an asset was made from. Whoever marks a copy again is not told whose it was."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from registry.models import Asset, Parent
from registry.services.lookups import answer_shapes
from registry.services.visibility import Sight, Viewer, sight


class Lineage:
    """Some assets' parents, their parents' parents and so on, as far as the viewer may see."""

    def __init__(self, viewer: Viewer, assets: Collection[Asset]) -> None:
        self._parents: dict[UUID, list[Parent]] = defaultdict(list)
        generation = {asset.id for asset in assets}
        while generation:
            rows = Parent.objects.filter(asset__in=generation)
            if not rows.exists():
                break
            joined = rows.select_related("asset__owner", "copy__asset__owner")
            oldest_first = joined.order_by("copy__asset__created_at", "copy__created_at")
            visible = [one for one in oldest_first if sight(viewer, one.copy.asset) >= Sight.FULL]
            for parent in visible:
                self._parents[parent.asset_id].append(parent)
            generation = {parent.copy.asset_id for parent in visible} - self._parents.keys()

    def ancestry(self, assets: Iterable[Asset]) -> list[Parent]:
        """Every link that leads back from these assets, the nearest first."""
        links: dict[Parent, None] = {}
        generation = [asset.id for asset in assets]
        while new := [one for id in generation for one in self._parents[id] if one not in links]:
            links |= dict.fromkeys(new)
            generation = [parent.copy.asset_id for parent in new]
        return list(links)

    def described(self, asset: Asset) -> list[answer_shapes.Parent]:
        return [
            {
                "copy": parent.copy_id,
                "asset": parent.copy.asset_id,
                "user": parent.copy.asset.owner_id,
                "username": parent.copy.asset.owner.username,
                "registered_at": parent.copy.asset.created_at,
                "deleted_at": parent.copy.asset.deleted_at,
                "evidence": parent.evidence,
                "proven": parent.proven,
            }
            for parent in self._parents[asset.id]
        ]
