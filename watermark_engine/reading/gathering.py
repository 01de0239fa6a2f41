"""From a suspect to the list of residuals that its lookup will test."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from watermark_engine.evidence import Sighting
from watermark_engine.reading.candidate import Placed
from watermark_engine.reading.comparison import blind_residual, compare
from watermark_engine.reading.search import Search
from watermark_engine.reading.serials import read_serials
from watermark_engine.reading.sighting import sightings_of
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Records
from watermark_engine.retrieval.index import Index
from watermark_engine.signal import grid

# With more of its content replaced than this, the suspect is another picture in the same outline.
MOST_REPLACED = 0.35


@dataclass(frozen=True)
class Trace:
    """One residual, to be tested for every copy of the assets that share one picture."""

    assets: list[str]
    residual: torch.Tensor
    mask: torch.Tensor
    # By asset. Empty where the suspect shows another picture, so that a mark on it was moved there.
    sightings: dict[str, Sighting]
    # Whether so much agrees that the picture counts as recognised even if no proof passes.
    is_sure: bool = False


def gather(
    suspect: Suspect, index: Index, records: Records, named: Iterable[str] = ()
) -> list[Trace]:
    """Every residual that is worth testing. `named` holds assets to look for in any case.

    1. Look for the pictures that are named, that a serial nominates, or that the index suggests.
    2. Compare the suspect with each one found, and follow any serial that the residual shows.
    3. If look-alikes may have crowded the right picture out, search more widely and do 2 again.
    4. Where a serial's picture is not there, keep the suspect's own detail, to show a moved mark.
    """
    search, traces = Search(suspect, index, records), list[Trace]()

    def compare_new_finds() -> None:
        while len(traces) < len(search.found):
            placed = search.found[len(traces)]
            traces.append(trace := _trace_of(placed, suspect))
            high_band = trace.residual * grid.spread(trace.mask[-1:].to(suspect.device), grid.GRID)
            search.follow(read_serials(high_band, suspect.serial_secret), placed.placement)

    search.run(named)
    compare_new_finds()
    search.widen_if_crowded()
    compare_new_finds()
    for candidate, turn in search.absent_nominees():
        residual = blind_residual(suspect.view, turn, suspect.device)
        traces.append(Trace(candidate.assets, residual, candidate.descriptors.mask, {}))
    return traces


def _trace_of(placed: Placed, suspect: Suspect) -> Trace:
    candidate, placement, device = placed.candidate, placed.placement, suspect.device
    if candidate.reference is None:
        residual, changed, replaced = blind_residual(suspect.view, placement, device), None, 0.0
    else:
        comparison = compare(candidate.reference, suspect.view, placement, device, placed.part)
        residual, changed, replaced = comparison.residual, comparison.changed, comparison.replaced
    assets, mask = candidate.assets, candidate.descriptors.mask
    sightings = sightings_of(assets, placement, changed) if replaced < MOST_REPLACED else {}
    return Trace(assets, residual, mask, sightings, placed.is_sure)
