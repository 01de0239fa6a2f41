import random
from contextlib import suppress

import cv2
import numpy as np
import pytest

from tests.engine.desk import SERIAL_SECRET, Desk, jpeg, png, random_proof, resized
from tests.pictures import chart, flat, photo
from watermark_engine import api
from watermark_engine.errors import Refusal
from watermark_engine.imaging.decoding import decode
from watermark_engine.imaging.formats import Delivery
from watermark_engine.marking.marker import LEAST_Z, Marker
from watermark_engine.presets import PRESETS
from watermark_engine.reading.serials import read_turned_serials
from watermark_engine.reading.suspect import Suspect
from watermark_engine.retrieval.descriptors import Descriptors
from watermark_engine.signal.geometry import TURNS

KEY = bytes(range(32))
PICTURES = {
    "photo": photo(1),
    "large": photo(2, 1500, 1000),
    "small": photo(3, 160, 120),
    "chart": chart(1),
    "plain": flat(),
    "black and white": photo(4)[..., [1, 1, 1]],
}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("kind", PICTURES)
def test_a_mark_keeps_to_both_budgets_and_spends_one(preset, kind, monkeypatch):
    # The first try is judged, so nothing may strengthen or refuse it.
    monkeypatch.setattr("watermark_engine.marking.marker.WEAK_Z", 1)
    monkeypatch.setattr("watermark_engine.marking.marker.UNREADABLE_Z", 1)
    marked, budget = api.mark(PICTURES[kind], KEY, preset=preset), PRESETS[preset].usual
    psnr = cv2.PSNR(PICTURES[kind], marked.pixels)
    assert psnr >= budget.psnr
    assert marked.lpips <= budget.lpips
    assert psnr < budget.psnr + 0.7 or marked.lpips > 0.4 * budget.lpips


def test_black_and_white_stays_neutral():
    marked = api.mark(PICTURES["black and white"], KEY, preset="robust").pixels
    assert (marked == marked[..., :1]).all()


def test_the_mask_favours_texture():
    half_plain = photo(1)
    half_plain[:, :256] = 150
    change = np.square(api.mark(half_plain, KEY).pixels.astype(float) - half_plain)
    assert change[:, 280:].mean() > 4 * change[:, :230].mean()


def test_copies_under_one_key_are_unrelated():
    first, second = (api.mark(photo(1), KEY).pixels.astype(float) - photo(1) for _ in range(2))
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.15


def test_the_same_upload_gives_the_same_small_record():
    noisy = np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8) // 3 + photo(1) // 2
    first, second = (
        Marker(decode(png(noisy)), preset, True, SERIAL_SECRET, Delivery()).record
        for preset in ("subtle", "robust")
    )
    assert first == second
    assert len(first.descriptors) + len(first.reference) <= 150_000
    assert Descriptors.unpack(first.descriptors).pack() == first.descriptors


def test_no_reference_is_kept_when_none_is_wanted():
    desk = Desk()
    desk.mark("asset", photo(1), keep_reference=False)
    assert desk.records["asset"].reference is None
    with pytest.raises(Refusal, match="no reference"):
        desk.mark("faint", photo(1), preset="subtle", keep_reference=False)


def test_a_picture_that_cannot_hold_a_mark_is_refused():
    static = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    marker = Marker(decode(png(static)), "standard", False, SERIAL_SECRET, Delivery())
    with pytest.raises(Refusal, match="keeping the reference"):
        marker.mark(random_proof(random.Random(0)), 1)


def small_marker(seed, side):
    return Marker(
        decode(png(photo(seed, side, side))), "standard", False, SERIAL_SECRET, Delivery()
    )


@pytest.mark.parametrize(("seed", "is_marked"), [(1, True), (4, False)])
def test_a_picture_on_the_edge_is_kept_or_refused_whatever_the_chips(seed, is_marked):
    """Keeping only the lucky chips would favour those that agree with the unmarked picture."""
    rng, scores = random.Random(0), []
    for _ in range(8):
        with suppress(Refusal):
            scores.append(small_marker(seed, 144).mark(random_proof(rng), 1).z)
    assert len(scores) == (8 if is_marked else 0)
    assert not is_marked or min(scores) < LEAST_Z < max(scores)


def test_a_copy_too_faint_for_a_lookup_is_refused_though_its_picture_holds_marks(monkeypatch):
    monkeypatch.setattr("watermark_engine.marking.marker.LEAST_Z", -10)
    with pytest.raises(Refusal, match="cannot hide"):
        small_marker(1, 64).mark(random_proof(random.Random(0)), 1)


def test_a_weak_mark_is_strengthened_as_far_as_the_limit():
    busy = photo(1, 256, 256) // 2 + np.random.default_rng(0).integers(
        0, 40, (256, 256, 1), np.uint8
    )
    marker = Marker(decode(png(busy)), "standard", False, SERIAL_SECRET, Delivery())
    assert 45 <= marker.mark(random_proof(random.Random(0)), 1).rendition.psnr < 46


@pytest.mark.parametrize("keep_reference", [True, False])
def test_the_serial_is_read_with_no_reference(keep_reference):
    desk = Desk()
    (copy,) = desk.mark("asset", photo(5, 700, 500), keep_reference=keep_reference)
    serial = desk.serials["asset/0"]
    assert Suspect(copy, SERIAL_SECRET).clear_serials[0] == serial
    assert serial not in Suspect(copy, b"another registry").clear_serials
    assert not Suspect(photo(5, 700, 500), SERIAL_SECRET).clear_serials

    suspect = np.ascontiguousarray(np.rot90(jpeg(resized(copy, 560, 400))))
    (reading,) = (
        r for r in read_turned_serials(suspect, SERIAL_SECRET, "cpu") if r.serial == serial
    )
    assert TURNS[reading.turn].tolist() == [[0, 1, 0], [-1, 0, 1], [0, 0, 1]]
