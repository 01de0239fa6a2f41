"""What `mark` and `lookup` share: finding files, running them, and skipping what is done."""

import hashlib
import json
import os
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any, TypeVar, cast

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from registry.cli.client import ApiError, Client, Json, local_client
from registry.services.text import one_line
from watermark_engine.imaging.formats import FORMATS, MAX_BYTES, sniff

EXIT_REFUSED, EXIT_FAILED = 3, 4
LEDGER = ".nullguard-done.jsonl"
PICTURE_SUFFIXES = {f".{kind.extension}" for kind in FORMATS.values()} | {".jpeg", ".tiff", ".heif"}
# Threads take turns in the output folder.
SAVING = threading.Lock()

Command = TypeVar("Command", bound=Callable[..., Any])


class Failure(click.ClickException):
    exit_code = EXIT_FAILED


@dataclass(frozen=True)
class Source:
    path: Path
    # Where its outputs go, below the output folder.
    folder: Path


def shared_options(command: Command) -> Command:
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print the results as a JSON list."),
        click.option("--again", is_flag=True, help="Redo files that are already done."),
        click.option("--jobs", default=4, type=click.IntRange(1, 32), help="Files sent at once."),
        connection_options,
        click.argument("paths", nargs=-1, required=True, type=click.Path(True, path_type=Path)),
    ):
        command = option(command)
    return command


def connection_options(command: Command) -> Command:
    for option in (
        click.option("--user", help="With no server: act as this user of the local registry."),
        click.option(
            "--server",
            envvar="NULLGUARD_URL",
            show_envvar=True,
            help="A registry's address; its token comes from NULLGUARD_TOKEN."
            " By default, the local data folder is used.",
        ),
    ):
        command = option(command)
    return command


@contextmanager
def connect(server: str | None, user: str | None, needs_worker: bool = True) -> Iterator[Client]:
    if not server:
        with local_client(user, needs_worker) as client:
            yield client
        return
    token = os.environ.get("NULLGUARD_TOKEN", "").strip()
    if user or not token or not token.isascii():
        raise click.UsageError("With a server, NULLGUARD_TOKEN must be set, and says who you are.")
    yield Client(server, token)


def find(paths: Sequence[Path], out: Path | None) -> list[Source]:
    """Each named file, and the pictures in each folder but for hidden ones and earlier outputs."""
    found: dict[Path, Source] = {}
    for path in paths:
        if not path.is_dir():
            found.setdefault(path.resolve(), Source(path, Path()))
            continue
        if out and path.resolve() == out.resolve():
            raise click.UsageError("The output folder cannot be one of the folders to read.")
        for parent, folders, names in os.walk(path):
            here = Path(parent)
            folders[:] = sorted(
                name
                for name in folders
                if not name.startswith(".") and (here / name).resolve() != (out and out.resolve())
            )
            for file in (here / name for name in sorted(names) if not name.startswith(".")):
                if _looks_like_picture(file):
                    found.setdefault(file.resolve(), Source(file, here.relative_to(path)))
    if not found:
        raise click.UsageError("There are no pictures there.")
    return list(found.values())


def _looks_like_picture(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return True
    with suppress(OSError), path.open("rb") as file:
        return sniff(file.read(256)) is not None
    return False


def save(path: Path, data: bytes) -> Path:
    """Write a whole file or none. If another file has the name, this one is numbered."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with SAVING, tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        free = next(
            name for name in _numbered(path) if not name.exists() or name.read_bytes() == data
        )
        draft = Path(scratch, "draft")
        draft.write_bytes(data)
        return draft.replace(free)


def saved(path: Path, sha256: str) -> Path | None:
    """The file with this digest that `save` has put there, if any."""
    taken = takewhile(Path.exists, _numbered(path))
    return next((one for one in taken if digest(one.read_bytes()) == sha256), None)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _numbered(path: Path) -> Iterator[Path]:
    return chain([path], (path.with_stem(f"{path.stem} ({number})") for number in count(2)))


class Batch:
    """Runs `work` on each file and its bytes. Its result may set the `status` to "skipped"."""

    def __init__(self, client: Client, out: Path | None, request: Json, again: bool) -> None:
        try:
            caller = client.call("GET", "users/me/").json()["id"]
        except ApiError as error:
            raise Failure(str(error)) from None
        self.request = json.dumps([caller, request], sort_keys=True)
        self.client, self.out, self.again = client, out, again
        self.done: dict[str, Json] = {}
        if out and (out / LEDGER).exists():
            for line in (out / LEDGER).read_bytes().splitlines():
                # A run that was killed may have left half a line.
                with suppress(ValueError):
                    self.done |= json.loads(line)

    def run(
        self,
        sources: Sequence[Source],
        work: Callable[[Source, bytes], Json],
        describe: Callable[[Json], str],
        jobs: int,
        as_json: bool,
    ) -> list[Json]:
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        progress = Progress(
            *columns,
            console=console,
            transient=True,
            disable=not console.is_terminal,
            redirect_stdout=sys.stdout.isatty(),
        )
        # A name that the terminal cannot show must not end a run.
        cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
        results, pool = [], ThreadPoolExecutor(jobs)
        try:
            with progress:
                running = pool.map(lambda source: self._one(source, work), sources)
                for result in progress.track(running, len(sources), description="Pictures"):
                    results.append(result)
                    if not as_json:
                        said = result["error"]["detail"] if "error" in result else describe(result)
                        print(one_line(f"{result['path']}: {result['status']}. {said}"), flush=True)
        except KeyboardInterrupt:
            click.echo("Cancelling the jobs that have not ended...", err=True)
            self.client.interrupted = True
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        if as_json:
            click.echo(json.dumps(results, indent=2))
        tally = Counter(result["status"] for result in results)
        click.echo(", ".join(f"{number} {status}" for status, number in tally.items()), err=True)
        if tally["failed"] or tally["cancelled"]:
            sys.exit(EXIT_FAILED)
        if tally["refused"]:
            sys.exit(EXIT_REFUSED)
        return results

    def _one(self, source: Source, work: Callable[[Source, bytes], Json]) -> Json:
        try:
            if source.path.stat().st_size > MAX_BYTES:
                limit = f"The file is over the limit of {MAX_BYTES // 10**6} MB."
                raise ApiError("refused", "too_large", limit)
            data = source.path.read_bytes()
            named = json.dumps([self.request, str(source.folder / source.path.name)])
            task = digest(named.encode() + hashlib.sha256(data).digest())
            if (result := self._earlier(task)) is not None:
                return {"path": str(source.path), "status": "skipped", **result}
            result = work(source, data)
            status = result.pop("status", "done")
            self._note(task, result)
            return {"path": str(source.path), "status": status, **result}
        except ApiError as error:
            status, fault = error.status, {"code": error.code, "detail": str(error)}
        except OSError as error:
            status, fault = "failed", {"code": "file_error", "detail": str(error)}
        return {"path": str(source.path), "status": status, "error": fault}

    def _earlier(self, task: str) -> Json | None:
        if self.again or self.out is None or task not in self.done:
            return None
        files = [self.out / name for name in self.done[task]["files"]]
        if all(file.exists() for file in files):
            return self.done[task] | {"files": list(map(str, files))}
        return None

    def _note(self, task: str, result: Json) -> None:
        if self.out is not None:
            files = [str(Path(file).relative_to(self.out)) for file in result["files"]]
            with SAVING, (self.out / LEDGER).open("a") as ledger:
                ledger.write(f"\n{json.dumps({task: result | {'files': files}})}")
