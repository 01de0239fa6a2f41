"""The results as pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import norm

from watermark_engine.evaluation.report import LEVELS
from watermark_engine.evaluation.results import Json, at_level
from watermark_engine.evaluation.settings import BLUR_CURVE, JPEG_CURVE, METHODS, TABLE

# Okabe and Ito's colours, and a shape for each so that colour is never the only cue.
COLOURS = ("#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73", "#CC79A7")
STYLES: dict[str, Json] = {
    name: {"color": colour, "marker": marker}
    for name, colour, marker in zip(METHODS, COLOURS, "os^vDP", strict=True)
}
CURVES: dict[str, Json] = {"JPEG quality": JPEG_CURVE, "Gaussian blur, sigma in pixels": BLUR_CURVE}
# How much of the gap between two edits the methods are fanned out over, so that none hides another.
FAN = 0.6


def _draw_rates(axes: Axes, judged: Json, ticks: Mapping[str, str], joined: bool) -> None:
    """Each method's rate after each edit in `ticks`, which gives their labels."""
    gap = FAN / len(METHODS)
    for number, (name, figures) in enumerate(judged.items()):
        rates = [figures["found"][edit] for edit in ticks]
        low, share, high = np.array([(r["low"], r["count"] / r["of"], r["high"]) for r in rates]).T
        places = np.arange(len(ticks)) + (number - (len(judged) - 1) / 2) * gap
        axes.vlines(places, low, high, STYLES[name]["color"], alpha=0.35)
        line = "-" if joined else ""
        axes.plot(places, share, linestyle=line, markersize=5, label=METHODS[name], **STYLES[name])
    axes.set_xticks(range(len(ticks)), list(ticks.values()))
    axes.set(xlim=(-0.5, len(ticks) - 0.5), ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _rates(results: Json, panels: Mapping[str, Mapping[str, str]], joined: bool) -> Figure:
    """A row for each level of threshold, and a column for each panel, by its axis label."""
    rows = {words: at_level(results, level) for level, words in LEVELS.items()}
    rows = {words: judged for words, judged in rows.items() if judged}
    figure = Figure((11, 0.8 + 3.2 * len(rows)), layout="constrained")
    strips = figure.subfigures(len(rows), squeeze=False)[:, 0]
    for strip, (words, judged) in zip(strips, rows.items(), strict=True):
        strip.suptitle(f"Found, {words}")
        row = strip.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (label, ticks) in zip(row, panels.items(), strict=True):
            _draw_rates(axes, judged, ticks, joined)
            axes.set_xlabel(label)
    note = f"Pictures: {len(results['pictures'])}. Bars are 95% confidence intervals."
    if "nullguard" in results["methods"]:
        note += " Only NullGuard with reference has the unmarked picture to help it."
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, title=note
    )
    return figure


def _wrong_keys(spreads: Json) -> Figure:
    figure = Figure((1.5 + 2.2 * len(spreads), 3.2), layout="constrained")
    figure.suptitle("Wrong keys against the standard normal")
    row = figure.subplots(1, len(spreads), sharey=True, squeeze=False)[0]
    for axes, (name, spread) in zip(row, spreads.items(), strict=True):
        edges, counts = np.array(spread["edges"]), np.array(spread["counts"])
        axes.stairs(counts, edges, fill=True, color=STYLES[name]["color"])
        axes.plot((edges[1:] + edges[:-1]) / 2, counts.sum() * np.diff(norm.cdf(edges)), "k", lw=1)
        axes.set(yscale="log", xlabel="z")
        axes.set_title(METHODS[name], fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set(ylabel="Keys", ylim=(0.5, 2 * max(max(s["counts"]) for s in spreads.values())))
    return figure


def save_plots(results: Json, folder: Path) -> None:
    """Draw those plots that the results have something for."""
    ran = [edit for edit in results["edits"] if edit not in results["not_run"]]
    figures = {}
    if table := {edit: TABLE[edit].replace(" ", "\n") for edit in ran if edit in TABLE}:
        figures["edits.png"] = _rates(results, {"": table}, joined=False)
    curves = {
        label: {edit: str(value) for edit, value in curve.items()}
        for label, curve in CURVES.items()
        if curve.keys() <= set(ran)
    }
    if curves:
        figures["curves.png"] = _rates(results, curves, joined=True)
    if spreads := {name: m["wrong_z"] for name, m in results["methods"].items() if m["wrong_z"]}:
        figures["wrong-keys.png"] = _wrong_keys(spreads)
    for name, figure in figures.items():
        figure.savefig(folder / name, dpi=130)
