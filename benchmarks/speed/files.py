"""Whole jobs, from upload to signed and stored file, beside what Pillow takes for the file."""

import io
from functools import partial
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.speed.desk import Desk
from benchmarks.speed.inputs import Inputs, encoded, saved
from benchmarks.speed.timing import print_ratio, table, typical
from registry.models import Job
from registry.services.custody import blobs

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF")
FURTHER = 4
# In levels. It gives pictures that were cleaned up or enlarged the file size of a camera's own.
GRAIN = 3
# Of each format but JPEG. Some take many seconds each.
SMALL_RUNS, LARGE_RUNS = 9, 3


def _decode(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


def _recode(data: bytes) -> None:
    image = _decode(data)
    saved(image, image.format)


def _measure(desk: Desk, name: str, uploads: list[bytes], further: bool) -> None:
    name += f" of {median(map(len, uploads)) / 1e6:.2g} MB"
    floor, jobs = typical(_recode, uploads), list[Job]()
    one = typical(lambda data: jobs.append(desk.mark(data)), uploads)
    print_ratio(f"Mark and sign {name}", one, floor)
    copies = [blobs.read(job.copies.get().file) for job in jobs]
    print_ratio(f"Look up {name}", typical(desk.look_up, copies), typical(_decode, copies))
    desk.clear()
    if further:
        recipients = [str(number) for number in range(1 + FURTHER)]
        many = typical(partial(desk.mark, recipients=recipients), uploads)
        print_ratio(f"Each further copy of {name}", (many - one) / FURTHER, floor)
        desk.clear()


def measure(inputs: Inputs) -> None:
    table("Jobs, beside decoding (and, for marks, re-encoding)", ("Work", "Time", "Floor", "Ratio"))
    desk, rng = Desk(), np.random.default_rng(0)
    grainy = (pixels + rng.normal(0, GRAIN, pixels.shape[:2])[..., None] for pixels in inputs.large)
    uploads = [encoded(pixels.round().clip(0, 255).astype(np.uint8)) for pixels in grainy]
    _measure(desk, "a grainy 12 MP JPEG", uploads, further=True)
    sizes = (("12 MP", inputs.large, LARGE_RUNS), ("512²", inputs.small, SMALL_RUNS))
    for format in FORMATS:
        for size, pictures, runs in sizes:
            chosen = pictures if format == "JPEG" else pictures[:runs]
            uploads = [encoded(pixels, format) for pixels in chosen]
            _measure(desk, f"a {size} {format}", uploads, further=format == "JPEG")
