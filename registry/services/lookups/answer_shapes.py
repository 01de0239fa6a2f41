"""The shape of a lookup's answer. Pages, the API's schema and reports all follow it."""

from datetime import datetime
from typing import Any, Literal, TypedDict
from uuid import UUID

from watermark_engine.evidence import Difference, Relation

Verdict = Literal["attributed", "recognised", "no_match"]
# A manifest's summary, as `registry.credentials` writes it.
Manifest = dict[str, Any]


class Region(TypedDict):
    left: float
    top: float
    right: float
    bottom: float


class Download(TypedDict):
    user: UUID
    username: str
    times: int
    first_at: datetime
    last_at: datetime


class Parent(TypedDict):
    copy: UUID
    asset: UUID
    user: UUID
    username: str
    registered_at: datetime
    deleted_at: datetime | None
    evidence: str
    proven: bool


class Sighting(TypedDict):
    summary: str
    asset: UUID
    name: str
    user: UUID
    username: str
    registered_at: datetime
    deleted_at: datetime | None
    has_reference: bool
    relation: Relation
    corners: list[list[float]]
    outline: list[list[float]]
    coverage: float
    agreement: float | None
    changed: list[Region]
    # These three are None where they were not checked, as by the first release.
    differences: list[Difference] | None
    among_other_things: bool | None
    finest_change: int | None
    parents: list[Parent]


class Match(Sighting):
    exact_file: bool
    copy: UUID
    key: UUID
    key_status: str
    key_revoked_at: datetime | None
    recipient: str | None
    marked_at: datetime
    requested_by: UUID
    requested_by_username: str
    downloads: list[Download]
    preset: str
    profile: int
    z: float
    log10_false_match: float
    manifest: Manifest | None


class PublicMatch(TypedDict):
    summary: str
    # Without it, a forgery drawn on a marked picture would pass for the registered one.
    relation: Relation
    differences: list[Difference] | None
    manifest: Manifest


class Caution(TypedDict):
    code: Literal[
        "moved_mark",
        "revoked_key",
        "remarked",
        "unproven_parent",
        "deleted_asset",
        "disagreement",
        "unchecked_asset",
    ]
    detail: str
    copy: UUID | None


class SuspectCredentials(TypedDict):
    state: Literal["none", "ours", "trusted", "untrusted", "invalid"]
    reasons: list[str]
    manifest: Manifest | None
    disagreement: str | None


class Answer(TypedDict):
    verdict: Verdict
    summary: str
    matches: list[Match]
    public_matches: list[PublicMatch]
    recognised: list[Sighting]
    warnings: list[Caution]
    credentials: SuspectCredentials
