"""What a lookup found. Positions are shares of the upright suspect's width and height."""

from dataclasses import dataclass
from typing import Literal

Point = tuple[float, float]
# Clockwise from the registered picture's top left.
Quadrilateral = tuple[Point, Point, Point, Point]
# whole: the suspect is the registered picture. part: it shows only some of that picture, or
# holds it among other things. altered: it differs in places. unchecked: there is no reference.
Relation = Literal["whole", "part", "altered", "unchecked"]
# What was done to all of the picture. Recompressing, resizing and cropping are not among these.
Difference = Literal["mirrored", "rotated", "warped", "negative", "recoloured"]
# A suspect is the whole picture if each covers this much of the other.
WHOLE = 0.95
# A clear change is seen if it is so many pixels wide, at the size at which pictures are compared.
FINEST_CHANGE = 8


@dataclass(frozen=True)
class Region:
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Sighting:
    """Where a registered picture appears in the suspect, and how much of it is unchanged."""

    asset: str
    relation: Relation
    # The registered picture's own corners. A crop's lie outside the outline, and often the frame.
    corners: Quadrilateral
    # The part of the suspect that shows the picture.
    outline: Quadrilateral
    # The share of the registered picture that the suspect shows.
    coverage: float
    # The share of the suspect that agrees with the reference; None where there is no reference.
    agreement: float | None
    changed: tuple[Region, ...]
    differences: tuple[Difference, ...]
    # Whether the suspect also shows something else, around the picture or through its clear parts.
    among_other_things: bool
    # The side of the smallest change that could have been seen, in the registered picture's pixels.
    # None where there is no reference.
    finest_change: int | None


@dataclass(frozen=True)
class Match:
    """A copy whose proof passed."""

    copy: str
    sighting: Sighting
    z: float
    # Bounds the chance that any test of this lookup scores so high on a copy it is not from.
    log10_false_match: float


@dataclass(frozen=True)
class Finding:
    matches: tuple[Match, ...]
    # Registered pictures that were seen, but for which no proof passed.
    recognised: tuple[Sighting, ...]
    # Copies whose proof passed on a different picture: a warning, never an attribution.
    moved_marks: tuple[str, ...]
    tests: int
    # For a viewer who sees only some assets, whose answer the others' tests must not affect: the
    # copies that would have passed had their own asset's tests been the only ones.
    near_misses: tuple[Match, ...]
    tests_by_asset: dict[str, int]
