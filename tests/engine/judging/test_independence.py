"""What the false-match bound rests on: residuals that know no chips, and a true count of tests."""

import gc
import random
from dataclasses import replace
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch

from tests.engine.desk import Desk, jpeg, random_proof
from tests.pictures import photo
from watermark_engine.bound import least_z, log10_false_match
from watermark_engine.judging import lookup
from watermark_engine.presets import PROFILE
from watermark_engine.profiles import load_profile
from watermark_engine.reading.sighting import sighting_of
from watermark_engine.reading.tracing import Trace
from watermark_engine.signal.chips import chips_of
from watermark_engine.signal.geometry import TURNS


def reachable_from(*roots):
    """Every object that these refer to, at any remove, short of code and its globals."""
    found, waiting = {}, list(roots)
    while waiting:
        thing = waiting.pop()
        if id(thing) not in found and not isinstance(thing, type | ModuleType | FunctionType):
            found[id(thing)] = thing
            waiting += gc.get_referents(thing)
    return found.values()


def test_nothing_that_gather_is_given_leads_to_a_key(monkeypatch):
    desk, given = Desk(), []
    (copy,) = desk.mark("asset", photo(1))
    monkeypatch.setattr(lookup, "gather", lambda *arguments: given.extend(arguments) or [])

    desk.look_up(copy)

    in_reach = {thing for thing in reachable_from(*given) if isinstance(thing, bytes)}
    assert desk.records["asset"].reference in in_reach
    assert desk.proofs["asset/0"].key not in in_reach


def test_a_copy_that_was_uploaded_again_does_not_shape_its_own_tests():
    """Its chips are in the second asset's reference, which aligns better than the first's."""
    desk = Desk()
    leaked, uploaded = desk.mark("first", photo(4), copies=2, keep_reference=False)
    suspect = jpeg(np.rot90(leaked[90:400, 60:420]), 85)
    alone = desk.gather(suspect)

    desk.mark("again", uploaded)
    traces = desk.gather(suspect)

    own = [trace for trace in traces if trace.assets == ["first"]]
    assert 0 < len(own) == len(alone) < len(traces)
    assert all(torch.equal(a.residual, b.residual) for a, b in zip(alone, own, strict=True))


def test_a_lookup_counts_every_copy_at_every_placement():
    desk = Desk()
    first = desk.mark("first", photo(1), copies=3)
    desk.mark("same upload", photo(1), copies=2)
    (other,) = desk.mark("other", photo(2))
    desk.mark("not shown", photo(3), copies=4)

    assert desk.look_up(photo(3)).tests == 4
    finding = desk.look_up(np.hstack([first[0], other, first[2]]))
    assert finding.tests == 2 * (3 + 2) + 1
    assert len(finding.matches) == 3
    for match in finding.matches:
        assert match.log10_false_match == log10_false_match(match.z, 11)


def trace_that_scores(z, proof):
    """Noise, with as much of the proof's own field as gives about this z."""
    torch.manual_seed(0)
    mask, noise = torch.ones(3, 64, 64), torch.randn(256, 256)
    field = load_profile(PROFILE).lift(chips_of(proof, "cpu")).sum(0)
    amounts = torch.linspace(0, 0.03, 7)
    scores = [lookup.z_scores(noise + amount * field, mask, [proof])[0] for amount in amounts]
    residual = noise + np.interp(z, scores, amounts) * field
    return Trace(["asset"], residual, mask, sighting_of(TURNS[0]))


@pytest.mark.parametrize(
    ("copies", "placements", "is_named"),
    [(99, 1, True), (9, 11, True), (200, 1, False), (10, 20, False)],
)
def test_the_threshold_follows_the_count(copies, placements, is_named):
    rng = random.Random(0)
    proofs = {str(number): random_proof(rng) for number in range(copies)}
    trace = trace_that_scores(least_z(140), proofs["0"])

    finding = lookup.judge([trace] * placements, {"asset": proofs})

    assert finding.tests == copies * placements
    assert [match.copy for match in finding.matches] == ["0"] * is_named


def test_a_copy_that_fails_only_for_other_assets_tests_is_a_near_miss():
    rng = random.Random(0)
    others = {str(number): random_proof(rng) for number in range(1, 500)}
    own = trace_that_scores(least_z(20), proof := random_proof(rng))
    traces = [own, replace(own, assets=["other"], sighting=None)]

    finding = lookup.judge(traces, {"asset": {"own": proof}, "other": others})

    assert (finding.matches, [match.copy for match in finding.near_misses]) == ((), ["own"])
    assert finding.tests_by_asset == {"asset": 1, "other": 499}
