from typing import Any
from uuid import UUID

from django.db import models
from django.utils import timezone

from registry.models.people import User


class Share(models.Model):
    """What one user takes of what all have in common. The public together count as one."""

    user = models.OneToOneField(User, models.CASCADE, null=True, related_name="share")
    # The sum of the sizes of their blobs.
    stored_bytes = models.BigIntegerField(default=0)
    # The workers' time that they had lately had, as it stood then. It fades: see `fairness`.
    worked_s = models.FloatField(default=0)
    worked_at = models.DateTimeField(default=timezone.now)

    @classmethod
    def change(cls, user: UUID | None, **values: Any) -> None:
        """Call it while `writing`."""
        if not cls.objects.filter(user=user).update(**values):
            cls.objects.create(user_id=user)
            cls.objects.filter(user=user).update(**values)
