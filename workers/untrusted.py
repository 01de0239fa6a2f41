"""All that is done with an upload's or a suspect's bytes. It runs in confined children.

This module is loaded by the nursery, so it imports no Django and nothing that holds a key.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from PIL import Image

from registry.confinement.inside import ask
from registry.credentials.certificates import create_identity
from registry.credentials.manifests import Credentials, Declarations, Trust
from registry.credentials.reading import read_credentials
from registry.credentials.signing import Signer
from watermark_engine.imaging.colour import in_true_colours
from watermark_engine.imaging.decoding import decode, decode_suspect, decode_suspect_for_page
from watermark_engine.imaging.difference import amplified_difference
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import RGB, fit
from watermark_engine.imaging.renderer import Rendition
from watermark_engine.reading.overlay import overlay
from workers import previews

# Otherwise each child would load Pillow's plugins again.
Image.preinit()

# Trades the detail that an overlay shows of a very large picture against memory.
OVERLAY_PIXELS = 36_000_000
# Trades an idle child's memory against a small job's time.
WARM_BYTES = 24_000_000
Row = tuple[float, float, float]


def warm_up() -> Iterator[object]:
    """A small lookup and a small mark, of a picture and with a key that are made for it."""
    # Freed at once, which leaves the allocator holding pages that are ready to use.
    yield np.ones(WARM_BYTES, np.uint8).size
    key, file = create_identity(), previews.jpeg(np.full((96, 96, RGB), 128, np.uint8), 80**2)
    trust = Trust((key.chain,))
    yield read_credentials(file, trust), decode_suspect(file, 64**2)
    picture = decode(file)
    yield picture.true_view(64**2)
    yield (copy := picture.render(torch.zeros(64, 64), Delivery()))
    yield Signer(key, trust, file, Declarations()).sign(copy.data, copy.media_type, "")


def header(picture: Picture) -> tuple[str, int, int]:
    return picture.format, picture.width, picture.height


def render(picture: Picture, field: np.ndarray, delivery: Delivery) -> Rendition:
    return picture.render(torch.from_numpy(field), delivery)


@dataclass(frozen=True)
class AskingKey:
    """A signing key that stays with the worker."""

    chain: str

    def sign(self, data: bytes) -> bytes:
        return ask(data)


def parent_of(signer: Signer) -> Credentials:
    return signer.parent


@dataclass
class SuspectFile:
    data: bytes
    max_pixels: int

    def credentials(self, trust: Trust) -> Credentials:
        return read_credentials(self.data, trust)

    def view(self) -> np.ndarray:
        return self._decoded[0]

    def true_view(self) -> np.ndarray | None:
        """None where that is the view itself, which need not be sent twice."""
        view, recoloured = self._decoded
        return None if (shown := recoloured()) is view else shown

    @cached_property
    def _decoded(self) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        return decode_suspect_for_page(self.data, self.max_pixels)


class Sheets:
    """Named pictures for a page, drawn one at a time."""

    def __init__(self, pictures: Mapping[str, Callable[[], np.ndarray]]) -> None:
        self._pictures = pictures

    def turn_to(self, name: str) -> tuple[int, int]:
        """Returns its width and height."""
        self._pixels = self._pictures[name]()
        return self._pixels.shape[1], self._pixels.shape[0]

    def whole(self) -> bytes:
        return previews.png(self._pixels, previews.COMPARISON_PIXELS)

    def tile(self, left: int, top: int, side: int) -> bytes:
        return previews.png(self._pixels[top : top + side, left : left + side], side**2)


def comparison(original: bytes, copy: bytes, gain: int) -> Sheets:
    before, after = decode(original), decode(copy)
    return Sheets(
        {
            "before": lambda: in_true_colours(before.upright(), before.contents.metadata),
            "after": lambda: in_true_colours(after.upright(), after.contents.metadata),
            "difference": lambda: amplified_difference(before, after, gain),
        }
    )


class OverlaySheets(Sheets):
    def __init__(
        self,
        registered: bytes,
        enlarge_to: tuple[int, int] | None,
        suspect: bytes,
        corners: Sequence[Sequence[float]],
        differences: Collection[str],
    ) -> None:
        """`enlarge_to` is the upload's size, if `registered` is only its reference."""
        if enlarge_to:
            # A reference has no colour profile, so the suspect's is not applied either.
            under, over = (decode_suspect(file, OVERLAY_PIXELS) for file in (registered, suspect))
            # At the reference's own size, the suspect would lose the detail that it is shown for.
            size = fit(*enlarge_to, OVERLAY_PIXELS)
            under = cv2.resize(under, size, interpolation=cv2.INTER_CUBIC)
        else:
            files = registered, suspect
            under, over = (decode_suspect_for_page(file, OVERLAY_PIXELS)[1]() for file in files)
        self._aligned = aligned = overlay(under, over, corners, differences)
        super().__init__({"before": lambda: aligned.registered, "after": lambda: aligned.suspect})

    def homography(self) -> tuple[Row, Row, Row]:
        return self._aligned.homography.tolist()
