"""Time every feature beside its peer or its floor, and print the ratios as Markdown tables.

PICTURES holds the pictures to mark. OTHERS holds different ones, which fill the large registries.
"""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks.speed.inputs import Inputs
from registry.cli.bootstrap import open_registry
from registry.runtime.tuning import worker_environment

PARTS = ("peers", "files", "ways", "workers", "copies", "assets", "rows", "space")
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("pictures", type=FOLDER)
@click.argument("others", type=FOLDER)
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS)
@click.option("--scale", default=1.0, help="Make the large registries this share of their size.")
@click.option(
    "--cache",
    default="build/distractors",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
    help="Where the distractors are kept. Empty it when OTHERS or the features change.",
)
@click.option("--here", is_flag=True, hidden=True)
def main(
    pictures: Path,
    others: Path,
    parts: tuple[str, ...],
    scale: float,
    cache: Path,
    here: bool,
) -> None:
    if here:
        _measure(parts[0], Inputs(pictures, others, scale, cache))
        return
    # Each part gets a process of its own, whose libraries are set up as a worker's are.
    arguments = [str(pictures), str(others), f"--scale={scale}", f"--cache={cache}", "--here"]
    for part in parts:
        command = [sys.executable, "-m", __package__, *arguments, f"--part={part}"]
        if subprocess.call(command, env=os.environ | worker_environment(threads=1)):
            raise click.ClickException(f"The part {part} failed.")


def _measure(part: str, inputs: Inputs) -> None:
    """In an empty registry, and never in the operator's own."""
    for name in [name for name in os.environ if name.startswith("NULLGUARD_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="nullguard-speed-") as data:
        os.environ |= {"NULLGUARD_DATA_DIR": data, "NULLGUARD_LOG_LEVEL": "WARNING"}
        open_registry()
        import_module(f"{__package__}.{part}").measure(inputs)


if __name__ == "__main__":
    main()
