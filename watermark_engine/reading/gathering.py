"""From a suspect to the list of residuals that its lookup will test."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from watermark_engine.reading.comparison import NothingShown, blind_residual
from watermark_engine.reading.search import Search
from watermark_engine.reading.serials import read_serials
from watermark_engine.reading.shelf import Shelf
from watermark_engine.reading.suspect import Suspect
from watermark_engine.reading.tracing import Trace, trace_of
from watermark_engine.records import Records
from watermark_engine.retrieval.index import Index
from watermark_engine.signal import grid


def gather(
    suspect: Suspect,
    index: Index,
    records: Records,
    named: Iterable[str] = (),
    pointed: str | None = None,
) -> list[Trace]:
    """Every residual that is worth testing. `named` holds assets to look for in any case.

    1. Look for the pictures that are named, that a serial nominates, or that the index suggests.
       Search all of the `pointed` one, if that did not find it.
    2. Compare the suspect with each one found, and follow any serial that the residual shows.
    3. If look-alikes may have crowded the right picture out, search more widely and do 2 again.
    4. If no picture is surely there, do 1 to 3 for the suspect's negative.
    5. Where a serial's picture is not there, keep the suspect's own detail, to show a moved mark.
    """
    shelf, assets = Shelf(index, records), [*named, *filter(None, [pointed])]
    search = Search(suspect, shelf)
    search.run(assets)
    if pointed:
        search.sweep(pointed)
    traces = _traces(search, suspect)
    if not (suspect.is_quick or any(trace.is_sure for trace in traces) or search.is_explained):
        negative = suspect.negative()
        second = Search(negative, shelf)
        second.run(assets)
        traces += _traces(second, negative)
    for candidate, turn in search.absent_nominees():
        residual = blind_residual(suspect.view, turn, suspect.device)
        traces.append(Trace(candidate.assets, residual, candidate.descriptors.mask, None))
    return traces


def _traces(search: Search, suspect: Suspect) -> list[Trace]:
    traces = []
    for placed in search.finds():
        with suppress(NothingShown):
            traces.append(trace := trace_of(placed, suspect))
            if trace.layers:
                # Shrinking wipes the layers out, and they would then only dilute the rest.
                traces.append(replace(trace, layers=()))
            high_band = trace.residual * grid.spread(trace.mask[-1:].to(suspect.device), grid.GRID)
            search.follow(read_serials(high_band, suspect.serial_secret), placed.placement)
    return traces
