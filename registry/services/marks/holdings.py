"""Who already has a copy of a picture. One owner's uploads of the same bytes are one picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q, QuerySet

from registry.errors import Conflict
from registry.models import Asset, Copy, Job
from registry.services.marks.recipients import identity

NAMES_SHOWN = 5


class AlreadyHeld(Conflict):
    nameless_detail = "One or more of the recipients already had a copy of this picture."

    def __init__(self, names: Sequence[str]) -> None:
        have = "has" if len(names) == 1 else "have"
        super().__init__("second_copy", f"{listed(names)} already {have} a copy of this picture.")


@dataclass(frozen=True)
class Holdings:
    owner: UUID
    sha256: str

    @classmethod
    def of(cls, asset: Asset) -> "Holdings":
        return cls(asset.owner_id, asset.sha256)

    def assets(self) -> QuerySet[Asset]:
        return Asset.objects.filter(owner=self.owner, sha256=self.sha256, deleted_at=None)

    def copies(self) -> QuerySet[Copy]:
        return Copy.objects.filter(asset__in=self.assets())

    def unfinished_jobs(self, actor: UUID) -> QuerySet[Job]:
        uploads = Q(user__in=[self.owner, actor], sha256=self.sha256)
        marks = Job.objects.filter(kind=Job.Kind.MARK, status__in=Job.UNFINISHED)
        return marks.filter(uploads | Q(asset__in=self.assets()))

    def held(self, names: Sequence[str], actor: UUID) -> list[str]:
        """Those of the names for which a copy exists, or is being made."""
        # Jobs are read first, so that one that ends in between is seen by its copies.
        coming = [name for job in self.unfinished_jobs(actor) for _, name in job.request["copies"]]
        return repeats(names, [*coming, *self.copies().values_list("recipient", flat=True)])

    def require_first_copies(self, job: Job, actor: UUID) -> None:
        if held := self.held([name for _, name in job.request["copies"]], actor):
            raise AlreadyHeld(held)


def repeats(names: Iterable[str], earlier: Iterable[str] = ()) -> list[str]:
    """The names that are among the earlier ones, or earlier in their own list."""
    seen, found = set(map(identity, earlier)), []
    for name in filter(None, names):
        if identity(name) in seen:
            found.append(name)
        seen.add(identity(name))
    return found


def second_copies(copies: Sequence[Copy]) -> list[str]:
    """The recipients of one job's copies, oldest first, who already had one."""
    names = [copy.recipient for copy in copies]
    if not any(names):
        return []
    earlier = Holdings.of(copies[0].asset).copies().filter(created_at__lt=copies[0].created_at)
    return repeats(names, earlier.values_list("recipient", flat=True))


def listed(names: Sequence[str]) -> str:
    shown, others = [f"“{name}”" for name in names[:NAMES_SHOWN]], len(names) - NAMES_SHOWN
    rest = f" and {others:,} other{'s' * (others > 1)}" if others > 0 else ""
    return ", ".join(shown) + rest
