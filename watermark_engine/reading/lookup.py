"""A lookup: candidates, alignment, residuals, and only then the tests.

The false-match bound needs every choice to be made without the chips. So `gather` fixes the list
of residuals and is given no proofs, and `judge` scores that list once.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from watermark_engine import grid
from watermark_engine.evidence import Finding, Match, Sighting
from watermark_engine.reading.candidate import Candidate
from watermark_engine.reading.comparison import Comparison, compare_blind
from watermark_engine.reading.geometry import TURNS
from watermark_engine.reading.index import Framing, Index
from watermark_engine.reading.search import Search
from watermark_engine.reading.serials import Reading, read_serials, read_turned_serials
from watermark_engine.reading.sighting import sightings_of
from watermark_engine.reading.significance import log10_false_match, passes, z_scores
from watermark_engine.records import Catalogue, Proof, Records

# A suspect is shrunk to this, which leaves a picture that fills a tenth of it at full detail.
SUSPECT_PIXELS = 1700**2


@dataclass(frozen=True)
class Trace:
    """One residual, to be tested for every copy of one picture."""

    candidate: Candidate
    placement: np.ndarray
    comparison: Comparison
    # False where only a serial points to the picture, and the suspect shows something else.
    is_sighting: bool = True


def _nominations(readings: list[Reading], index: Index, records: Records) -> list[Framing]:
    assets = records.assets_with_serials([reading.serial for reading in readings])
    pictures = ((index.picture_with(assets[r.serial]), r) for r in readings if r.serial in assets)
    return [Framing(picture, reading.plane) for picture, reading in pictures if picture]


def gather(
    view: np.ndarray,
    index: Index,
    records: Records,
    serial_secret: bytes,
    named: Iterable[str],
    device: str,
) -> list[Trace]:
    by_serial = _nominations(read_turned_serials(view, serial_secret, device), index, records)
    by_manifest = [Framing(picture, 0) for picture in map(index.picture_with, named) if picture]
    search = Search(view, index, records)
    search.run(by_serial + by_manifest)

    traces = []
    # `found` may grow here: a look-alike that crowded the right picture out still shows where the
    # suspect lies, and there the serial can be read even from a crop.
    for placed in search.found:
        comparison = placed.candidate.compare(view, placed.placement, device)
        traces.append(Trace(placed.candidate, placed.placement, comparison))
        mask = grid.spread(placed.candidate.descriptors.mask[-1:].to(device), grid.GRID)
        readings = read_serials(comparison.residual * mask, serial_secret)
        for nominated in _nominations(readings, index, records):
            search.check(nominated.picture, placed.placement, rough=False)

    sighted = {trace.candidate for trace in traces}
    for framing in dict.fromkeys(by_serial):
        candidate, placement = search.candidate(framing.picture), TURNS[framing.turn]
        if candidate and candidate not in sighted:
            comparison = compare_blind(view, placement, device)
            traces.append(Trace(candidate, placement, comparison, is_sighting=False))
    return traces


def judge(traces: Sequence[Trace], proofs: Mapping[str, Mapping[str, Proof]]) -> Finding:
    """Test each trace for every copy of its picture. `proofs` is by asset, then by copy."""
    tests = sum(len(proofs[asset]) for trace in traces for asset in trace.candidate.assets)
    matches: dict[str, Match] = {}
    seen: dict[str, Sighting] = {}
    moved: list[str] = []
    for trace in traces:
        copies = [(asset, copy) for asset in trace.candidate.assets for copy in proofs[asset]]
        scores = z_scores(
            trace.comparison.residual,
            trace.candidate.descriptors.mask,
            [proofs[asset][copy] for asset, copy in copies],
        ).tolist()
        passed = [(*ids, z) for ids, z in zip(copies, scores, strict=True) if passes(z, tests)]
        if not trace.is_sighting:
            moved += [copy for _, copy, _ in passed]
            continue
        sightings = sightings_of(trace.candidate.assets, trace.placement, trace.comparison.changed)
        seen = sightings | seen
        for asset, copy, z in passed:
            if copy not in matches or z > matches[copy].z:
                matches[copy] = Match(copy, sightings[asset], z, log10_false_match(z, tests))
    attributed = {match.sighting.asset for match in matches.values()}
    recognised = tuple(sighting for asset, sighting in seen.items() if asset not in attributed)
    return Finding(tuple(matches.values()), recognised, tuple(dict.fromkeys(moved)), tests)


def look_up(
    view: np.ndarray,
    index: Index,
    catalogue: Catalogue,
    serial_secret: bytes,
    named: Iterable[str] = (),
    device: str = "cpu",
) -> Finding:
    """Whose copy is this RGB view? `named` holds the assets that its manifest points to."""
    traces = gather(view, index, catalogue, serial_secret, named, device)
    assets = {asset for trace in traces for asset in trace.candidate.assets}
    return judge(traces, {asset: catalogue.proofs(asset) for asset in assets})
