"""Fields and files for the imaging tests."""

import io

import cv2
import numpy as np
import pyvips
import torch
from PIL import Image

from tests.pictures import photo
from watermark_engine.imaging.decoding import decode, decode_suspect
from watermark_engine.imaging.formats import Delivery

SIZE = (400, 300)
PHOTO = photo(1, *SIZE)
# Opaque at the right, clear at the left, and every level between.
ALPHA = np.tile(np.clip(np.arange(SIZE[0]) * 4 - 200, 0, 255).astype(np.uint8), (SIZE[1], 1))


def make_field(rms=0.8, seed=0):
    """Like a mark: equal energy in each octave from 10 to 100 cycles per picture."""
    cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(512, 1 / 512)] * 2))
    noise = np.fft.fft2(np.random.default_rng(seed).standard_normal((512, 512)))
    field = np.fft.ifft2(noise * ((cycles > 10) & (cycles < 100)) / np.maximum(cycles, 1)).real
    return torch.from_numpy((field * rms / field.std()).astype(np.float32))


FIELD = make_field()


def saved(pixels, name, mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    buffer = io.BytesIO()
    (image.convert(mode) if mode else image).save(buffer, name, **options)
    return buffer.getvalue()


def saved_deep(pixels, suffix, **options):
    """At 16 bits, with detail in the low byte."""
    deep = pixels.astype(np.uint16) * 256 + np.flipud(pixels)
    kind = "rgb16" if np.atleast_3d(pixels).shape[2] > 2 else "grey16"
    return pyvips.Image.new_from_array(deep, interpretation=kind).write_to_buffer(suffix, **options)


def opened(data):
    return Image.open(io.BytesIO(data))


def stored(data):
    """The samples at their full depth."""
    return pyvips.Image.new_from_buffer(data, "").numpy()


def marked(data, field=FIELD, **delivery):
    return decode(data).render(field, Delivery(**delivery))


def luma_change(before, after):
    first, second = (decode_suspect(data, 1 << 20).astype(np.float32) for data in (before, after))
    return (second - first) @ np.float32([0.299, 0.587, 0.114])


def likeness(before, after, field=FIELD):
    """The correlation of the change between two files with the field. Chance gives under 0.03."""
    change = cv2.resize(luma_change(before, after), (512, 512), interpolation=cv2.INTER_AREA)
    return np.corrcoef(change.ravel(), field.numpy().ravel())[0, 1]
