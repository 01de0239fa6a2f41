"""One run: mark each picture for two users, edit one user's copy, and look up the edits."""

import zlib
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageOps

from benchmarks.speed.inputs import SMALL, decoded, encoded
from benchmarks.tracing.edits import Groups, decoys
from registry.cli.client import ApiError, Client, Json


@dataclass(frozen=True)
class Run:
    # What is asked of `POST marks/`.
    options: Json = field(default_factory=dict)
    size: tuple[int, int] = SMALL
    format: str = "PNG"

    def uploads(self, folder: Path, every: int) -> dict[str, bytes]:
        """By name, cut to size. A picture that would have to be enlarged is left out."""
        paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        fitting = [path for path in paths if np.all(np.array(Image.open(path).size) >= self.size)]
        return {path.name: self._upload(path) for path in fitting[::every]}

    def _upload(self, path: Path) -> bytes:
        fitted = ImageOps.fit(Image.open(path).convert("RGB"), self.size)
        return encoded(np.array(fitted), self.format)


RUNS = {
    **{preset: Run({"preset": preset}) for preset in ("subtle", "standard", "robust")},
    "large": Run(size=(2048, 1536), format="JPEG"),
    "no-reference": Run({"keep_reference": "false"}),
    "slow": Run(),
}


@dataclass
class Tally:
    pictures: int
    # The pixels of each upload, and of the delivered file that was edited.
    pairs: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    # For each edit that was tried, how many pictures were traced after it.
    traced: Counter[str] = field(default_factory=Counter)
    lookups: int = 0
    # Lookups that named a copy which the suspect was not made from.
    wrong: int = 0


def trace(
    client: Client, keys: list[str], run: Run, uploads: dict[str, bytes], groups: Groups
) -> Tally:
    """Every picture is registered before the first lookup, and deleted after the last."""
    tally, names = Tally(len(uploads)), list(uploads)
    edits = {label: edit for group in groups.values() for label, edit in group.items()}
    with ExitStack() as cleanup:
        copies = [
            [
                _mark(client, name, uploads[name], run.options | {"key": key}, cleanup)
                for key in keys
            ]
            for name in names
        ]
        for number, name in enumerate(names):
            # The users take turns, so that neither the first copy nor the last is always right.
            if (copy := copies[number][number % len(keys)]) is None:
                continue
            original, marked = decoded(uploads[name]), decoded(client.download(copy))
            tally.pairs.append((original, marked))
            for label, edit in edits.items():
                suspect = edit(marked, zlib.crc32(f"{name} {label}".encode()))
                right = _look_up(client, tally, f"{name}, {label}", suspect, {copy["id"]})
                tally.traced[label] += right
            other = decoded(uploads[names[number - 1]])
            for label, decoy in decoys(original, marked, other).items():
                _look_up(client, tally, f"{name}, {label}", decoy, set())
    return tally


def _mark(
    client: Client, name: str, upload: bytes, fields: Json, cleanup: ExitStack
) -> Json | None:
    """The copy, or None if the picture is refused, which counts as a miss after every edit."""
    try:
        result = client.run("marks/", name, upload, fields)["result"]
    except ApiError as error:
        if error.status != "refused":
            raise
        click.echo(f"Refused: {name}. {error}", err=True)
        return None
    cleanup.callback(client.call, "DELETE", f"assets/{result['asset']}/")
    return result["copies"][0]


def _look_up(client: Client, tally: Tally, what: str, suspect: np.ndarray, right: set[str]) -> bool:
    """Whether the answer names just the right copies. Any other answer is reported."""
    # A TIFF is lossless and quick to write, and has none of the copy's metadata.
    answer = client.run("lookups/", "suspect", encoded(suspect, "TIFF"), {})["result"]
    named = {match["copy"] for match in answer["matches"]}
    tally.lookups += 1
    tally.wrong += bool(named - right)
    if named != right:
        click.echo(f"{'WRONG KEY' if named - right else 'Missed'}: {what}", err=True)
    return named == right
