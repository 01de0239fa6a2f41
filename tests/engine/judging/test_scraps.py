"""Small parts of large pictures."""

import random
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.disguises import levels
from tests.engine.desk import SERIAL_SECRET, Desk, jpeg, png, random_proof, resized
from tests.engine.judging.tail import assert_under_the_bound, wrong_proofs
from tests.pictures import flat, photo
from watermark_engine.imaging.decoding import decode
from watermark_engine.imaging.formats import Delivery
from watermark_engine.judging.lookup import scores_of
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import PRESETS
from watermark_engine.retrieval.descriptors import encode_jpeg

SKY = np.s_[:600, :900]


def large():
    """Twelve scenes side by side, with a corner of grainy sky."""
    rows = [np.hstack([photo(20 + 4 * row + n, 750, 660) for n in range(4)]) for row in range(3)]
    pixels = np.vstack(rows)
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 7, (600, 900)), (0, 0), 1)
    pixels[SKY] = levels(np.array([120, 160, 210]) + grain[..., None])
    return pixels


@pytest.fixture(scope="module")
def desk():
    desk = Desk()
    desk.upload = encode_jpeg(large(), 92)
    desk.copies = desk.mark("large", desk.upload, copies=2)
    desk.mark("other", photo(1))
    return desk


@pytest.mark.parametrize(("top", "left"), [(900, 1300), (1660, 2680), (30, 2000)])
def test_a_scrap_is_named_and_placed(desk, top, left):
    (match,) = desk.look_up(jpeg(desk.copies[1][top : top + 320, left : left + 320], 80)).matches
    assert (match.copy, match.sighting.relation) == ("large/1", "part")
    assert match.sighting.coverage == pytest.approx(320**2 / (3000 * 1980), rel=0.05)
    assert np.array(match.sighting.corners[0]) * -320 == pytest.approx((left, top), abs=40)


@pytest.mark.parametrize("edit", [lambda p: p, lambda p: resized(p, 230, 230)[:, ::-1]])
def test_a_piece_of_sky_is_found_in_the_asset_that_is_named(desk, edit, monkeypatch):
    monkeypatch.setattr("watermark_engine.reading.search.guesses", lambda *features: [])
    suspect = jpeg(edit(desk.copies[0][100:400, 300:600]), 90)
    assert not desk.look_up(suspect).matches
    assert [match.copy for match in desk.look_up(suspect, pointed="large").matches] == ["large/0"]


@pytest.mark.parametrize(
    "stranger", [photo(60, 300, 300), flat(160, 256, 256), photo(61, 20, 2000)]
)
def test_naming_an_asset_does_not_make_a_stranger_look_like_it(desk, stranger):
    finding = desk.look_up(stranger, pointed="large")
    assert (finding.matches, finding.recognised, finding.moved_marks) == ((), (), ())


def test_an_unmarked_scrap_keeps_to_the_bound(desk):
    traces = desk.gather(jpeg(large()[900:1220, 1300:1620], 80), pointed="large")
    assert any(trace.layers for trace in traces)
    for trace in traces:
        assert_under_the_bound(scores_of(trace, wrong_proofs()[:20_000]))


def test_copies_of_both_profiles_are_read_side_by_side(desk):
    both = Desk(seed=1)
    (old,) = both.mark("old", desk.upload, profile=1)
    (new,) = both.mark("new", desk.upload)
    for cut in (np.s_[:, :], np.s_[900:1412, 1300:1812]):
        assert both.names(jpeg(old[cut], 85)) == {"old/0"}
        assert both.names(jpeg(new[cut], 85)) == {"new/0"}


def test_with_the_original_gone_the_answer_says_how_fine_a_change_it_could_see(desk):
    suspect = jpeg(desk.copies[0][600:1600, 1000:2000], 85)
    (close,) = desk.look_up(suspect).matches
    alone, record = Desk(), desk.records["large"]
    lost = replace(record.original, read=lambda: None)
    alone.catalogue.add_asset("large", replace(record, original=lost))
    alone.catalogue.add_copy("large", "large/0", desk.proofs["large/0"])
    (coarse,) = alone.look_up(suspect).matches
    assert close.sighting.finest_change == 8
    assert coarse.sighting.finest_change == pytest.approx(8 * 3000 / 630, rel=0.15)


def test_a_panel_of_a_long_strip_is_named():
    strip = flat(255, 600, 9600)
    for panel in range(16):
        strip[600 * panel + 40 : 600 * panel + 560, 30:570] = photo(40 + panel % 4, 540, 520)[
            :: -1 if panel & 4 else 1, :: -1 if panel & 8 else 1
        ] // (1 + panel % 3)
    desk = Desk()
    (copy,) = desk.mark("strip", encode_jpeg(strip, 92))
    assert desk.names(jpeg(resized(copy[3600:4200], 400, 400), 80)) == {"strip/0"}
    assert desk.look_up(copy).matches[0].sighting.relation == "whole"


@pytest.mark.parametrize("preset", PRESETS)
def test_the_layers_come_out_of_the_same_budget(preset):
    marker = Marker(decode(png(photo(3, 2400, 300))), preset, True, SERIAL_SECRET, Delivery())
    copy = marker.mark(random_proof(random.Random(0)), None)
    assert 0 <= copy.rendition.psnr - PRESETS[preset].usual.psnr < 1.5


def test_a_strip_longer_than_opencv_can_sample_is_named():
    desk = Desk()
    (copy,) = desk.mark("strip", photo(2, 34_000, 64))
    assert desk.names(copy) == desk.names(copy[:, 100:]) == {"strip/0"}
