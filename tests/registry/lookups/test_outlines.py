"""The region that is drawn on the suspect and on the registered picture."""

import cv2
import numpy as np
import pytest

from registry.services.lookups.outlines import (
    CORNERS,
    changed_on_registered,
    polygon_of,
    shared_region,
)

SQUARE = np.float32(CORNERS)


def any_outline(rng):
    turned = np.roll(SQUARE[:: rng.choice([1, -1])], rng.integers(4), axis=0) - 0.5
    outline = (turned + rng.uniform(-0.15, 0.15, (4, 2))) * rng.uniform(0.4, 3) + rng.random(2)
    return np.float32(outline)


def box(left, top, right, bottom):
    return {"left": left, "top": top, "right": right, "bottom": bottom}


@pytest.mark.parametrize("seed", range(20))
def test_both_polygons_are_the_same_part_of_the_scene(seed):
    outline = any_outline(np.random.default_rng(seed))

    on_suspect, on_registered = map(np.float32, shared_region(outline.tolist(), outline.tolist()))

    overlap, _ = cv2.intersectConvexConvex(outline, SQUARE)
    assert cv2.contourArea(on_suspect) == pytest.approx(overlap, abs=1e-4)
    warp = cv2.getPerspectiveTransform(SQUARE, outline)
    warped = cv2.perspectiveTransform(on_registered[None], warp)[0]
    assert warped == pytest.approx(on_suspect, abs=1e-4)


def test_a_picture_wholly_outside_the_suspect_has_no_region():
    assert shared_region(*[(SQUARE + 2).tolist()] * 2) == ([], [])


def test_a_crop_in_a_page_is_placed_by_the_pictures_own_corners():
    left_half = [(0.1, 0.2), (0.5, 0.2), (0.5, 0.6), (0.1, 0.6)]
    corners = [(0.1, 0.2), (0.9, 0.2), (0.9, 0.6), (0.1, 0.6)]

    on_suspect, on_registered = map(np.float32, shared_region(corners, left_half))

    assert cv2.contourArea(on_suspect) == pytest.approx(0.16)
    assert [*on_registered.min(0), *on_registered.max(0)] == pytest.approx([0, 0, 0.5, 1], abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_changed_area_is_the_same_part_of_the_scene_on_the_registered_picture(seed):
    rng = np.random.default_rng(seed)
    outline, area = any_outline(rng), box(*rng.uniform(0, 0.4, 2), *rng.uniform(0.6, 1, 2))

    (polygon,) = np.float32(changed_on_registered(outline.tolist(), [area]))

    back = cv2.perspectiveTransform(polygon[None], cv2.getPerspectiveTransform(SQUARE, outline))[0]
    overlap, _ = cv2.intersectConvexConvex(outline, np.float32(polygon_of(area)))
    assert cv2.contourArea(back) == pytest.approx(overlap, abs=1e-4)
    assert polygon.min() > -1e-6 and polygon.max() < 1 + 1e-6


def test_a_change_in_a_mirrored_crop_is_placed_where_the_registered_picture_has_it():
    mirrored_top_left = [(1, 0), (-1, 0), (-1, 2), (1, 2)]

    (polygon,) = changed_on_registered(mirrored_top_left, [box(0, 0, 0.2, 0.4)])

    assert np.array(polygon) == pytest.approx(
        np.array([(0.5, 0), (0.4, 0), (0.4, 0.2), (0.5, 0.2)])
    )


def test_a_change_beyond_a_slanted_pictures_horizon_is_not_on_it():
    slanted = [(0.45, 0.5), (0.55, 0.5), (1, 1), (0, 1)]

    assert changed_on_registered(slanted, [box(0, 0, 1, 0.3)]) == []
