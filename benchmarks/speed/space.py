"""Memory and space, and how soon the command answers."""

import io
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import print_row
from benchmarks.speed.desk import NULLGUARD, Desk, serving, worker_pid
from benchmarks.speed.inputs import Inputs, encoded
from benchmarks.speed.timing import shown, table, typical
from registry.cli.client import Client
from registry.models import Asset

HUGE = (11_500, 8_690)
HUGE_KINDS: dict[str, tuple[str, dict[str, int]]] = {
    "JPEG": ("RGB", {"quality": 92}),
    "full-chroma JPEG": ("RGB", {"quality": 95, "subsampling": 0}),
    "CMYK JPEG": ("CMYK", {"quality": 90}),
    "PNG": ("RGB", {"compress_level": 1}),
    "WEBP": ("RGB", {"method": 0}),
    "TIFF": ("RGB", {}),
}


def _peak_of_worker() -> int:
    """In bytes. Only Linux keeps it for another process."""
    status = Path(f"/proc/{worker_pid()}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def measure(inputs: Inputs) -> None:
    table("Memory and space", ("What", "Measured"))
    desk = Desk()
    huge = Image.fromarray(inputs.large[0]).resize(HUGE)
    for name, (mode, options) in HUGE_KINDS.items():
        huge.convert(mode).save(file := io.BytesIO(), name.split()[-1], **options)
        upload = file.getvalue()
        with serving() as url:
            client = Client(url, desk.token)
            client.run("marks/", "huge", upload, {})
            peak = f"{_peak_of_worker() / 1e9:.2f} GB"
            print_row(f"A worker's peak, marking and signing a 100 MP {name}", peak)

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
