"""The library: finding assets and copies, and listing them publicly."""

from datetime import datetime
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from registry.models import Asset, Copy, User
from registry.models.base import folded
from registry.services import audit, text
from registry.services.audit import Action
from registry.services.database import few, writing
from registry.services.visibility import Sight, find, require


def search(
    viewer: User,
    q: str = "",
    owner: UUID | None = None,
    listed: bool | None = None,
    sha256: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[Asset]:
    """The viewer's assets, or for an admin everyone's, newest first, each with a `copy_count`.

    Each word of `q` must be in the file's name or in a recipient's, or be the asset's id.
    """
    assets = _with_counts().filter(deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        if owner not in (None, viewer.id):
            return assets.none()
        owner = viewer.id
    assets = assets.filter(_owned_with_words(owner, text.search_words(q)))
    filters = {
        # Django would write a bare `WHERE listed`, for which SQLite uses no index.
        "listed__in": None if listed is None else [listed],
        "sha256": sha256.lower() or None,
        "created_at__gte": since,
        "created_at__lt": until,
    }
    return assets.filter(**{name: value for name, value in filters.items() if value is not None})


def _owned_with_words(owner: UUID | None, words: list[str]) -> Q:
    whose = Q(owner=owner) if owner else Q()
    wanted, candidates = Q(), None
    for word in map(folded, words):
        if (id := text.as_uuid(word)) and Asset.objects.filter(whose, id=id).exists():
            wanted, candidates = wanted & Q(id=id), [id]
            continue
        named, sent = Q(name_folded__contains=word), Q(recipient_folded__contains=word)
        wanted &= named | Q(Exists(Copy.objects.filter(sent, asset=OuterRef("id"))))
        if candidates is None:
            candidates = _few_assets(whose & named, whose & sent)
    # The candidates are the owner's, and saying so again would lead the database to a wider index.
    return wanted & (whose if candidates is None else Q(id__in=candidates))


def _few_assets(asset_is: Q, or_a_copy_is: Q) -> list[UUID] | None:
    own = few(Asset.objects.filter(asset_is).values_list("id", flat=True))
    if own is None:
        return None
    by_copy = few(Copy.objects.filter(or_a_copy_is).values_list("asset", flat=True))
    return None if by_copy is None else own + by_copy


def get(viewer: User, id: UUID | str, needed: Sight = Sight.FULL) -> Asset:
    asset = find(_with_counts(), id, "asset")
    require(viewer, asset, needed)
    return asset


def search_copies(
    viewer: User,
    asset: UUID | None = None,
    key: UUID | None = None,
    job: UUID | None = None,
    batch: UUID | None = None,
    recipient: str = "",
) -> QuerySet[Copy]:
    """The copies that the viewer may download, newest first. `recipient` is part of a name."""
    copies = _copies().filter(asset__deleted_at=None).order_by("-created_at")
    if not viewer.is_admin:
        # Beside a narrower filter, `owner` would lead the database to the wrong index.
        narrow = asset or key or job or batch
        copies = copies.filter(asset__owner=viewer) if narrow else copies.filter(owner=viewer)
    filters = {
        "asset": asset,
        "key": key,
        "job": job,
        "job__batch": batch,
        "recipient_folded__contains": folded(text.one_line(recipient)),
    }
    return copies.filter(**{name: value for name, value in filters.items() if value})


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


def _with_counts() -> QuerySet[Asset]:
    # A subquery counts only for the rows of one page, where a join would count for them all.
    copies = Copy.objects.filter(asset=OuterRef("id")).values("asset")
    count = Subquery(copies.annotate(count=Count("id")).values("count"))
    return Asset.objects.select_related("owner").annotate(copy_count=count)


def _copies() -> QuerySet[Copy]:
    return Copy.objects.select_related("asset__owner", "key", "file", "requested_by")
