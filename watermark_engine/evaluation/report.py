"""The results as Markdown. It holds no file name, so no user's text can become markup."""

import math
from collections.abc import Iterable, Iterator, Sequence

from watermark_engine.evaluation.method import PAPER, STRICT
from watermark_engine.evaluation.results import Json, at_level
from watermark_engine.evaluation.settings import BLUR_CURVE, JPEG_CURVE, METHODS, TABLE

LEVELS = {
    STRICT: "at one false match in a million or fewer",
    PAPER: "at the paper's looser thresholds",
}
EDIT_LABELS = {
    **TABLE,
    **{name: f"JPEG {quality}" for name, quality in JPEG_CURVE.items()},
    **{name: f"Blur {sigma}" for name, sigma in BLUR_CURVE.items()},
}
QUALITY_ROWS = {"psnr": ("PSNR, dB", 1), "ssim": ("SSIM", 4), "lpips": ("LPIPS-VGG", 4)}
ADVANTAGE = (
    "NullGuard with reference subtracts the unmarked picture before it reads, an advantage that"
    " the other methods do not have. Compare them with NullGuard with no reference."
)


def _table(methods: Iterable[str], rows: Iterable[Sequence[str]]) -> str:
    header = ["", *(METHODS[name] for name in methods)]
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _share(rate: Json | None) -> str:
    if rate is None:
        return "not run"
    # Rounded down, so that 100% means every picture. The interval is rounded outwards.
    low, high = math.floor(100 * rate["low"]), math.ceil(100 * rate["high"])
    return f"{100 * rate['count'] // rate['of']}% ({low}–{high})"


def _count(rate: Json) -> str:
    return f"{rate['count']} of {rate['of']:,}"


def _mean(figure: Json, places: int) -> str:
    parts = (figure["mean"], figure["margin"])
    return " ± ".join(f"{part:.{places}f}" for part in parts if part is not None) or "none"


def _quality(methods: Json) -> str:
    rows = [
        [label, *(_mean(method[measure], places) for method in methods.values())]
        for measure, (label, places) in QUALITY_ROWS.items()
    ]
    if any(method["refused"] for method in methods.values()):
        rows.append(["Pictures refused", *(str(method["refused"]) for method in methods.values())])
    return _table(methods, rows)


def _found(judged: Json, edits: Iterable[str]) -> list[list[str]]:
    return [
        [EDIT_LABELS[edit], *(_share(figures["found"].get(edit)) for figures in judged.values())]
        for edit in edits
    ]


def _false_matches(judged: Json) -> list[list[str]]:
    return [
        ["Wrong keys accepted", *(_count(figures["wrong_keys"]) for figures in judged.values())],
        ["Unmarked accepted", *(_count(figures["unmarked"]) for figures in judged.values())],
        ["False-match rate", *(f"{figures['false_match']:.2g}" for figures in judged.values())],
        ["Test", *(figures["rule"] for figures in judged.values())],
    ]


def _wrong_z(methods: Json) -> str:
    spreads = [method["wrong_z"] for method in methods.values()]
    rows = [
        [figure.title(), *(f"{z[figure]:z.2f}" if z else "none" for z in spreads)]
        for figure in ("mean", "deviation", "highest")
    ]
    return _table(methods, rows)


def _notes(results: Json) -> Iterator[str]:
    if results["combined"]:
        parts = ", ".join(TABLE[name] for name in results["combined"])
        yield f"Combined is, one after another: {parts}."
    if any(method["refused"] for method in results["methods"].values()):
        yield "A picture that a method refused to mark counts as a miss after every edit."
    if results["skipped"]:
        yield f"Files skipped: {len(results['skipped'])}. The result file names them."
    for name, reason in results["not_run"].items():
        yield f"{(METHODS | TABLE)[name]}: not run. It {reason}."


def _blocks(results: Json) -> Iterator[str]:
    settings, methods, count = results["settings"], results["methods"], len(results["pictures"])
    yield "# NullGuard evaluation"
    yield (
        f"{count} picture{'s' * (count != 1)} of at most {settings['size']}×{settings['size']}"
        f" pixels in area, preset `{settings['preset']}`. Intervals are"
        f" {results['confidence']:.0%} confidence intervals."
    )
    if not results["complete"]:
        yield "**The run was stopped early.** These are the pictures that it finished."
    if "nullguard" in methods:
        yield ADVANTAGE
    yield from ("## Quality of the marked pictures", _quality(methods))

    in_table = [edit for edit in results["edits"] if edit in TABLE]
    for level, words in LEVELS.items():
        if judged := at_level(results, level):
            rows = _found(judged, in_table) + _false_matches(judged)
            yield from (f"## Found, {words}", _table(judged, rows))
    if on_curves := [edit for edit in results["edits"] if edit not in TABLE]:
        judged = at_level(results, STRICT)
        yield f"## Found as JPEG and blur grow harsher, {LEVELS[STRICT]}"
        yield _table(judged, _found(judged, on_curves))

    yield "## Scores of wrong keys"
    yield "The false-match rates hold only if these have a mean near 0 and a deviation near 1."
    yield _wrong_z(methods)
    if notes := list(_notes(results)):
        yield from ("## Notes", "\n".join(f"- {note}" for note in notes))


def markdown(results: Json) -> str:
    return "\n\n".join(_blocks(results)) + "\n"
