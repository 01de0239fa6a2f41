import random

import pytest
import torch

from benchmarks.disguises import levels
from tests.engine.desk import Desk, jpeg, random_proof
from tests.engine.judging.tail import assert_under_the_bound, wrong_proofs
from tests.pictures import chart, flat, photo
from watermark_engine.bound import passes
from watermark_engine.imaging.stamp import stamp
from watermark_engine.judging.lookup import judge, scores_of
from watermark_engine.judging.significance import project, z_scores
from watermark_engine.marking.field import Fields
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.comparison import blind_residual, compare
from watermark_engine.reading.scene import Scene
from watermark_engine.signal.chips import chips_of
from watermark_engine.signal.geometry import TURNS


@pytest.mark.parametrize(
    ("original", "quality", "blind"),
    [(photo(1), 50, False), (flat(), 100, False), (chart(1), 75, False), (chart(2), 95, True)],
    ids=["photo", "flat", "chart", "chart with no reference"],
)
def test_wrong_keys_stay_under_the_bound(original, quality, blind):
    right = random_proof(random.Random(2))
    fields = Fields.fast(original, load_profile(PROFILE), not blind)
    field, _ = fields.within(fields.field(right), PRESETS["standard"].usual)
    suspect = jpeg(stamp(original, field), quality)
    residual = (
        blind_residual(suspect, TURNS[0], "cpu")
        if blind
        else compare(Scene(original), suspect, TURNS[0], "cpu").residual
    )

    own, *others = z_scores(residual, fields.mask, [right, *wrong_proofs()])
    assert passes(own, tests=1 + len(others))
    assert_under_the_bound(others)


def reuploaded(desk, copy):
    desk.mark("again", copy[30:, 50:])
    return photo(1)[60:400, 80:460]


SUSPECTS = {
    "crop": lambda desk, copy: jpeg(copy[100:420, 60:400]),
    "unmarked": lambda desk, copy: photo(1),
    "moved mark": lambda desk, copy: levels(photo(60) + 3.0 * (copy.astype(int) - photo(1))),
    "original of a copy uploaded again": reuploaded,
}


@pytest.mark.parametrize("keep_reference", [True, False], ids=["reference", "no reference"])
@pytest.mark.parametrize("kind", SUSPECTS)
def test_wrong_keys_stay_under_the_bound_on_all_that_is_gathered(kind, keep_reference):
    desk, wrong = Desk(), wrong_proofs()[:20_000]
    (copy,) = desk.mark("first", photo(1), keep_reference=keep_reference)
    traces = desk.gather(SUSPECTS[kind](desk, copy))

    assert traces
    for trace in traces:
        assert_under_the_bound(scores_of(trace, wrong))
    strangers = {str(number): proof for number, proof in enumerate(wrong)}
    finding = judge(traces, {"first": strangers, "again": strangers})
    assert (finding.matches, finding.moved_marks) == ((), ())


def test_z_is_the_chips_against_a_unit_vector():
    torch.manual_seed(0)
    residual, mask = torch.randn(256, 256), torch.rand(3, 64, 64)
    proofs = [random_proof(random.Random(seed)) for seed in range(11)]
    weights = project(residual, mask, load_profile(PROFILE))
    assert weights.norm().item() == pytest.approx(1, abs=1e-4)
    direct = [(chips_of(proof, "cpu").flatten() @ weights).item() for proof in proofs]
    assert z_scores(residual, mask, proofs) == pytest.approx(direct, abs=1e-3)


def test_no_residual_scores_zero():
    proofs = [random_proof(random.Random(0))]
    assert z_scores(torch.zeros(256, 256), torch.ones(3, 64, 64), proofs).tolist() == [0]
