"""A lookup: `gather` fixes a list of residuals without any key, and `judge` tests it once."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from watermark_engine.bound import log10_false_match, passes
from watermark_engine.evidence import Finding, Match, Sighting
from watermark_engine.judging.significance import z_scores
from watermark_engine.reading.gathering import Trace, gather
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Proof, Proofs, Records
from watermark_engine.retrieval.index import Index


def look_up(
    suspect: Suspect,
    index: Index,
    records: Records,
    proofs_of: Callable[[Collection[str]], Proofs],
    named: Iterable[str] = (),
    pointed: str | None = None,
) -> Finding:
    """Whose copy is this?

    `named` holds the assets that the suspect's manifest points to. The `pointed` asset, which the
    asker suspects, is searched at its full size if nothing quicker finds it.
    """
    traces = gather(suspect, index, records, named, pointed)
    return judge(traces, proofs_of({asset for trace in traces for asset in trace.assets}))


def scores_of(trace: Trace, proofs: Sequence[Proof]) -> np.ndarray:
    return z_scores(trace.residual, trace.mask, proofs, trace.layers)


def judge(traces: Sequence[Trace], proofs: Proofs, shared_by: int = 1) -> Finding:
    """Test each trace for every copy of its picture, at the threshold that so many tests need.

    If several calls are to keep to the bound together, `shared_by` is their number.
    """
    tests_by_asset: Counter[str] = Counter()
    for trace in traces:
        tests_by_asset.update({asset: shared_by * len(proofs[asset]) for asset in trace.assets})
    tests = tests_by_asset.total()
    best: dict[str, Match] = {}
    seen: dict[str, Sighting] = {}
    moved: list[str] = []
    for trace in traces:
        shown = trace.sighting
        sightings = {asset: replace(shown, asset=asset) for asset in trace.assets} if shown else {}
        if trace.is_sure:
            seen = sightings | seen
        copies = [(asset, copy) for asset in trace.assets for copy in proofs[asset]]
        scores = scores_of(trace, [proofs[asset][copy] for asset, copy in copies])
        for (asset, copy), z in zip(copies, scores.tolist(), strict=True):
            if not sightings:
                moved += [copy] if passes(z, tests) else []
            elif passes(z, tests_by_asset[asset]) and (copy not in best or z > best[copy].z):
                best[copy] = Match(copy, sightings[asset], z, log10_false_match(z, tests))
    matches = {copy: match for copy, match in best.items() if passes(match.z, tests)}
    attributed = {match.sighting.asset for match in matches.values()}
    return Finding(
        matches=tuple(matches.values()),
        recognised=tuple(sighting for asset, sighting in seen.items() if asset not in attributed),
        moved_marks=tuple(copy for copy in dict.fromkeys(moved) if copy not in matches),
        tests=tests,
        near_misses=tuple(match for copy, match in best.items() if copy not in matches),
        tests_by_asset=dict(tests_by_asset),
    )
