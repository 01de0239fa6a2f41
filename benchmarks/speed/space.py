"""Memory and space, and how soon the command answers."""

import subprocess
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import print_row
from benchmarks.speed.desk import NULLGUARD, Desk, serving, worker_pid
from benchmarks.speed.inputs import Inputs, encoded
from benchmarks.speed.timing import seconds, shown, table, typical
from registry.cli.client import Client
from registry.models import Asset

HUGE = (11_500, 8_690)


def _peak_of_worker() -> int:
    """In bytes. Only Linux keeps it for another process."""
    status = Path(f"/proc/{worker_pid()}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def measure(inputs: Inputs) -> None:
    table("Memory and space", ("What", "Measured"))
    desk = Desk()
    huge = cv2.resize(inputs.large[0], HUGE, interpolation=cv2.INTER_CUBIC)
    for format in ("JPEG", "PNG"):
        upload = encoded(huge, format)
        with serving() as url:
            client = Client(url, desk.token)
            took = seconds(partial(client.run, "marks/", "huge", upload, {}))
            peak = f"{_peak_of_worker() / 1e9:.2f} GB, in {shown(took)}"
            print_row(f"A worker's peak, marking and signing a 100 MP {format}", peak)

    noise = np.random.default_rng(0).integers(0, 256, inputs.small[0].shape, np.uint8)
    for pixels in (*inputs.small, noise):
        desk.mark(encoded(pixels, "PNG"))
    rows = Asset.objects.values_list("reference__size", "descriptors__size")
    sizes = np.sum(list(rows), 1) / 1000
    print_row(
        "A reference with its descriptors", f"{sizes.mean():.0f} KB; {sizes.max():.0f} at most"
    )

    command = [NULLGUARD, "--help"]
    time_s = typical(lambda _: subprocess.run(command, capture_output=True, check=True), range(9))
    print_row("`nullguard --help`", shown(time_s))
