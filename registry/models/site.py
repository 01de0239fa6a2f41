"""What belongs to the registry as a whole."""

from django.db import models

from registry.models.base import Record


class Site(models.Model):
    """The one row of registry-wide state."""

    wrapped_serial_secret = models.BinaryField()
    public_lookups = models.BooleanField(default=False)
    # The latest of the assets' revisions.
    revision = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_site")]


class Certificate(Record):
    """The newest one signs. Files signed by any of them are ours."""

    chain = models.TextField()
    wrapped_key = models.BinaryField()
