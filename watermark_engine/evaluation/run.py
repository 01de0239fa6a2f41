"""One evaluation, from a folder of pictures to a folder of results."""

import json
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import torch

from watermark_engine.diffusion.networks import Lpips
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.bench import Bench, Outcome
from watermark_engine.evaluation.folder import RESULTS_FILE, read_picture, readable_pictures
from watermark_engine.evaluation.plots import save_plots
from watermark_engine.evaluation.report import markdown
from watermark_engine.evaluation.results import summarise
from watermark_engine.evaluation.settings import METHODS, Settings

REPORT_FILE = "report.md"


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError) as error:
        detail = f"The device {device} cannot be used: {str(error).splitlines()[0]}"
        raise Refusal("no_device", detail) from error


class Evaluation:
    def __init__(self, folder: Path, settings: Settings, warn: Callable[[str], None]) -> None:
        """Finds the pictures and loads the networks. `warn` is told of each file left out."""
        _check_device(settings.device)
        self._folder, self._warn = folder, warn
        self._skipped: dict[str, str] = {}
        self._finished = False
        self.measured: dict[str, dict[str, Outcome]] = {}
        found = readable_pictures(folder, settings.size, self._skip)
        self.pictures = list(islice(found, settings.limit))
        if not self.pictures:
            raise Refusal("no_pictures", f"There is no picture that can be read in {folder}.")
        self._bench = Bench(settings, self.pictures, Lpips(settings.device))
        if not self._bench.methods:
            reasons = (f"{METHODS[name]} {self._bench.not_run[name]}." for name in settings.methods)
            raise Refusal("no_methods", f"No method can run. {' '.join(reasons)}")

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _skip(self, path: Path, reason: str) -> None:
        self._skipped[self._name(path)] = reason
        self._warn(f"Skipped {self._name(path)}: {reason}")

    def run(self, advance: Callable[[float], None]) -> None:
        """`advance` is told of the work as it is done, in pictures."""
        for path in self.pictures:
            try:
                pixels = read_picture(path, self._bench.settings.size)
            except (Refusal, OSError):
                self._skip(path, "It was changed or removed during the run.")
                advance(1)
                continue
            outcomes = self.measured[self._name(path)] = self._bench.measure(pixels, advance)
            for name, outcome in outcomes.items():
                if isinstance(outcome, Refusal):
                    self._warn(f"{METHODS[name]} refused {self._name(path)}: {outcome}")
        self._finished = True

    def save(self, out: Path) -> str:
        """Write the results of the pictures measured so far, and return the report."""
        results = summarise(self._bench, self.measured, self._skipped, self._finished)
        (out / RESULTS_FILE).write_text(json.dumps(results, indent=1, allow_nan=False) + "\n")
        report = markdown(results)
        (out / REPORT_FILE).write_text(report, encoding="utf-8")
        save_plots(results, out)
        return report
