"""Features, their entries in the index, and the shortlist."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.desk import jpeg
from tests.pictures import flat, photo
from watermark_engine.reading.suspect import Suspect
from watermark_engine.retrieval import entry, index
from watermark_engine.retrieval.descriptors import encode_reference, make_record
from watermark_engine.retrieval.entry import Entry, pack_poses, unpack_poses
from watermark_engine.retrieval.features import Features, grey_of
from watermark_engine.retrieval.keypoints import ScaleSpace
from watermark_engine.retrieval.matching import Guess
from watermark_engine.signal.geometry import carry

quick = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 2**31)


def record_of(pixels):
    return make_record(pixels, torch.ones(3, 64, 64), encode_reference(pixels))


@quick
@given(st.floats(50, 70), st.floats(50, 70), st.floats(1.6, 10), st.sampled_from([-100, 100]))
def test_a_spot_is_found_at_its_place_and_size(x, y, width, depth):
    rows, columns = np.indices((120, 120))
    spot = depth * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * width**2))
    blobs = ScaleSpace(spot.astype(np.float32)).blobs
    best = blobs[blobs["response"].argmax()]
    assert abs(best["place"] - complex(x, y)) < 0.05 * width
    assert best["scale"] == pytest.approx(0.89 * width, rel=0.1)


@quick
@given(st.floats(0, 360))
def test_turning_a_picture_turns_its_directions_and_keeps_its_descriptors(degrees):
    grey = grey_of(photo(1, 200, 200))
    matrix = cv2.getRotationMatrix2D((100, 100), -degrees, 1)
    turn = np.exp(1j * np.radians(degrees))

    def features(plane):
        space = ScaleSpace(plane)
        blobs, directions = space.oriented(space.blobs[abs(space.blobs["place"] - 100 - 100j) < 60])
        described = space.describe(blobs, directions)
        return blobs["place"] - 100 - 100j, directions, cv2.normalize(described, None)

    before = features(grey)
    after = features(cv2.warpAffine(grey, matrix, (200, 200), flags=cv2.INTER_CUBIC))
    same = abs(before[0][:, None] * turn - after[0]) < 0.7
    same &= abs(before[1][:, None] * turn - after[1]) < 0.15
    mine, theirs = np.nonzero(same)
    assert len(mine) > 0.5 * len(before[0]) > 20
    likeness = [
        np.corrcoef(*pair)[0, 1] for pair in zip(before[2][mine], after[2][theirs], strict=True)
    ]
    assert np.median(likeness) > 0.95


@quick
@given(seeds)
def test_a_packed_pose_is_off_by_half_a_step_at_most(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 15, (50, 2)) @ (1, 1j)
    frames = 2 ** rng.uniform(-9.9, -0.5, 50) * np.exp(1j * rng.uniform(-np.pi, np.pi, 50))
    packed = pack_poses(places, frames)
    assert 0 <= packed.min() <= packed.max() < 2**32
    new_places, new_frames = unpack_poses(packed)
    assert abs(new_places - places).max() < 0.006
    assert abs(np.log(new_frames / frames)).max() < 0.15


@pytest.mark.parametrize("pixels", [photo(2), flat()], ids=["photo", "no features"])
def test_an_entry_unpacks_only_under_the_layout_that_packed_it(pixels, monkeypatch):
    packed = Entry.of(record_of(pixels).descriptors).pack()
    assert Entry.unpack(packed).pack() == packed
    monkeypatch.setattr(entry, "LAYOUT", b"\xff")
    assert Entry.unpack(packed) is None


def test_the_least_compressible_picture_is_kept_in_150_kb():
    record = record_of(np.random.default_rng(0).choice(np.uint8([0, 255]), (512, 512, 3)))
    assert len(record.descriptors) + len(record.reference) <= 150_000


def test_a_mirrored_crop_leads_the_shortlist_of_an_index_that_is_searched_thinly(monkeypatch):
    monkeypatch.setattr(index, "FEATURES_SCANNED", 0)
    pictures, crowded = [photo(seed, 320, 320) for seed in range(40)], index.Index()
    for number, pixels in enumerate(pictures):
        crowded.add(str(number), Entry.of(record_of(pixels).descriptors))
    for number in (0, 17, 39):
        features = Suspect(jpeg(pictures[number][100:280, 220:40:-1])).features
        (picture, views), *_ = crowded.shortlist((features, features.mirrored()), 8).items()
        assert (crowded.assets_of(picture), list(views)) == ([str(number)], [1])


@quick
@given(seeds)
def test_pairs_along_a_line_give_a_placement_though_the_freest_fit_runs_wild(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.1, 0.9, 40) + 1j * rng.uniform(0.85, 0.95, 40)
    # A strong perspective, which holds only near the line.
    offsets = places - (0.5 + 0.9j)
    seen = 0.4 + 0.6j + 0.3 * offsets / (1 + 0.8 * offsets.real)
    frames, codes = np.full(40, 0.02 + 0j), np.zeros((40, 32), np.uint8)
    source, target = Features(places, frames, codes), Features(seen, 0.3 * frames, codes)
    placement = Guess(30, source, target, np.ones(40, bool), 1 + 1j, 1 + 1j).placement()
    middle = carry(np.linalg.inv(placement), np.array([0.5, 0.9]))
    assert middle == pytest.approx([0.4, 0.6], abs=0.02)
