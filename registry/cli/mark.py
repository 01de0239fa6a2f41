import hashlib
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import click

from registry.cli import batch
from registry.cli.client import ApiError, Json
from registry.services import recipients, text
from registry.services.errors import Declined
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
@click.option("--key", type=click.UUID, help="A key's id. By default, your newest active key.")
@click.option("--preset", type=click.Choice(PRESETS), default=DEFAULT_PRESET, show_default=True)
@click.option(
    "--mode",
    type=click.Choice(["fast", "diffusion"]),
    help="By default, fast. Without a GPU, diffusion takes about half a minute a picture.",
)
@click.option("-r", "--recipient", multiple=True, help="Make a copy for this recipient.")
@click.option("--recipients", "table", type=click.File("rb"), help="A list or CSV of recipients.")
@click.option("--column", default="", help="The heading or number of the CSV's column of names.")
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
    **options: Any,
) -> None:
    """Mark the pictures in PATHS, and save a signed copy of each for each recipient.

    A second run skips what is done. Exits 3 if a file was refused, and 4 if anything failed.
    """
    try:
        listed = recipients.from_file(table.read(), column) if table else []
        names = recipients.tidy([*recipient, *listed])
    except Declined as error:
        raise click.UsageError(error.detail) from None
    fields = {name: str(value) for name, value in options.items() if value is not None}
    request = {**fields, "recipient": names}
    sources = batch.find(paths, out)

    def work(source: batch.Source, data: bytes, task: str) -> Json:
        # With the same key, a run that was cut short gets its first copies, not a second set.
        headers = {"Idempotency-Key": uuid4().hex if again else task}
        name = text.one_line(source.path.name)
        result = client.run("marks/", name, data, request, headers=headers)["result"]
        files = []
        for copy in result["copies"]:
            marked = client.download(copy)
            if hashlib.sha256(marked).hexdigest() != copy["sha256"]:
                raise ApiError("failed", "damaged_download", "The download arrived damaged.")
            files.append(str(batch.save(out / source.folder / Path(copy["name"]).name, marked)))
        return {**result, "files": files}

    with batch.connect(server, user) as client:
        batch.Batch(client, out, request, again).run(sources, work, _describe, jobs, as_json)


def _describe(result: Json) -> str:
    first, *others = result["files"]
    return f"{first} and {len(others)} more" if others else first
