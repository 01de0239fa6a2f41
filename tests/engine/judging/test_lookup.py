import cv2
import numpy as np
import pytest

from benchmarks.disguises import levels
from tests.engine.desk import Desk, jpeg, resized
from tests.pictures import chart, flat, photo
from watermark_engine.reading.placing import Placed

ORIGINALS = {"street": photo(1, 640, 480), "garden": photo(2), "chart": chart(3)}


@pytest.fixture(scope="module")
def desk():
    desk = Desk()
    desk.copies = {name: desk.mark(name, pixels, copies=4) for name, pixels in ORIGINALS.items()}
    desk.copies["blind"] = desk.mark("blind", photo(4), copies=2, keep_reference=False)
    return desk


def on_a_page(pixels):
    page = np.full((1000, 700, 3), 248, np.uint8)
    rng = np.random.default_rng(0)
    for y in range(20, 1000, 24):
        words = "".join(rng.choice(list("aeinorstlc  "), 80))
        cv2.putText(page, words, (10, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (30,) * 3, 1, cv2.LINE_AA)
    page[300:630, 120:480] = resized(pixels, 360, 330)
    return page


def tilted(pixels):
    height, width = pixels.shape[:2]
    matrix = np.array([[0.9, 0.25, -20], [-0.2, 0.95, 70], [1e-4, 2e-4, 1]])
    return cv2.warpPerspective(pixels, matrix, (width, height))


def graded(pixels):
    y, x = np.ogrid[-1 : 1 : len(pixels) * 1j, -1 : 1 : pixels.shape[1] * 1j]
    vignette = (1 - 0.2 * (x * x + y * y))[..., None]
    return levels(255 * (pixels / 255) ** np.array([0.7, 1, 1.3]) * vignette)


WHOLE_FRAME_EDITS = {
    "jpeg": lambda p: jpeg(p, 50),
    "noise": lambda p: levels(p + np.random.default_rng(0).normal(0, 10, p.shape)),
    "squeezed": lambda p: resized(p, 300, 220),
    "quarter turn": np.rot90,
    "graded": lambda p: jpeg(graded(p)),
}
FRAMING_EDITS = {
    "crop": lambda p: jpeg(p[150:420, 100:400], 85),
    "mirrored crop": lambda p: p[60:400, 450:100:-1],
    "tilted": tilted,
    "screenshot": lambda p: jpeg(on_a_page(p), 85),
}


@pytest.mark.parametrize("asset", ["street", "chart", "blind"])
@pytest.mark.parametrize("edit", WHOLE_FRAME_EDITS)
def test_an_edited_copy_is_named_and_is_not_called_altered(desk, asset, edit):
    (match,) = desk.look_up(WHOLE_FRAME_EDITS[edit](desk.copies[asset][1])).matches
    assert match.copy == f"{asset}/1"
    assert match.log10_false_match < -6
    assert match.sighting.relation == ("unchecked" if asset == "blind" else "whole")


@pytest.mark.parametrize("asset", ["street", "chart", "blind"])
@pytest.mark.parametrize("edit", FRAMING_EDITS)
def test_a_reframed_copy_is_named_as_a_part(desk, asset, edit):
    (match,) = desk.look_up(FRAMING_EDITS[edit](desk.copies[asset][0])).matches
    assert match.copy == f"{asset}/0"
    assert match.sighting.relation == ("unchecked" if asset == "blind" else "part")


def test_the_outline_is_where_the_picture_lies(desk):
    (match,) = desk.look_up(on_a_page(desk.copies["garden"][0])).matches
    corners = np.array(match.sighting.outline) * (700, 1000)
    assert corners == pytest.approx(
        np.array([(120, 300), (480, 300), (480, 630), (120, 630)]), abs=1
    )
    assert match.sighting.agreement == pytest.approx(360 * 330 / 700_000, abs=0.02)


@pytest.mark.parametrize(("asset", "original"), [*ORIGINALS.items(), ("blind", photo(4))])
def test_an_unmarked_original_is_recognised_and_names_nobody(desk, asset, original):
    finding = desk.look_up(original)
    assert not finding.matches
    assert [sighting.asset for sighting in finding.recognised] == [asset]


@pytest.mark.parametrize(("side", "is_recognised"), [(150, False), (450, True)])
def test_a_faint_likeness_is_recognised_only_over_much_of_the_picture(
    side, is_recognised, monkeypatch
):
    desk = Desk()
    desk.mark("photo", photo(1))
    suspect = jpeg(photo(1)[:side, :side])
    assert desk.look_up(suspect).recognised

    def faint(candidate, scene, fit, likeness, part=None):
        return Placed(candidate, scene, fit, 0.5, part)

    monkeypatch.setattr("watermark_engine.reading.placing.Placed", faint)
    assert bool(desk.look_up(suspect).recognised) == is_recognised


@pytest.mark.parametrize(
    "stranger", [photo(50), flat(255), flat(0, 16, 16), np.tile(photo(51, 1000, 16), (1, 100, 1))]
)
def test_an_unknown_picture_finds_nothing(desk, stranger):
    finding = desk.look_up(stranger)
    assert (finding.matches, finding.recognised, finding.moved_marks) == ((), (), ())


@pytest.mark.parametrize("count", [2, 3])
def test_an_average_names_its_copies_and_no_other(desk, count):
    average = jpeg(levels(np.mean(desk.copies["garden"][:count], axis=0)), 85)
    assert desk.names(average) == {f"garden/{number}" for number in range(count)}


@pytest.mark.parametrize(("asset", "original"), [("garden", photo(2)), ("blind", photo(4))])
def test_a_mark_moved_to_another_picture_is_only_a_warning(desk, asset, original):
    forged = levels(photo(60) + 3.0 * (desk.copies[asset][0].astype(int) - original))
    finding = desk.look_up(forged)
    assert not finding.matches
    assert finding.moved_marks == (f"{asset}/0",)


def test_a_moved_mark_gains_nothing_from_an_unmarked_patch_of_its_picture(desk):
    forged = levels(photo(60) + 3.0 * (desk.copies["garden"][0].astype(int) - photo(2)))
    forged[:260, :260] = photo(2)[:260, :260]
    assert not desk.names(forged)


def test_a_collage_names_every_tile(desk):
    tiles = [desk.copies["garden"][0], desk.copies["garden"][3], desk.copies["street"][2][:, :400]]
    tiles = [resized(tile, 320, 320) for tile in [*tiles, photo(70)]]
    collage = jpeg(np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]), 85)
    assert desk.names(collage) == {"garden/0", "garden/3", "street/2"}


def test_added_objects_are_returned_as_regions(desk):
    suspect = desk.copies["street"][0].copy()
    cv2.circle(suspect, (160, 120), 50, (255, 0, 255), -1)
    cv2.putText(suspect, "SOLD", (400, 420), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (255, 255, 255), 3)
    (match,) = desk.look_up(jpeg(suspect)).matches
    assert match.sighting.relation == "altered"
    disc, word = (
        (region.left * 640, region.top * 480, region.right * 640, region.bottom * 480)
        for region in match.sighting.changed
    )
    assert disc == pytest.approx((110, 70, 210, 170), abs=20)
    assert word == pytest.approx((400, 392, 490, 422), abs=20)


@pytest.mark.parametrize("cut", [np.s_[:, :], np.s_[100:420, 60:400]], ids=["whole", "cropped"])
def test_a_picture_marked_twice_names_both_copies(cut):
    desk = Desk()
    first, _ = desk.mark("first", photo(5), copies=2)
    (second,) = desk.mark("second", first[cut])
    assert desk.names(jpeg(second)) == {"first/0", "second/0"}
    assert desk.names(first[cut]) == {"first/0"}
    assert not desk.names(photo(5))


def dotted():
    page = flat(255)
    page[250:256, 250:256] = 0
    return page


@pytest.mark.parametrize(
    "plain",
    [flat(140), dotted(), levels(flat(0, 400, 400) + np.arange(400)[:, None] * 0.6)],
    ids=["flat", "dot", "ramp"],
)
def test_a_plain_picture_is_found_though_it_has_nothing_to_align_by(plain):
    desk = Desk()
    copies = desk.mark("plain", plain, copies=2)
    assert desk.names(copies[1]) == {"plain/1"}
    assert not desk.names(plain)


@pytest.mark.parametrize("left", [40, 260])
def test_a_crop_of_a_symmetrical_picture_is_tested_on_both_sides(left):
    desk, half = Desk(), photo(8, 280, 400)
    (copy,) = desk.mark("both", np.hstack([half, half[:, ::-1]]))
    assert desk.names(copy[50:350, left : left + 260]) == {"both/0"}


def test_a_long_strip_is_found_after_shrinking():
    desk = Desk()
    (copy,) = desk.mark("strip", photo(9, 2400, 100))
    assert desk.names(jpeg(resized(copy, 1800, 75), 85)) == {"strip/0"}


def test_a_removed_asset_is_not_found_but_its_duplicate_is():
    desk = Desk()
    (gone,) = desk.mark("gone", photo(6))
    (kept,) = desk.mark("kept", photo(6))
    desk.catalogue.index.remove("gone")
    assert not desk.names(gone)
    assert desk.names(kept) == {"kept/0"}
