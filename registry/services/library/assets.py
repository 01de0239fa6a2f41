"""The library: finding assets and copies, and listing them publicly."""

from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from registry.errors import Gone, NotFound
from registry.infra.database import writing
from registry.models import Action, Asset, Copy, User
from registry.services.audit import audit
from registry.services.library import searching
from registry.services.visibility import Sight, find, require


def search(
    viewer: User,
    q: str = "",
    owner: UUID | None = None,
    listed: bool | None = None,
    public: bool | None = None,
    sha256: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[Asset]:
    """The viewer's assets, or for an admin everyone's, newest first, each with a `copy_count`.

    `listed` asks for the asset's own switch, and `public` also counts its owner's `list_all`.
    """
    assets = _with_counts().filter(deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        if owner not in (None, viewer.id):
            return assets.none()
        owner = viewer.id
    assets = assets.filter(searching.assets_matching(q, owner))
    if public is not None:
        assets = assets.filter(_with_publicity(public, owner))
    filters = {
        # Django would write a bare `WHERE listed`, for which SQLite uses no index.
        "listed__in": None if listed is None else [listed],
        "sha256": sha256.lower() or None,
        "created_at__gte": since,
        "created_at__lt": until,
    }
    return assets.filter(**{name: value for name, value in filters.items() if value is not None})


def _with_publicity(public: bool, owner: UUID | None) -> Q:
    # Naming these users, where a join would do, lets the database keep to its index on `listed`.
    users = User.objects.filter(Q(id=owner) if owner else Q(), list_all=True)
    lists_all = Q(owner__in=list(users.values_list("id", flat=True)))
    return Q(listed__in=[True]) | lists_all if public else Q(listed__in=[False]) & ~lists_all


def get(viewer: User, id: UUID | str, needed: Sight = Sight.FULL) -> Asset:
    asset = find(_with_counts(), id, "asset")
    require(viewer, asset, needed)
    return asset


def with_id(viewer: User, id: UUID | str | None) -> QuerySet[Asset]:
    """What `get` finds, or nothing. An investigator may see an asset that no search lists."""
    if id:
        with suppress(NotFound):
            return _with_counts().filter(id=get(viewer, id).id)
    return Asset.objects.none()


def search_copies(
    viewer: User,
    asset: UUID | None = None,
    key: UUID | None = None,
    job: UUID | None = None,
    batch: UUID | None = None,
    q: str = "",
) -> QuerySet[Copy]:
    """The copies that the viewer may download, newest first. `q` searches their recipients."""
    copies = _copies().filter(asset__deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        # Beside a narrower filter, `owner` would lead the database to the wrong index.
        narrow = asset or key or job or batch
        copies = copies.filter(asset__owner=viewer) if narrow else copies.filter(owner=viewer)
    filters = {"asset": asset, "key": key, "job": job, "job__batch": batch}
    chosen = {name: value for name, value in filters.items() if value}
    return copies.filter(searching.copies_matching(q), **chosen)


def get_copy(viewer: User, id: UUID | str, needed: Sight = Sight.FULL) -> Copy:
    copy = find(_copies(), id, "copy")
    require(viewer, copy.asset, needed, "copy")
    return copy


@writing()
def set_listed(actor: User, asset: Asset, listed: bool) -> Asset:
    require_control(actor, asset)
    asset.listed = listed
    asset.save(update_fields=["listed"])
    audit.record(actor, Action.ASSET_LISTED if listed else Action.ASSET_UNLISTED, asset.id)
    return asset


def require_control(actor: User, asset: Asset) -> None:
    asset.refresh_from_db()
    require(actor, asset, Sight.CONTROL)


def require_original(asset: Asset) -> None:
    if asset.original_id is None:
        raise Gone("no_original", "The original of this asset is not kept. Upload it again.")


def _with_counts() -> QuerySet[Asset]:
    # A subquery counts only for the rows of one page, where a join would count for them all.
    copies = Copy.objects.filter(asset=OuterRef("id")).values("asset")
    count = Subquery(copies.annotate(count=Count("id")).values("count"))
    return Asset.objects.select_related("owner").annotate(copy_count=count)


def _copies() -> QuerySet[Copy]:
    return Copy.objects.select_related("asset__owner", "key", "file", "requested_by")
