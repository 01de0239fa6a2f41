from pathlib import Path
from typing import Any, BinaryIO

import click

from registry.cli import batch
from registry.cli.client import ApiError, Client, Json
from registry.errors import Declined
from registry.services import text
from registry.services.marks import recipients, spreadsheets
from watermark_engine.imaging.formats import OUTPUT_FORMATS
from watermark_engine.presets import DEFAULT_PRESET, PRESETS


@click.command()
@batch.shared_options
@click.option(
    "-o",
    "--out",
    default="marked",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
    help="The folder for the copies. Nothing in it is overwritten.",
)
@click.option("--key", type=click.UUID, help="A key's id. Otherwise, your default key.")
@click.option("--preset", type=click.Choice(PRESETS), default=DEFAULT_PRESET, show_default=True)
@click.option(
    "--mode",
    type=click.Choice(["fast", "diffusion"]),
    help="By default, fast. Without a GPU, diffusion takes about half a minute a picture.",
)
@click.option("-r", "--recipient", multiple=True, help="Make a copy for this recipient.")
@click.option("--recipients", "table", type=click.File("rb"), help="A list or CSV of recipients.")
@click.option("--column", default="", help="The heading or number of the CSV's column of names.")
@click.option(
    "--heading-row",
    type=click.IntRange(0),
    help="The number of the CSV's line of headings, or 0 if it has none.",
)
@click.option(
    "--encoding",
    type=click.Choice(spreadsheets.ENCODINGS),
    help="The CSV's encoding, if it is not Unicode.",
)
@click.option("--format", type=click.Choice(OUTPUT_FORMATS), help="By default, the upload's own.")
@click.option("--keep-reference/--no-reference", default=True, help="Keep the picture on file.")
@click.option("--keep-gps", is_flag=True, help="Leave the GPS position in the copies.")
@click.option("--listed", is_flag=True, help="Give the public an answer for these pictures.")
@click.option("--ai", type=click.Choice(["generated", "edited"]), help="Declare a use of AI.")
@click.option("--ai-system", help="The AI system that was used.")
@click.option("--credit", help="A credit line, published in the manifest.")
@click.option("--do-not-train", is_flag=True, help="Declare a wish not to be used for training.")
def mark(
    paths: tuple[Path, ...],
    server: str | None,
    user: str | None,
    jobs: int,
    again: bool,
    as_json: bool,
    out: Path,
    recipient: tuple[str, ...],
    table: BinaryIO | None,
    column: str,
    heading_row: int | None,
    encoding: str | None,
    **options: Any,
) -> None:
    """Mark the pictures in PATHS, and save a signed copy of each for each recipient.

    A second run makes only what is missing. Exits 3 if a file was refused, 4 if anything failed.
    """
    try:
        listed = recipients.from_file(table.read(), column, heading_row, encoding) if table else []
        names = recipients.tidy([*recipient, *listed])
    except spreadsheets.Unclear as unclear:
        option = f"--{unclear.option.replace('_', '-')}"
        raise click.UsageError(recipients.advising(unclear, option).detail) from None
    except Declined as error:
        raise click.UsageError(error.detail) from None
    fields = {name: str(value) for name, value in options.items() if value is not None}
    request = {**fields, "recipient": names}
    sources = batch.find(paths, out)

    def work(source: batch.Source, data: bytes) -> Json:
        # The registry knows what earlier runs made, even one that was cut short.
        asked = request | {"only_missing": str(not again)}
        job = client.run("marks/", text.one_line(source.path.name), data, asked)
        return _deliver(client, job, names, out / source.folder)

    with batch.connect(server, user) as client:
        batch.Batch(client, out, request, again).run(sources, work, _describe, jobs, as_json)


def _deliver(client: Client, job: Json, names: list[str], folder: Path) -> Json:
    """Save each copy that the folder lacks. The result has them in the order of the names."""
    places = {recipients.identity(name): place for place, name in enumerate(names)}
    copies = sorted(
        [*job.get("existing", []), *job["result"]["copies"]],
        key=lambda copy: places.get(recipients.identity(copy["recipient"] or ""), 0),
    )
    if len(copies) != max(len(names), 1):
        raise ApiError(
            "failed", "asset_deleted", "Its asset was deleted while it was being marked."
        )
    result = job["result"] | {"status": "skipped", "copies": copies, "files": []}
    expired, displaced = [], []
    for copy in copies:
        target = folder / Path(copy["name"]).name
        if file := batch.saved(target, copy["sha256"]):
            result["files"].append(str(file))
        elif not copy["downloadable"]:
            expired.append(target.name)
        else:
            if batch.digest(marked := client.download(copy)) != copy["sha256"]:
                raise ApiError("failed", "damaged_download", "The download arrived damaged.")
            result["status"] = "done"
            result["files"].append(str(batch.save(target, marked)))
            if result["files"][-1] != str(target) and str(target) not in result["files"]:
                displaced.append(target.name)
    if expired:
        detail = f"{_some(expired)}: not in the folder, and the download has expired."
        raise ApiError("failed", "gone", f"{detail} Use --again to make new copies.")
    if displaced:
        detail = f"{_some(displaced)}: another file has that name, so this run's copy is numbered."
        advice = "If the other is a copy of a deleted asset, it can no longer be traced."
        result["warnings"].append({"code": "name_taken", "detail": f"{detail} {advice}"})
    return result


def _describe(result: Json) -> str:
    warnings = [f"Warning: {warning['detail']}" for warning in result.get("warnings", [])]
    files = _some(result["files"])
    return " ".join([f"{files}.", *warnings]) if warnings else files


def _some(files: list[str]) -> str:
    first, *others = files
    return f"{first} and {len(others)} more" if others else first
