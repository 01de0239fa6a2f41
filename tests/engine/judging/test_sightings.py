"""What an answer says besides the key."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from benchmarks.disguises import bent, levels, pushed
from tests.engine.desk import Desk, jpeg, resized
from tests.engine.judging.test_lookup import on_a_page
from tests.pictures import flat, photo
from watermark_engine.reading.overlay import overlay
from watermark_engine.retrieval.descriptors import Descriptors, pack_mask
from watermark_engine.signal.geometry import CORNERS


def with_plate(pixels, text):
    pixels = pixels.copy()
    pixels[300:328, 200:300] = 255
    cv2.putText(pixels, text, (206, 321), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 1, cv2.LINE_AA)
    return pixels


ORIGINALS = {
    "small": with_plate(photo(1), "AB 1350"),
    "large": with_plate(photo(2, 1400, 1000), "AB 1350"),
}


@pytest.fixture(scope="module")
def desk():
    desk = Desk()
    desk.copies = {name: desk.mark(name, pixels)[0] for name, pixels in ORIGINALS.items()}
    return desk


def sighting(desk, suspect):
    (match,) = desk.look_up(jpeg(np.ascontiguousarray(suspect), 85)).matches
    return match.sighting


def covered(pixels, where, by):
    pixels = pixels.copy()
    pixels[where] = by[where]
    return pixels


def swollen(pixels):
    away = np.mgrid[: len(pixels), : pixels.shape[1]][::-1].transpose(1, 2, 0) - (250, 200)
    return pushed(pixels, -0.4 * away * np.exp(-np.square(away).sum(-1, keepdims=True) / 40**2))


def stranger(pixels):
    return photo(70, *pixels.shape[1::-1])


# Each with a point, as (x, y), that a box must hold.
FORGERIES = {
    "digit": (lambda p: with_plate(p, "AB 1850"), (252, 314)),
    "band": (lambda p: covered(p, np.s_[:70], 0 * p + np.uint8([200, 0, 0])), (250, 40)),
    "third": (lambda p: covered(p, np.s_[:, : p.shape[1] // 3], stranger(p)), (80, 250)),
    "most": (lambda p: covered(p, np.s_[:, : p.shape[1] * 2 // 3], stranger(p)), (80, 250)),
    "clone": (lambda p: covered(p, np.s_[180:220, 230:270], np.roll(p, 90, 0)), (250, 200)),
    "swelling": (swollen, (250, 200)),
    "swelling under a lens": (lambda p: bent(swollen(p), 0.004, 3), (250, 200)),
}


@pytest.mark.parametrize("asset", ORIGINALS)
@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forgery_is_boxed(desk, asset, forgery):
    forge, point = FORGERIES[forgery]
    x, y = np.divide(point, ORIGINALS[asset].shape[1::-1])
    seen = sighting(desk, forge(desk.copies[asset]))
    assert seen.relation == "altered"
    assert any(r.left < x < r.right and r.top < y < r.bottom for r in seen.changed)


def with_glare(pixels):
    y, x = np.ogrid[: len(pixels), : pixels.shape[1]]
    glare = 0.1 * np.exp(-((x - 300) ** 2 + (y - 200) ** 2) / 150**2)[..., None]
    return levels(255 * ((pixels / 255) ** 2.2 + glare) ** (1 / 2.2))


HONEST = {
    "resized": (lambda p: resized(p, 400, 350), ()),
    "sharpened": (lambda p: levels(2.0 * p - cv2.GaussianBlur(p, (0, 0), 1.5)), ()),
    "mirrored": (lambda p: p[:, ::-1], ("mirrored",)),
    "turned": (np.rot90, ("rotated",)),
    "bent": (lambda p: bent(p, 0.004, 3), ("warped",)),
    "negative": (lambda p: 255 - p, ("negative",)),
    "recoloured": (lambda p: p[..., ::-1], ("recoloured",)),
    "glare": (with_glare, None),
}


@pytest.mark.parametrize("asset", ORIGINALS)
@pytest.mark.parametrize("edit", HONEST)
def test_what_is_done_to_all_of_a_picture_is_listed_and_is_no_alteration(desk, asset, edit):
    change, differences = HONEST[edit]
    seen = sighting(desk, change(desk.copies[asset]))
    assert seen.relation == "whole"
    assert differences in (None, seen.differences)


def test_the_outline_of_a_crop_in_a_page_encloses_only_the_crop(desk):
    seen = sighting(desk, on_a_page(desk.copies["small"][100:400, 60:390]))
    assert (seen.relation, seen.among_other_things) == ("part", True)
    outline = np.array([(120, 300), (480, 300), (480, 630), (120, 630)])
    assert np.array(seen.outline) * (700, 1000) == pytest.approx(outline, abs=14)
    assert seen.coverage == pytest.approx(300 * 330 / 512**2, abs=0.05)


def test_a_slight_crop_is_not_called_warped(desk):
    for margin in (12, 25, 40):
        assert sighting(desk, desk.copies["small"][margin:, : -margin // 2]).differences == ()


def test_a_crop_alone_fills_its_outline(desk):
    seen = sighting(desk, desk.copies["large"][200:800, 300:1000])
    assert (seen.relation, seen.among_other_things) == ("part", False)
    assert np.array(seen.outline) == pytest.approx(CORNERS, abs=0.002)
    assert seen.coverage == pytest.approx(0.3, abs=0.01)


def text_page(seed):
    rng, page = np.random.default_rng(seed), flat(255, 700, 900)
    for y in range(80, 840, 26):
        words = " ".join(rng.choice(["the", "offer", "will", "be", "sent", "before", "review"], 16))
        cv2.putText(
            page, words[:66], (50, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0,) * 3, 1, cv2.LINE_AA
        )
    return page


def test_other_text_in_the_same_layout_is_another_picture():
    desk = Desk()
    (copy,) = desk.mark("page", text_page(0))
    assert desk.look_up(text_page(0)).recognised
    for seed in (1, 2):
        assert not desk.look_up(text_page(seed)).recognised
    assert not desk.names(levels(text_page(1) + (copy.astype(int) - text_page(0))))


def test_a_copy_is_read_with_its_own_mask(desk):
    def z_with(mask):
        other, proof = Desk(), replace(desk.proofs["small/0"], mask=pack_mask(mask).tobytes())
        other.catalogue.add_asset("small", desk.records["small"])
        other.catalogue.add_copy("small", "small/0", proof)
        return other.look_up(desk.copies["small"]).matches[0].z

    own = Descriptors.unpack(desk.records["small"].descriptors).mask
    assert z_with(own) == desk.look_up(desk.copies["small"]).matches[0].z
    assert z_with(own * (torch.arange(64) < 16)) < 0.7 * z_with(own)


@pytest.mark.parametrize("edit", [bent, lambda p: p[100:400, 400:100:-1]], ids=["bent", "cropped"])
def test_an_overlay_lays_the_suspect_on_the_picture(desk, edit):
    suspect = np.ascontiguousarray(edit(desk.copies["small"]))
    seen = sighting(desk, suspect)
    laid = overlay(ORIGINALS["small"], suspect, seen.corners, seen.differences)
    shown = laid.suspect[..., 3] == 255
    assert shown.mean() > 0.9
    assert np.median(abs(laid.suspect[..., :3] - laid.registered.astype(int))[shown]) < 3
