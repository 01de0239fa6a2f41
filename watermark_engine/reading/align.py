"""Refining a placement (a homography) against the reference's pixels, and judging the fit."""

import cv2
import numpy as np

from watermark_engine.signal import grid
from watermark_engine.signal.geometry import is_plausible, overlap, warp

# The sizes that a placement is refined at. Each pulls it in from about two of its pixels away.
COARSE, MIDDLE, FINE = 64, 128, 256
# Only this many of the steepest points take part: more add time and little precision.
POINTS = 2500
# Refinement ends after so many steps, or at a step of less than this many pixels.
STEPS, SETTLED = 8, 0.01
# Detail power, in levels squared, at which a place counts half towards likeness.
FAINT_POWER = 1.0
# One letter or corner is much like another, so searching and refining make even unrelated pictures
# correlate: by up to this, divided by the square root of the number of places compared.
CHANCE = 6.0
# Agreeing patches smaller than this share of the picture are put down to chance.
LEAST_PATCH = 0.008
# From coordinates that run from -1 to 1, in which the fit is well conditioned, to 0..1.
FROM_CENTRED = np.array([[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0, 1]])


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), sigma)


def _detail(grey: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A band-pass that takes no notice of what lies outside the overlap."""
    if seen.all():
        return blur(grey, 0.8) - blur(grey, 3)
    shown = grey * seen
    fine, coarse = (blur(shown, sigma) / (blur(seen, sigma) + 1e-4) for sigma in (0.8, 3))
    return seen * (fine - coarse)


def details(
    reference: np.ndarray,
    suspect: np.ndarray,
    placement: np.ndarray,
    size: int,
    flow: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The detail that the reference leads one to expect, that found, and where they overlap."""
    seen = overlap(placement, size, flow)
    expected = _detail(grid.resize(reference, size, size), seen)
    return expected, _detail(warp(suspect, placement, size, flow), seen), seen


def refine(
    reference: np.ndarray,
    suspect: np.ndarray,
    placement: np.ndarray,
    size: int,
    within: np.ndarray | None = None,
) -> np.ndarray:
    """Lucas-Kanade steps on the placement, with outliers (captions, stickers) weighted down."""
    expected, found, seen = details(reference, suspect, placement, size)
    gradient_y, gradient_x = np.gradient(expected)
    if within is not None:
        seen *= grid.resize(within, size, size) > 0.5
    inner = cv2.erode(seen, np.ones((5, 5)), borderValue=0)
    steepness = (gradient_x**2 + gradient_y**2) * inner
    # Dividing by the neighbourhood spreads the points beyond the few strongest edges.
    merit = (steepness / np.sqrt(cv2.blur(steepness, (size // 8,) * 2).clip(0) + 1e-2)).ravel()
    count = min(POINTS, int(np.count_nonzero(merit)) // 2)
    if count < 20:
        return placement
    chosen = np.argpartition(-merit, count)[:count]
    rows, columns = np.divmod(chosen, size)
    x, y = (columns + 0.5) * 2 / size - 1, (rows + 0.5) * 2 / size - 1
    points = np.stack([x, y, np.ones_like(x)])
    values, dx, dy = (plane.ravel()[chosen] for plane in (expected, gradient_x, gradient_y))
    jacobian = np.concatenate([dx * points, dy * points, -(dx * x + dy * y) * points[:2]])
    # These weights keep a few hard edges from deciding alone.
    evenness = 1 / (np.hypot(dx, dy) + np.median(np.hypot(dx, dy)))

    change, trust = np.eye(3), evenness
    for _ in range(STEPS):
        moved = change @ points
        at = ((moved[:2] / moved[2] + 1) * size / 2 - 0.5).astype(np.float32)
        samples = cv2.remap(found, at[:1], at[1:], cv2.INTER_CUBIC)[0]
        gain = np.sqrt((trust @ samples**2) / (trust @ values**2)) + 1e-6
        error = samples / gain - values
        trust = evenness / (1 + error**2 / (5 * np.median(error**2) + 1e-4))
        weighted = jacobian * trust
        normal = weighted @ jacobian.T
        # Damping holds still what the picture does not pin down, such as a slide along stripes.
        step = np.linalg.solve(normal + 1e-5 * np.trace(normal) * np.eye(8), weighted @ error)
        change = change @ (np.eye(3) - np.append(step, 0).reshape(3, 3) * 2 / size)
        if np.abs(step).max() < SETTLED:
            break
    refined = placement @ FROM_CENTRED @ change @ np.linalg.inv(FROM_CENTRED)
    return refined if is_plausible(refined) else placement


class Likeness:
    """Local correlation between the two pictures' detail, and how much each place counts.

    Flat areas count for nothing, so that a white background is no likeness.
    """

    def __init__(
        self,
        reference: np.ndarray,
        suspect: np.ndarray,
        placement: np.ndarray,
        size: int,
        flow: np.ndarray | None = None,
    ) -> None:
        expected, found, seen = details(reference, suspect, placement, size, flow)
        expected_power, found_power, shared = (
            blur(product, 2.5) for product in (expected**2, found**2, expected * found)
        )
        self._correlation = shared / np.sqrt(expected_power * found_power + 1e-4)
        # The suspect's contrast is matched to the reference's where the two agree.
        agreeing = self._correlation.clip(0) ** 4
        gain = (np.vdot(agreeing, expected_power) + 1e-3) / (np.vdot(agreeing, found_power) + 1e-3)
        power = np.maximum(expected_power, found_power * min(gain, 100))
        self._weight = seen * power / (power + FAINT_POWER + 0.1 * power.sum() / (seen.sum() + 1))

    def score(self, within: np.ndarray | float = 1, chance: float = CHANCE) -> float:
        """Near one for the same picture, near zero or below for another."""
        weight = self._weight * within
        places = float(weight.sum()) + 1e-3
        return float(np.vdot(weight, self._correlation)) / places - chance / places**0.5

    def shared_part(self) -> np.ndarray | None:
        """The part that agrees, if the rest is something else, as around a tile of a collage."""
        sure = ((self._correlation > 0.8) & (self._weight > 0.3)).astype(np.uint8)
        count, labels, sizes, _ = cv2.connectedComponentsWithStats(sure)
        large = np.flatnonzero(sizes[1:count, cv2.CC_STAT_AREA] > LEAST_PATCH * sure.size) + 1
        if not len(large):
            return None
        part = np.zeros_like(self._weight)
        patches = np.isin(labels, large).astype(np.uint8)
        outlines, _ = cv2.findContours(patches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        hull = cv2.convexHull(np.concatenate(outlines))
        cv2.fillConvexPoly(part, hull, (1,))
        is_little = np.vdot(self._weight, part) < 0.8 * self._weight.sum()
        return part if is_little and self.score(1 - part, chance=0) < 0.25 else None
