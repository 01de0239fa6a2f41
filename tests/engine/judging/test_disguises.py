"""Copies that no homography lays on their reference, or that are hidden under something."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.disguises import bent, in_tiles, lettered_over, levels
from tests.engine.desk import Desk, jpeg
from tests.engine.judging.tail import assert_under_the_bound, wrong_proofs
from tests.pictures import chart, flat, photo
from watermark_engine.judging.lookup import scores_of
from watermark_engine.retrieval.descriptors import Descriptors


@pytest.fixture(scope="module")
def desk():
    desk = Desk()
    originals = {"photo": photo(1), "chart": chart(2)}
    desk.copies = {name: desk.mark(name, pixels, copies=2) for name, pixels in originals.items()}
    return desk


DISGUISES = {
    "bent": bent,
    "rippled": lambda p: bent(p, 0.004, 16),
    "bent and cropped": lambda p: bent(p, 0.006, 8)[40:460, 70:500],
    "in tiles": in_tiles,
    "lettered over": lettered_over,
    "negative": lambda p: 255 - p,
    "cropped negative": lambda p: 255 - p[100:450, 30:400],
}


@pytest.mark.parametrize("asset", ["photo", "chart"])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_copy_is_named(desk, asset, disguise):
    assert desk.names(jpeg(DISGUISES[disguise](desk.copies[asset][1]), 80)) == {f"{asset}/1"}


@pytest.mark.parametrize("disguise", ["bent", "lettered over", "negative"])
def test_a_disguised_original_names_nobody_and_keeps_to_the_bound(desk, disguise):
    suspect = jpeg(DISGUISES[disguise](photo(1)), 80)
    assert not desk.names(suspect)
    traces = desk.gather(suspect)
    assert traces
    for trace in traces:
        assert_under_the_bound(scores_of(trace, wrong_proofs()[:20_000]))


def test_the_next_frame_of_a_burst_is_not_bent_into_the_registered_one(desk):
    finding = desk.look_up(jpeg(bent(photo(1), 0.004, 10), 90))
    assert all(sighting.relation == "altered" for sighting in finding.recognised)
    assert not finding.matches


def logo(colour):
    alpha = np.zeros((400, 600), np.uint8)
    cv2.fillPoly(alpha, [np.array([(300, 30), (430, 120), (380, 250), (190, 230), (170, 90)])], 255)
    cv2.circle(alpha, (290, 140), 45, 0, -1, cv2.LINE_AA)
    cv2.putText(alpha, "Harbour", (90, 360), cv2.FONT_HERSHEY_SIMPLEX, 3, 255, 16, cv2.LINE_AA)
    return np.dstack([np.full((400, 600, 3), colour, np.uint8), alpha])


@pytest.mark.parametrize("colour", [(255, 120, 0), (255, 255, 255)], ids=["orange", "white"])
def test_a_transparent_logo_is_named_on_any_ground(colour):
    desk = Desk()
    desk.mark("logo", logo(colour))
    copy = cv2.imdecode(np.frombuffer(desk.files["logo/0"], np.uint8), cv2.IMREAD_UNCHANGED)
    alpha = copy[..., 3:] / 255
    grounds = flat(18, 600, 400), flat(130, 600, 400), photo(9, 600, 400) // 2
    for ground, has_other_things in zip(grounds, (False, False, True), strict=True):
        finding = desk.look_up(levels(alpha * copy[..., 2::-1] + (1 - alpha) * ground))
        (match,) = finding.matches
        assert (match.sighting.changed, finding.moved_marks) == ((), ())
        assert match.sighting.among_other_things == has_other_things


def test_a_logo_whose_record_has_no_transparency_takes_it_from_the_original():
    desk = Desk()
    desk.mark("logo", logo((255, 120, 0)), profile=1)
    record = desk.records["logo"]
    opaque = replace(Descriptors.unpack(record.descriptors), clearness=None).pack()
    desk.catalogue.add_asset("logo", replace(record, descriptors=b"\x01" + opaque[1:]))
    copy = cv2.imdecode(np.frombuffer(desk.files["logo/0"], np.uint8), cv2.IMREAD_UNCHANGED)
    finding = desk.look_up(levels(copy[..., 3:] / 255 * copy[..., 2::-1]))
    assert ([match.sighting.relation for match in finding.matches], finding.moved_marks) == (
        ["whole"],
        (),
    )
