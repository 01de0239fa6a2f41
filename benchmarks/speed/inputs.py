"""The pictures that are timed, at two sizes."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SMALL, LARGE = (512, 512), (4000, 3000)
LARGE_COUNT = 7
QUALITY = 92


def saved(image: Image.Image, format: str | None, quality: int = QUALITY) -> bytes:
    image.save(file := io.BytesIO(), format, **({} if format == "TIFF" else {"quality": quality}))
    return file.getvalue()


def encoded(pixels: np.ndarray, format: str = "JPEG", quality: int = QUALITY) -> bytes:
    return saved(Image.fromarray(pixels), format, quality)


def decoded(data: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def _fitted(path: Path, size: tuple[int, int]) -> np.ndarray:
    return np.array(ImageOps.fit(Image.open(path).convert("RGB"), size))


@dataclass
class Inputs:
    pictures: Path
    others: Path
    scale: float
    cache: Path

    @cached_property
    def small(self) -> list[np.ndarray]:
        return [_fitted(path, SMALL) for path in sorted(self.pictures.iterdir())]

    @cached_property
    def large(self) -> list[np.ndarray]:
        """The pictures with most pixels, at 12 megapixels."""
        paths = sorted(self.pictures.iterdir(), key=lambda path: -np.prod(Image.open(path).size))
        return [_fitted(path, LARGE) for path in paths[:LARGE_COUNT]]

    @cached_property
    def unknown(self) -> list[np.ndarray]:
        paths = sorted(self.others.iterdir())
        return [_fitted(path, SMALL) for path in paths[:: max(1, len(paths) // len(self.small))]]
