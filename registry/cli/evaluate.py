"""`nullguard evaluate`: the paper's Table 1 and Figure 4 on a folder of pictures."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.markdown import Markdown
from rich.progress import MofNCompleteColumn, Progress

from registry.services.text import one_line
from watermark_engine.errors import Refusal
from watermark_engine.evaluation.settings import DEFAULT_METHODS, GROUPS, METHODS, TABLE, Settings
from watermark_engine.presets import PRESETS

EDIT = click.Choice([*GROUPS, *TABLE], case_sensitive=False)
WEIGHTS = click.Path(exists=True, dir_okay=False)


def _settings(options: dict[str, Any]) -> Settings:
    published = ("published",) if options["checkpoint"] else ()
    methods = options["methods"] or DEFAULT_METHODS + published
    if ("published" in methods) != bool(published):
        raise click.UsageError("--method published and --checkpoint go together.")
    options["methods"] = tuple(name for name in METHODS if name in methods)
    settings = Settings(**options)
    if not settings.chosen_edits():
        raise click.UsageError("Every edit is skipped.")
    return settings


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder for the results.  [default: evaluation-DATE-TIME]",
)
@click.option(
    "--preset", type=click.Choice(list(PRESETS)), default=Settings.preset, show_default=True
)
@click.option(
    "--method",
    "methods",
    type=click.Choice(list(METHODS), case_sensitive=False),
    multiple=True,
    metavar="NAME",
    help=f"Measure only this; repeat for more. One of {', '.join(METHODS)}.",
)
@click.option(
    "--edit",
    "edits",
    type=EDIT,
    multiple=True,
    default=Settings.edits,
    metavar="NAME",
    help=f"Apply only this; repeat for more. A group ({', '.join(GROUPS)}), or one of the"
    f" table's edits: {', '.join(TABLE)}.",
)
@click.option(
    "--skip", type=EDIT, multiple=True, metavar="NAME", help="Leave out this edit or group."
)
@click.option("--limit", type=click.IntRange(1), help="Take only the first so many pictures.")
@click.option(
    "--size",
    type=click.IntRange(300, 2048),
    default=Settings.size,
    show_default=True,
    help="Shrink larger pictures to the area of a square this wide.",
)
@click.option("--checkpoint", metavar="NAME_OR_FOLDER", help="The published method's model.")
@click.option("--regeneration", metavar="NAME_OR_FOLDER", help="That edit's diffusion model.")
@click.option("--bmshj18", type=WEIGHTS, help="CompressAI's weights for that codec.")
@click.option("--cheng20", type=WEIGHTS, help="CompressAI's weights for that codec.")
@click.option("--seed", type=click.IntRange(0), default=Settings.seed, help="For keys and noise.")
@click.option("--device", default=Settings.device, show_default=True, help="Such as cuda.")
def evaluate(folder: Path, out: Path | None, **options: Any) -> None:
    """Measure how visible and how robust the mark is on the pictures in FOLDER, beside its rivals.

    Prints a report, and saves it with plots and a JSON file. The pictures are left as they are.
    """
    settings = _settings(options)
    out = out or Path(f"evaluation-{datetime.now().astimezone():%Y%m%d-%H%M%S}")
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    try:
        if out.exists() and any(out.iterdir()):
            raise click.UsageError(f"{out} is not empty. Name a new folder with --out.")
        with console.status("Reading the folder and loading the networks"):
            from watermark_engine.evaluation.run import Evaluation

            evaluation = Evaluation(folder, settings, lambda text: console.print(one_line(text)))
        out.mkdir(parents=True, exist_ok=True)
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"This needs {error.name}. In a clone of NullGuard, run: pip install '.[evaluate]'"
        ) from error
    except (Refusal, OSError) as error:
        raise click.ClickException(one_line(str(error))) from error

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with Progress(*columns, console=console, speed_estimate_period=600) as progress:
            task = progress.add_task("Measuring", total=len(evaluation.pictures))
            evaluation.run(lambda share: progress.advance(task, share))
            progress.update(task, completed=len(evaluation.pictures))
    finally:
        # A run can take hours, so what it finished outlives Ctrl-C or a failure.
        if evaluation.measured:
            report = evaluation.save(out)
            if Console().is_terminal:
                Console().print(Markdown(report))
            else:
                click.echo(report, nl=False)
            console.print(f"The report, plots and results are in {one_line(str(out))}")
