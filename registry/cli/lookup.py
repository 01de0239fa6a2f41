import sys
from pathlib import Path
from uuid import UUID

import click

from registry.cli import batch
from registry.cli.client import Json
from registry.services import text

EXIT_NOT_ATTRIBUTED = 1


@click.command()
@batch.shared_options
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save a signed evidence report for each picture here. A second run then skips those.",
)
@click.option(
    "--asset",
    type=click.UUID,
    help="The id of an asset to compare closely with. It can find a scrap of a large picture.",
)
def lookup(
    paths: tuple[Path, ...],
    server: str | None,
    user: str | None,
    jobs: int,
    again: bool,
    as_json: bool,
    out: Path | None,
    asset: UUID | None,
) -> None:
    """Ask whose copies the pictures in PATHS are.

    Exits 0 if all are attributed, 1 if any is not, 3 if one was refused, 4 if anything failed.
    """
    sources, fields = batch.find(paths, out), {"asset": str(asset)} if asset else {}

    def work(source: batch.Source, data: bytes) -> Json:
        name = text.one_line(source.path.name)
        job, files = client.run("lookups/", name, data, fields), []
        if out:
            signed = client.call("GET", f"lookups/{job['id']}/report/").content
            target = out / source.folder / text.file_name(name, "report", "json")
            files.append(str(batch.save(target, signed)))
        return {"lookup": job["id"], **job["result"], "files": files}

    with batch.connect(server, user) as client:
        run = batch.Batch(client, out, {"lookup": True, **fields}, again)
        results = run.run(sources, work, describe, jobs, as_json)
    if any(result["verdict"] != "attributed" for result in results):
        sys.exit(EXIT_NOT_ATTRIBUTED)


def describe(answer: Json) -> str:
    found = [match["summary"] for match in answer["matches"] + answer["public_matches"]]
    warnings = [f"Warning: {warning['detail']}" for warning in answer["warnings"]]
    return " ".join((found or [answer["summary"]]) + warnings)
