"""A form of the mark that lossless compression can still pack.

Graphics compress because their pixels repeat. A smooth field rounds differently in every pixel
and channel, which can make such a file ten times larger. Here it is laid in flat tiles of whole
levels instead, the same in every channel.
"""

import cv2
import numpy as np
import torch

from watermark_engine.imaging.jpeg_steps import whole_steps
from watermark_engine.imaging.raster import CMYK, RGB, Raster

# A tile's side, in points of the field. Larger makes a smaller file, but loses the finest band.
TILE = 2


def stamp_tiles(raster: Raster, field: torch.Tensor) -> Raster:
    width, height = raster.size
    grid = (min(field.shape[1] // TILE, width), min(field.shape[0] // TILE, height))
    means = cv2.resize(field.cpu().numpy(), grid, interpolation=cv2.INTER_AREA)
    levels = whole_steps(means[..., None, None], np.ones((1, 1), np.float32))[..., 0, 0]
    lit = raster.samples[..., : min(raster.colours, RGB)]
    unit = (-1 if raster.colours == CMYK else 1) * (raster.peak // 255)
    marked = np.empty_like(lit)
    columns = ((np.arange(width) + 0.5) * grid[0] / width).astype(int)
    edges = np.rint(np.linspace(0, height, grid[1] + 1)).astype(int)
    for row, top, bottom in zip(levels, edges[:-1], edges[1:], strict=True):
        change = row[columns, None].astype(np.int32) * unit
        marked[top:bottom] = np.clip(lit[top:bottom] + change, 0, raster.peak)
    return raster.recoloured(marked)
