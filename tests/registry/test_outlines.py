"""The region that is drawn on the suspect and on the registered picture."""

import cv2
import numpy as np
import pytest

from registry.services.outlines import CORNERS, shared_region

SQUARE = np.float32(CORNERS)


@pytest.mark.parametrize("seed", range(20))
def test_both_polygons_are_the_same_part_of_the_scene(seed):
    rng = np.random.default_rng(seed)
    turned = np.roll(SQUARE[:: rng.choice([1, -1])], rng.integers(4), axis=0) - 0.5
    outline = (turned + rng.uniform(-0.15, 0.15, (4, 2))) * rng.uniform(0.4, 3) + rng.random(2)
    outline = np.float32(outline)

    on_suspect, on_registered = map(np.float32, shared_region(outline.tolist()))

    overlap, _ = cv2.intersectConvexConvex(outline, SQUARE)
    assert cv2.contourArea(on_suspect) == pytest.approx(overlap, abs=1e-4)
    warp = cv2.getPerspectiveTransform(SQUARE, outline)
    warped = cv2.perspectiveTransform(on_registered[None], warp)[0]
    assert warped == pytest.approx(on_suspect, abs=1e-4)


def test_a_picture_wholly_outside_the_suspect_has_no_region():
    assert shared_region((SQUARE + 2).tolist()) == ([], [])
