"""Reading and rewriting a JPEG's quantised DCT coefficients, with no loss.

jpeglib's own classes copy the picture to a file in the temporary folder and decode it three times
over, so its C functions are called directly, on files that exist only in memory.
"""

import ctypes
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import jpeglib
import numpy as np
from jpeglib._bind import CJpegLib

from watermark_engine.imaging.containers import jpeg

_LIBJPEG = "turbo210"
# libjpeg's colour space numbers, by the count of components and whether the first is luma.
_COLOUR_SPACES = {(1, True): 1, (3, False): 2, (3, True): 3, (4, False): 4, (4, True): 5}


@contextmanager
def _nameless_file(data: bytes = b"") -> Iterator[tuple[IO[bytes], str]]:
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create(""), "w+b") if in_memory else tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file, f"/dev/fd/{file.fileno()}"


def _pointers(planes: list[np.ndarray]) -> list[ctypes.c_void_p | None]:
    """One for each of four components. libjpeg leaves alone those that have none."""
    return [*(plane.ctypes.data_as(ctypes.c_void_p) for plane in planes), None, None, None][:4]


def plane_size(source: jpeg.Jpeg, index: int) -> tuple[int, int]:
    """A component's height and width in samples."""
    part = source.components[index]
    return (
        math.ceil(source.height * part.down / max(other.down for other in source.components)),
        math.ceil(source.width * part.across / max(other.across for other in source.components)),
    )


def read(source: jpeg.Jpeg, count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The first `count` components as (rows, columns, 8, 8), and the four quantisation tables."""
    sizes = (plane_size(source, index) for index in range(count))
    planes = [np.empty((math.ceil(h / 8), math.ceil(w / 8), 8, 8), np.int16) for h, w in sizes]
    tables = np.zeros((4, 8, 8), np.uint16)
    with jpeglib.version(_LIBJPEG), _nameless_file(source.bare()) as (_, path):
        slots = (ctypes.c_short * 4)()
        CJpegLib.read_jpeg_dct(path, *_pointers(planes), _pointers([tables])[0], slots)
    return planes, tables


def write(source: jpeg.Jpeg, planes: list[np.ndarray], optimise: bool) -> jpeg.Jpeg:
    """The source with its first components replaced, as one baseline scan."""
    count = len(source.components)
    with (
        jpeglib.version(_LIBJPEG),
        _nameless_file(source.bare()) as (_, source_path),
        _nameless_file() as (output, output_path),
    ):
        CJpegLib.write_jpeg_dct(
            source_path,
            output_path,
            *_pointers(planes),
            image_dims=(ctypes.c_int * 2)(source.height, source.width),
            block_dims=None,
            in_color_space=_COLOUR_SPACES[count, source.has_luma],
            in_components=count,
            samp_factor=None,
            qt=None,
            quality=-1,
            quant_tbl_no=None,
            num_markers=0,
            marker_types=None,
            marker_lengths=None,
            markers=None,
            flags=["+OPTIMIZE_CODING"] if optimise else [],
        )
        output.seek(0)
        return jpeg.parse(output.read())
