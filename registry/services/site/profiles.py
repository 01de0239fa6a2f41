"""Which profile marks new copies, and an operator's own. Those are kept in the database, so
workers and backups have them."""

from collections.abc import Mapping
from typing import Any

from registry.errors import Conflict, Declined, NotFound
from registry.infra.database import writing
from registry.models import Action, Profile, Site
from registry.services.audit import audit
from registry.services.site import site
from watermark_engine.presets import PROFILE

SHIPPED = range(1, PROFILE + 1)
# Lower numbers are kept for the profiles that ship with NullGuard.
OWN_NUMBERS = range(1000, 2**15)


def active() -> int:
    return site.setting("profile") or PROFILE


def own(number: int) -> Profile | None:
    """None for a shipped one."""
    if number in SHIPPED:
        return None
    if profile := Profile.objects.filter(number=number).first():
        return profile
    raise NotFound(f"profile of your own as {number}")


@writing()
def add(number: int, packed: bytes, card: Mapping[str, Any]) -> Profile:
    if number not in OWN_NUMBERS:
        raise Declined(
            "invalid",
            f"Your own profiles are numbered from {OWN_NUMBERS[0]} to {OWN_NUMBERS[-1]}."
            f" Build it with `nullguard basis --number {OWN_NUMBERS[0]}`.",
        )
    profile, new = Profile.objects.get_or_create(
        number=number, defaults={"packed": packed, "card": card}
    )
    if new:
        audit.record(None, Action.PROFILE_ADDED, str(number))
    elif bytes(profile.packed) != packed:
        detail = f"There is another profile {number} already, and its copies need it."
        raise Conflict("profile_exists", detail)
    return profile


@writing()
def record_calibration(profile: Profile, passed: bool, figures: Mapping[str, float]) -> None:
    profile.passed, profile.figures = passed, dict(figures)
    profile.save(update_fields=["passed", "figures"])
    audit.record(None, Action.PROFILE_CALIBRATED, str(profile.number), passed=passed)


@writing()
def activate(number: int) -> None:
    """Make new copies with it. Copies made with any other are still read."""
    profile = own(number)
    if profile and not profile.passed:
        raise Conflict(
            "not_calibrated",
            f"Profile {number} has not passed calibration."
            f" Run `nullguard profile calibrate {number} FOLDER` on your own pictures.",
        )
    # Choosing the newest is no choice to stay on it once a release brings another.
    Site.objects.update(profile=None if number == PROFILE else number)
    audit.record(None, Action.PROFILE_ACTIVATED, str(number))
