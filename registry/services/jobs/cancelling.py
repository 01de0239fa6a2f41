"""Ending jobs at their user's wish, or an admin's. A cancelled job records nothing."""

from uuid import UUID

from django.db.models import QuerySet

from registry.errors import Conflict
from registry.infra.database import writing
from registry.models import Action, Job, User
from registry.services.audit import audit
from registry.services.jobs import jobs, leases
from registry.services.visibility import require_admin


@writing()
def cancel(actor: User, id: UUID | str) -> Job:
    """To cancel one again is no error, so that the request can be repeated."""
    _cancel(actor, Job.objects.filter(id=jobs.get(actor, id).id))
    job = jobs.get(actor, id)
    if job.status != Job.Status.CANCELLED:
        raise Conflict("job_finished", "This job has already ended, so it cannot be cancelled.")
    return job


@writing()
def cancel_all(actor: User, user: User, batch: UUID | None = None) -> int:
    """How many of the user's jobs, or of that batch of theirs, had not ended yet."""
    if user != actor:
        require_admin(actor)
    return _cancel(actor, jobs.search(user, batch=batch))


def _cancel(actor: User, chosen: QuerySet[Job]) -> int:
    others = chosen.filter(status__in=Job.UNFINISHED).exclude(user=actor)
    entries = [(id, {"user": user}) for id, user in others.values_list("id", "user")]
    audit.record_all(actor, Action.JOB_CANCELLED, entries)
    detail = "An admin cancelled this job." if entries else "This job was cancelled."
    return leases.stop(chosen, Job.Status.CANCELLED, "cancelled", detail)
