"""Mark PICTURES through the HTTP API, trace edits of the copies, and print Markdown tables.

It exits with 1 if any lookup names a wrong key. Each miss is named on standard error.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import IO, cast
from uuid import uuid4

import click
import cv2
import numpy as np
from PIL import UnidentifiedImageError

from benchmarks.common import lpips_from, print_row
from benchmarks.speed.timing import table
from benchmarks.tracing.edits import QUICK, Groups, load_slow
from benchmarks.tracing.runs import RUNS, Tally, trace
from registry.cli.client import ApiError, Client
from watermark_engine.diffusion.networks import Lpips
from watermark_engine.evaluation.settings import NotRun

NULLGUARD = str(Path(sys.executable).with_name("nullguard"))


@click.command(help=__doc__)
@click.argument("pictures", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--run",
    "chosen",
    multiple=True,
    type=(click.Choice(list(RUNS)), click.IntRange(1)),
    default=[("standard", 1)],
    metavar="NAME N",
    help=f"Make this run on every Nth picture. Repeat it for more: {', '.join(RUNS)}.",
)
@click.option(
    "--lpips",
    type=click.IntRange(1),
    metavar="N",
    help="Take real LPIPS-VGG of every Nth copy in each run, which is slow.",
)
@click.option("--server", metavar="URL", help="Use this registry, as NULLGUARD_TOKEN's admin.")
def main(
    pictures: Path, chosen: tuple[tuple[str, int], ...], lpips: int | None, server: str | None
) -> None:
    token = os.environ.get("NULLGUARD_TOKEN", "")
    if server and not token:
        raise click.UsageError("With --server, give an admin's token in NULLGUARD_TOKEN.")
    try:
        uploads = {name: RUNS[name].uploads(pictures, every) for name, every in chosen}
        for name in (name for name, files in uploads.items() if len(files) < 2):
            size = "{} × {}".format(*RUNS[name].size)
            raise click.UsageError(f"The run {name} needs two pictures of at least {size}.")
        edits = {name: load_slow() if name == "slow" else QUICK for name in uploads}
        with nullcontext(Client(server, token)) if server else _temporary() as client:
            keys, tallies = [_new_users_key(client) for _ in range(2)], {}
            for name, files in uploads.items():
                click.echo(f"{name}: {len(files)} pictures", err=True)
                tallies[name] = trace(client, keys, RUNS[name], files, edits[name])
    except NotRun as reason:
        raise click.ClickException(f"The run slow {reason}.") from None
    except (ApiError, UnidentifiedImageError, IsADirectoryError) as error:
        raise click.ClickException(str(error)) from None
    _print_tracing(tallies, {group: own for run in edits.values() for group, own in run.items()})
    _print_visibility(tallies, lpips)
    if any(tally.wrong for tally in tallies.values()):
        raise click.ClickException("A lookup named a wrong key.")


@contextmanager
def _temporary() -> Iterator[Client]:
    """`nullguard up` on an empty data folder, and never on the operator's own."""
    with tempfile.TemporaryDirectory(prefix="nullguard-tracing-") as data:
        env = {name: text for name, text in os.environ.items() if not name.startswith("NULLGUARD_")}
        env |= {"NULLGUARD_DATA_DIR": data, "NULLGUARD_LOG_LEVEL": "WARNING"}
        token = subprocess.check_output([NULLGUARD, "admin-token", "bench"], env=env, text=True)
        command = [NULLGUARD, "up", "--port=0"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                (url,) = re.findall(r"http://\S+", cast(IO[str], server.stdout).readline())
                yield Client(url, token.strip())
            finally:
                server.terminate()


def _new_users_key(client: Client) -> str:
    user = client.call("POST", "users/", json={"username": f"tracing-{uuid4().hex[:8]}"}).json()
    return client.call("POST", "keys/", json={"user": user["id"]}).json()["id"]


def _share(tally: Tally, edits: list[str]) -> str:
    if edits[0] not in tally.traced:
        return ""
    traced, tried = sum(tally.traced[edit] for edit in edits), len(edits) * tally.pictures
    # It is rounded down, so that 100% means no miss.
    return f"{1000 * traced // tried / 10:g}%"


def _print_tracing(tallies: dict[str, Tally], groups: Groups) -> None:
    table("Traced", ("Run", "Pictures", *groups, "Wrong keys"))
    for name, tally in tallies.items():
        shares = (_share(tally, list(edits)) for edits in groups.values())
        print_row(f"`{name}`", str(tally.pictures), shares, f"{tally.wrong} in {tally.lookups:,}")
    table("Edits with a miss", ("Traced after", *(f"`{name}`" for name in tallies)))
    for edit in (edit for edits in groups.values() for edit in edits):
        cells = [_share(tally, [edit]) for tally in tallies.values()]
        if set(cells) - {"100%", ""}:
            print_row(edit[0].upper() + edit[1:], cells)


def _print_visibility(tallies: dict[str, Tally], lpips_every: int | None) -> None:
    table("The delivered files", ("Run", "PSNR: mean, least", "LPIPS-VGG: mean, most (pictures)"))
    network = cache(Lpips)
    for name, tally in tallies.items():
        psnr, lpips = [cv2.PSNR(*pair) for pair in tally.pairs], ""
        if lpips_every:
            pairs = tally.pairs[::lpips_every]
            each = [lpips_from(network(), upload)(copy) for upload, copy in pairs]
            lpips = f"{np.mean(each):.4f}, {max(each):.4f} ({len(each)})"
        print_row(f"`{name}`", f"{np.mean(psnr):.1f}, {min(psnr):.1f}", lpips)


if __name__ == "__main__":
    main()
