"""Who sees what. Pages, the API and reports all ask `sight`, asset by asset."""

from enum import IntEnum
from typing import TypeVar
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db.models import Model, QuerySet

from registry.errors import Forbidden, NotFound
from registry.models import Asset, User

M = TypeVar("M", bound=Model)
# None is the public.
Viewer = User | None


class Sight(IntEnum):
    NOTHING = 0
    # That a picture is an attributed copy, and its manifest.
    PUBLIC = 1
    # Ids, names, scores, regions and the reference.
    FULL = 2
    # Also the original and the copies' files, and the right to change the asset.
    CONTROL = 3


def sight(viewer: Viewer, asset: Asset) -> Sight:
    if viewer is not None and (viewer.is_admin or viewer.id == asset.owner_id):
        return Sight.CONTROL
    if viewer is not None and viewer.investigates:
        return Sight.FULL
    return Sight.PUBLIC if asset.is_public else Sight.NOTHING


def require(viewer: Viewer, asset: Asset, needed: Sight, what: str = "asset") -> None:
    seen = sight(viewer, asset)
    if asset.deleted_at is not None or seen < min(needed, Sight.FULL):
        raise NotFound(what)
    if seen < needed:
        raise Forbidden(f"Only the owner of this {what} or an admin may do that.")


def require_admin(actor: User) -> None:
    if not actor.is_admin:
        raise Forbidden("Only an admin may do that.")


def find(rows: QuerySet[M], id: UUID | str, what: str) -> M:
    """The row with this id, which may be any text that a user sent."""
    try:
        return rows.get(pk=id)
    except (ObjectDoesNotExist, ValidationError):
        raise NotFound(what) from None
