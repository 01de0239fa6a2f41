"""A lookup: candidates, alignment, residuals, and only then the tests.

The false-match bound needs every choice to be made without the chips. So `gather` fixes the list
of residuals and is given no proofs, and `judge` scores that list once.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from watermark_engine.bound import log10_false_match, passes
from watermark_engine.evidence import Finding, Match, Sighting
from watermark_engine.judging.significance import z_scores
from watermark_engine.reading.candidate import Placed
from watermark_engine.reading.comparison import Comparison, compare_blind
from watermark_engine.reading.search import Search
from watermark_engine.reading.serials import Reading, read_serials
from watermark_engine.reading.sighting import sightings_of
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Catalogue, Proof, Records
from watermark_engine.retrieval.index import Framing, Index
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import TURNS

# With more of its content replaced than this, the suspect is another picture in the same outline.
MOST_REPLACED = 0.35


@dataclass(frozen=True)
class Trace:
    """One residual, to be tested for every copy of one picture."""

    placed: Placed
    comparison: Comparison
    # False where the suspect shows something else, so that a mark on it can only have been moved.
    is_sighting: bool

    @property
    def assets(self) -> list[str]:
        return self.placed.candidate.assets


def _nominations(readings: list[Reading], index: Index, records: Records) -> list[Framing]:
    assets = records.assets_with_serials([reading.serial for reading in readings])
    pictures = ((index.picture_with(assets[r.serial]), r) for r in readings if r.serial in assets)
    return [Framing(picture, reading.plane) for picture, reading in pictures if picture]


def gather(suspect: Suspect, index: Index, records: Records, named: Iterable[str]) -> list[Trace]:
    view, device = suspect.view, suspect.device
    by_serial = _nominations(suspect.readings, index, records)
    by_manifest = [Framing(picture, 0) for picture in map(index.picture_with, named) if picture]
    search = Search(suspect, index, records)
    search.run(by_serial + by_manifest)

    traces: list[Trace] = []
    by_any_serial = {framing.picture for framing in by_serial}

    def trace_new_sightings() -> None:
        # `found` may grow here: a look-alike that crowded the right picture out still shows where
        # the suspect lies, and there the serial can be read even from a crop.
        for placed in islice(search.found, len(traces), None):
            comparison = placed.compare(view, device)
            traces.append(Trace(placed, comparison, comparison.replaced < MOST_REPLACED))
            mask = grid.spread(placed.candidate.descriptors.mask[-1:].to(device), grid.GRID)
            readings = read_serials(comparison.residual * mask, suspect.serial_secret)
            for nominated in _nominations(readings, index, records):
                by_any_serial.add(nominated.picture)
                search.check(nominated.picture, placed.placement)

    trace_new_sightings()
    # Among many copies, some misread serial is often a real one, of a picture that is not there.
    if not search.sighted & set(map(search.candidate, by_any_serial)):
        search.widen()
        trace_new_sightings()

    for framing in dict.fromkeys(by_serial):
        candidate, placement = search.candidate(framing.picture), TURNS[framing.turn]
        if candidate and candidate not in search.sighted:
            comparison = compare_blind(view, placement, device)
            traces.append(Trace(Placed(candidate, placement, 0), comparison, is_sighting=False))
    return traces


def judge(traces: Sequence[Trace], proofs: Mapping[str, Mapping[str, Proof]]) -> Finding:
    """Test each trace for every copy of its picture. `proofs` is by asset, then by copy."""
    tests = sum(len(proofs[asset]) for trace in traces for asset in trace.assets)
    matches: dict[str, Match] = {}
    seen: dict[str, Sighting] = {}
    moved: list[str] = []
    for trace in traces:
        copies = [(asset, copy) for asset in trace.assets for copy in proofs[asset]]
        scores = z_scores(
            trace.comparison.residual,
            trace.placed.candidate.descriptors.mask,
            [proofs[asset][copy] for asset, copy in copies],
        ).tolist()
        passed = [(*ids, z) for ids, z in zip(copies, scores, strict=True) if passes(z, tests)]
        if not trace.is_sighting:
            moved += [copy for _, copy, _ in passed]
            continue
        sightings = sightings_of(trace.assets, trace.placed.placement, trace.comparison.changed)
        # With no proof, a small shared part (a logo, a frame) is too little to recognise it by.
        if trace.placed.is_sure:
            seen = sightings | seen
        for asset, copy, z in passed:
            if copy not in matches or z > matches[copy].z:
                matches[copy] = Match(copy, sightings[asset], z, log10_false_match(z, tests))
    attributed = {match.sighting.asset for match in matches.values()}
    recognised = tuple(sighting for asset, sighting in seen.items() if asset not in attributed)
    warnings = tuple(copy for copy in dict.fromkeys(moved) if copy not in matches)
    return Finding(tuple(matches.values()), recognised, warnings, tests)


def look_up(
    suspect: Suspect, index: Index, catalogue: Catalogue, named: Iterable[str] = ()
) -> Finding:
    """Whose copy is this? `named` holds the assets that its manifest points to."""
    traces = gather(suspect, index, catalogue, named)
    assets = {asset for trace in traces for asset in trace.assets}
    return judge(traces, catalogue.proofs(assets))
