"""The z of a copy on its own unmarked picture, where its chips could have had a say in the test."""

from contextlib import suppress

import numpy as np

from benchmarks.common import SERIAL_SECRET, identity, marker_of, on_pictures, print_row
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.edits import PLAIN
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.judging.significance import z_scores
from watermark_engine.marking.marker import LEAST_Z
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.suspect import Suspect
from watermark_engine.reading.tracing import Trace
from watermark_engine.signal import grid

COPIES = 20
SIDES = range(64, 513, 8)


def _traces(suspect: Suspect, catalogue: MemoryCatalogue) -> list[Trace]:
    traces = gather(suspect, catalogue.index, catalogue.records)
    return [trace for trace in traces if trace.assets == ["first"]]


def _print(case: str, scores: list[float], *more: str) -> None:
    figures = np.mean(scores), np.std(scores), np.max(scores)
    print_row(case, str(len(scores)), (f"{figure:.2f}" for figure in figures), more)


def uploaded_again(views: list[np.ndarray], rng: np.random.Generator) -> None:
    """Each copy becomes an asset, and then a crop of the unmarked picture is looked up."""
    scores, unchanged = [], []
    for number, view in enumerate(views):
        marker, catalogue = marker_of(view, keep_reference=number % 2 == 0), MemoryCatalogue()
        catalogue.add_asset("first", marker.record)
        suspect = Suspect(PLAIN["jpeg"](view[len(view) // 4 :, 40:], 0), SERIAL_SECRET)
        alone = [trace.residual for trace in _traces(suspect, catalogue)]
        for proof, serial in (identity(rng) for _ in range(COPIES)):
            copy = marker.mark(proof, serial).rendition.view
            catalogue.add_asset("again", marker_of(copy).record)
            traces = _traces(suspect, catalogue)
            scores += [z_scores(trace.residual, trace.mask, [proof])[0] for trace in traces]
            residuals = [trace.residual for trace in traces]
            unchanged.append(np.array_equal(np.array(residuals), np.array(alone)))
    _print("Uploaded again", scores, f"the same tests in {sum(unchanged)} of {len(unchanged)}")


def _least_markable(view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for small in (grid.resize(view, side, side) for side in SIDES):
        with suppress(Refusal):
            marker_of(small, keep_reference=False).mark(*identity(rng))
            break
    return small


def on_the_edge(views: list[np.ndarray], rng: np.random.Generator) -> None:
    """Each picture is shrunk to the least size at which it can be marked with no reference."""
    delivered, lucky, attempts = [], [], COPIES * len(views)
    for view in (_least_markable(view, rng) for view in views):
        marker, catalogue = marker_of(view, keep_reference=False), MemoryCatalogue()
        catalogue.add_asset("first", marker.record)
        unmarked, *_ = _traces(Suspect(view, SERIAL_SECRET), catalogue)
        for proof, serial in (identity(rng) for _ in range(COPIES)):
            with suppress(Refusal):
                read_back = marker.mark(proof, serial).z
                delivered.append(z_scores(unmarked.residual, unmarked.mask, [proof])[0])
                if read_back >= LEAST_Z:
                    lucky.append(delivered[-1])
    _print("On the edge, as delivered", delivered, f"of {attempts} attempts")
    _print(f"The same, if each had to read back at {LEAST_Z:.0f}", lucky, "")


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """A copy that has no say scores a mean of 0 and a deviation of 1."""
    print_row("Copies", "Scores", "Mean z", "Deviation", "Highest", "")
    uploaded_again(views, np.random.default_rng(0))
    on_the_edge(views, np.random.default_rng(1))


if __name__ == "__main__":
    main()
