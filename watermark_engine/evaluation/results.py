"""The result file's contents, which the report and the plots are drawn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy import stats

from watermark_engine.evaluation.bench import Bench, Measurement, Outcome
from watermark_engine.evaluation.method import Scores, Threshold
from watermark_engine.presets import PROFILE

Json = dict[str, Any]

FORMAT = 1
CONFIDENCE = 0.95
QUALITIES = ("psnr", "ssim", "lpips")
# Each bin is as wide as the step between two of a 32-bit message's scores, and centred on one.
Z_EDGES = (np.arange(34) - 16.5) * 2 / 32**0.5


def rate(hits: Iterable[bool]) -> Json:
    """How many are true, with the exact (Clopper-Pearson) interval of their share."""
    flags = np.fromiter(hits, bool)
    count, total = int(flags.sum()), len(flags)
    low, high = stats.binomtest(count, total).proportion_ci(CONFIDENCE) if total else (0, 1)
    return {"count": count, "of": total, "low": float(low), "high": float(high)}


def mean(values: Sequence[float]) -> Json:
    """With the half-width of Student's interval, which takes two values."""
    margin = None
    if len(values) > 1:
        margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * stats.sem(values))
    return {"mean": float(np.mean(values)) if values else None, "margin": margin}


def _all_scores(marked: Iterable[Measurement]) -> list[Scores]:
    return [scores for m in marked for scores in (m.unmarked, *m.edited.values())]


def _at_threshold(threshold: Threshold, outcomes: Sequence[Outcome], edits: Iterable[str]) -> Json:
    limit = threshold.false_match
    marked = [outcome for outcome in outcomes if isinstance(outcome, Measurement)]
    # A picture that a method refused counts as a miss, or refusing would raise its score.
    misses = [False] * (len(outcomes) - len(marked))
    return {
        **asdict(threshold),
        "found": {e: rate([m.edited[e].chance <= limit for m in marked] + misses) for e in edits},
        "wrong_keys": rate(c <= limit for s in _all_scores(marked) for c in s.wrong_chances),
        "unmarked": rate(m.unmarked.chance <= limit for m in marked),
    }


def _wrong_z(marked: Sequence[Measurement]) -> Json | None:
    z = np.concatenate([[], *(scores.wrong_z for scores in _all_scores(marked))])
    if not z.size:
        return None
    counts = np.histogram(z.clip(Z_EDGES[0], Z_EDGES[-1]), Z_EDGES)[0]
    return {
        "mean": float(z.mean()),
        "deviation": float(z.std()),
        "highest": float(z.max()),
        "edges": Z_EDGES.tolist(),
        "counts": counts.tolist(),
    }


def _of_method(bench: Bench, name: str, outcomes: Sequence[Outcome]) -> Json:
    marked = [outcome for outcome in outcomes if isinstance(outcome, Measurement)]
    return {
        "refused": len(outcomes) - len(marked),
        **{measure: mean([m.quality[measure] for m in marked]) for measure in QUALITIES},
        "thresholds": {
            level: _at_threshold(threshold, outcomes, bench.edits.ready)
            for level, threshold in bench.methods[name].thresholds.items()
        },
        "wrong_z": _wrong_z(marked),
    }


def _of_picture(outcome: Outcome) -> Json:
    if not isinstance(outcome, Measurement):
        return {"refused": outcome.detail}
    readings = {"unmarked": outcome.unmarked, **outcome.edited}
    return {
        **outcome.quality,
        "readings": {edit: {"z": r.z, "chance": r.chance} for edit, r in readings.items()},
    }


def summarise(
    bench: Bench,
    measured: Mapping[str, Mapping[str, Outcome]],
    skipped: Mapping[str, str],
    complete: bool,
) -> Json:
    """`measured` is by file, then by method. `skipped` gives the reason, by file."""
    return {
        "format": FORMAT,
        "version": version("nullguard"),
        "profile": PROFILE,
        "settings": asdict(bench.settings),
        "complete": complete,
        "confidence": CONFIDENCE,
        "edits": bench.settings.chosen_edits(),
        "combined": bench.edits.combined,
        "not_run": bench.not_run,
        "skipped": dict(skipped),
        "methods": {
            name: _of_method(bench, name, [outcomes[name] for outcomes in measured.values()])
            for name in bench.methods
        },
        "pictures": {
            file: {name: _of_picture(outcome) for name, outcome in outcomes.items()}
            for file, outcomes in measured.items()
        },
    }


def at_level(results: Json, level: str) -> Json:
    """The figures of each method that has a threshold of this level, by method."""
    return {
        name: method["thresholds"][level]
        for name, method in results["methods"].items()
        if level in method["thresholds"]
    }
