"""Registries in which more pictures resemble the suspect than a shortlist holds."""

import cv2
import numpy as np
import pytest

from benchmarks.disguises import levels
from tests.engine.desk import Desk, jpeg, resized
from tests.pictures import flat, photo
from watermark_engine.reading.search import SHORTLIST

COUNT = SHORTLIST + 6
SCENE = photo(7, 440, 440)


def burst(number):
    rng = np.random.default_rng(number)
    top, left = rng.integers(0, 40, 2)
    frame = SCENE[top : top + 384, left : left + 384].copy()
    cv2.circle(frame, (100 + 6 * number, 200), 14, (200, 60, 40), -1)
    return levels(frame + rng.normal(0, 2, frame.shape))


def product(number):
    page, shape = flat(255, 384, 384), np.zeros((384, 384), np.uint8)
    cv2.ellipse(shape, (192, 192), (100, 130), 0, 0, 360, 1, -1)
    page[shape > 0] = photo(100 + number, 384, 384)[shape > 0]
    return page


def ticket(number):
    page = resized(SCENE, 384, 384)
    page[300:350, 40:340] = 255
    cv2.putText(page, f"Seat {number * 37}", (60, 335), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    return page


@pytest.fixture(scope="module", params=[burst, product, ticket])
def crowd(request):
    desk = Desk()
    desk.make = request.param
    desk.copies = [desk.mark(str(number), desk.make(number))[0] for number in range(COUNT)]
    return desk


def test_only_the_right_one_is_named(crowd):
    assert crowd.names(jpeg(crowd.copies[3])) == {"3/0"}
    assert crowd.names(jpeg(crowd.copies[-1][30:290, 60:330], 85)) == {f"{COUNT - 1}/0"}


def test_an_unregistered_look_alike_names_nobody(crowd):
    assert not crowd.names(crowd.make(COUNT))


def test_a_copy_with_no_serial_is_found_among_pictures_that_its_crop_cannot_tell_apart():
    desk = Desk()
    copies = [desk.mark(str(n), ticket(n), preset="subtle")[0] for n in range(2 * SHORTLIST + 2)]
    # Among many copies, a serial that is read where there is none may well be some other copy's.
    desk.mark("other", photo(1))
    desk.catalogue.records.assets_with_serials = lambda serials: dict.fromkeys(serials[:1], "other")
    for number in (1, SHORTLIST, len(copies) - 1):
        assert desk.names(copies[number][30:290, 60:330]) == {f"{number}/0"}


def test_deleted_look_alikes_do_not_crowd_out_the_one_that_was_kept():
    desk = Desk()
    copies = [desk.mark(str(number), burst(number))[0] for number in range(COUNT)]
    for number in range(COUNT - 1):
        desk.catalogue.index.remove(str(number))
    # A crop of a deleted one has least in common with the one that was kept.
    for copy in copies[:3]:
        (seen,) = desk.look_up(copy[30:290, 60:330]).recognised
        assert seen.asset == str(COUNT - 1)


def test_a_mark_moved_between_products_names_nobody():
    desk = Desk()
    (copy,) = desk.mark("product", product(0))
    assert not desk.names(levels(product(1) + 2.0 * (copy.astype(int) - product(0))))


def test_forged_text_on_a_marked_template_is_called_altered():
    desk = Desk()
    (copy,) = desk.mark("ticket", ticket(1))
    copy[300:350, 40:340] = ticket(2)[300:350, 40:340]
    (match,) = desk.look_up(jpeg(copy)).matches
    assert match.sighting.relation == "altered"
    (region,) = match.sighting.changed
    assert region.top * 384 < 325 < region.bottom * 384
