"""Reading and rewriting a JPEG's quantised DCT coefficients, with no loss.

jpeglib's own classes copy the picture to a file in the temporary folder and decode it three times
over, so its C functions are called directly, on files that exist only in memory.
"""

import ctypes
import math
import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import starmap
from typing import IO

import jpeglib
import numpy as np
from jpeglib._bind import CJpegLib

from watermark_engine.imaging.containers import jpeg

_LIBJPEG = "turbo210"
# libjpeg's colour space numbers, by the count of components and whether the first is luma.
_COLOUR_SPACES = {(1, True): 1, (3, False): 2, (3, True): 3, (4, False): 4, (4, True): 5}
# An extended sequential frame, and Huffman tables in which two zero bits are an empty block.
_FRAME = 0xC1
_ONE_BIT_CODES = b"".join(bytes((kind, 1)) + bytes(16) for kind in (0x00, 0x10))


@contextmanager
def _nameless_file(data: bytes = b"") -> Iterator[tuple[IO[bytes], str]]:
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create(""), "w+b") if in_memory else tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file, f"/dev/fd/{file.fileno()}"


def _pointers(planes: list[np.ndarray]) -> list[ctypes.c_void_p | None]:
    """A pointer for each of four components. libjpeg skips a component whose pointer is None."""
    return [*(plane.ctypes.data_as(ctypes.c_void_p) for plane in planes), None, None, None][:4]


def plane_size(source: jpeg.Jpeg, index: int) -> tuple[int, int]:
    """A component's height and width in samples."""
    part = source.components[index]
    return (
        math.ceil(source.height * part.down / max(other.down for other in source.components)),
        math.ceil(source.width * part.across / max(other.across for other in source.components)),
    )


def read(source: jpeg.Jpeg) -> tuple[list[np.ndarray], np.ndarray]:
    """Up to three components as (rows, columns, 8, 8), and the four quantisation tables."""
    sizes = (plane_size(source, index) for index in range(min(3, len(source.components))))
    planes = [np.empty((math.ceil(h / 8), math.ceil(w / 8), 8, 8), np.int16) for h, w in sizes]
    tables = np.zeros((4, 8, 8), np.uint16)
    with jpeglib.version(_LIBJPEG), _nameless_file(source.bare()) as (_, path):
        slots = (ctypes.c_short * 4)()
        CJpegLib.read_jpeg_dct(path, *_pointers(planes), _pointers([tables])[0], slots)
    return planes, tables


def _blank(source: jpeg.Jpeg) -> bytes:
    """A grey file with the source's frame and tables, which costs next to nothing to decode."""
    parts = source.components
    frame = struct.pack(">BHHB", 8, source.height, source.width, len(parts))
    frame += b"".join(bytes((p.identifier, p.across << 4 | p.down, p.table)) for p in parts)
    scan = bytes([len(parts), *(byte for p in parts for byte in (p.identifier, 0)), 0, 63, 0])
    segments = [(jpeg.QUANTISATION_TABLES, b) for b in source.bodies(jpeg.QUANTISATION_TABLES)]
    segments += [(_FRAME, frame), (jpeg.HUFFMAN_TABLES, _ONE_BIT_CODES), (jpeg.SCAN, scan)]
    shapes = [(part.down, part.across) for part in parts] if len(parts) > 1 else [(1, 1)]
    # Blocks are coded in groups (MCUs), and each empty block takes two bits.
    groups = np.ceil(np.divide((source.height, source.width), 8 * np.max(shapes, 0))).prod()
    length = math.ceil(2 * groups * np.prod(shapes, 1).sum() / 8)
    header = b"".join(starmap(jpeg.segment, segments))
    return b"".join((jpeg.START, source.colour_segments(), header, bytes(length), jpeg.END))


def write(source: jpeg.Jpeg, planes: list[np.ndarray], optimise: bool) -> jpeg.Jpeg:
    """The source with its first components replaced, as one baseline scan."""
    count = len(source.components)
    # jpeglib decodes this file again, and keeps whatever `planes` does not replace.
    template = _blank(source) if len(planes) == count else source.bare()
    with (
        jpeglib.version(_LIBJPEG),
        _nameless_file(template) as (_, source_path),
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
