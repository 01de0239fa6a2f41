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

from registry.cli.bootstrap import open_registry
from registry.cli.tuning import worker_environment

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
        open_registry()
        from benchmarks.speed.inputs import Inputs

        import_module(f"{__package__}.{parts[0]}").measure(Inputs(pictures, others, scale, cache))
        return

    # Each part gets a process and an empty registry of its own, and never the operator's.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NULLGUARD_")}
    environment |= worker_environment(threads=1) | {"NULLGUARD_LOG_LEVEL": "WARNING"}
    arguments = [str(pictures), str(others), f"--scale={scale}", f"--cache={cache}"]
    for part in parts:
        with tempfile.TemporaryDirectory(prefix="nullguard-speed-") as data:
            command = [sys.executable, "-m", __package__, *arguments, "--here", f"--part={part}"]
            if subprocess.call(command, env=environment | {"NULLGUARD_DATA_DIR": data}):
                raise click.ClickException(f"The part {part} failed.")


if __name__ == "__main__":
    main()
