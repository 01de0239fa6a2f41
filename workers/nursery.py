"""This worker's nursery. It is apart from its users so that it can start before torch is loaded."""

from django.conf import settings

from registry.confinement.outside import Limits, Nursery
from registry.runtime.children import memory_limit

# A child is stopped before the supervisor would stop its worker, which may hold other jobs too.
TIME_SHARE = 0.8


def _limits() -> Limits:
    return Limits(memory_limit(), TIME_SHARE * settings.STEP_TIME_LIMIT.total_seconds())


nursery = Nursery(["workers.untrusted"], _limits)
