"""JSON that outlives the release that wrote it.

Each value is stored with the version of its shape, and brought up to date as it is read. To change
a shape, add a step to `UPGRADES`, raise the field's `version`, and make a migration.
"""

import json
from collections.abc import Callable
from typing import Any

from django.db import models
from django.db.models.expressions import Col

from registry.models.base import ForeignTextEncoder
from watermark_engine.evidence import WHOLE

Json = dict[str, Any]


def reworded(value: Any) -> Any:
    """The first release called a file changed after any failed hash check, and kept no details."""
    said = "The file has changed since it was signed."
    known = (
        "The file did not pass the check of its signed hash, which alone does not show that the"
        " picture was changed."
    )
    return json.loads(json.dumps(value).replace(said, known))


def _finding_2(finding: Json) -> Json:
    credentials = reworded(finding["credentials"])
    if credentials["signed_here"]:
        credentials["reasons"] = finding["credentials"]["reasons"]
    # Version 1 did not count each asset's tests, so its matches stand for every viewer.
    return {**finding, "credentials": credentials, "near_misses": [], "tests_by_asset": {}}


def _finding_3(finding: Json) -> Json:
    def sighting(seen: Json) -> Json:
        """None stands for what was not checked. An outline was then the picture's own corners."""
        shows_all = seen["relation"] == "part" and seen["coverage"] >= WHOLE
        among = False if seen["relation"] == "whole" else shows_all or None
        unchecked = {"differences": None, "finest_change": None}
        return {**seen, **unchecked, "corners": seen["outline"], "among_other_things": among}

    scored = {
        name: [{**one, "sighting": sighting(one["sighting"])} for one in finding[name]]
        for name in ("matches", "near_misses")
    }
    recognised = [sighting(seen) for seen in finding["recognised"]]
    return {**finding, **scored, "recognised": recognised, "exact_copy": None}


def _request_2(request: Json) -> Json:
    """Version 1 did not say whether a mark's key was named, so no other may be used for it."""
    return {**request, "default_key": False} if "key" in request else request


# By the field's name, and then by the version that the step leads to.
UPGRADES: dict[str, dict[int, Callable[[Json], Json]]] = {
    "finding": {2: _finding_2, 3: _finding_3},
    "request": {2: _request_2},
}


class VersionedJSONField(models.JSONField):
    """An empty object means that there is nothing to hold, and has no version."""

    def __init__(self, *, version: int, **options: Any) -> None:
        self.version = version
        super().__init__(**{"default": dict, "encoder": ForeignTextEncoder, **options})

    def deconstruct(self) -> Any:
        # Migrations record the version, so a backup's rows are restored as the shape that they had.
        name, path, arguments, options = super().deconstruct()
        return name, path, arguments, {**options, "version": self.version}

    def get_prep_value(self, value: Any) -> Any:
        if isinstance(value, dict) and value:
            value = {**value, "version": self.version}
        return super().get_prep_value(value)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        # A query may also ask for one key of the value.
        if not (stored and isinstance(expression, Col)):
            return stored
        # The first release wrote no version.
        written = stored.pop("version", 1)
        if written > self.version:
            raise ValueError(f"This {self.name} was written by a later release.")
        for version in range(written + 1, self.version + 1):
            stored = UPGRADES[self.name][version](stored)
        return stored
