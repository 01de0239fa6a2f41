"""A worker's ways to use a file without parsing it. Each file gets a child of its own.

A file may have taken its child over, so what comes back is checked, and is never decoded here.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from django.conf import settings

from registry.confinement.outside import Confined
from registry.credentials import timestamps
from registry.credentials.certificates import Identity
from registry.credentials.manifests import Credentials, Declarations, Trust
from registry.credentials.signing import Signed, Signer
from registry.errors import DecoderCrashed
from watermark_engine.imaging import decoding, formats
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import RGB
from watermark_engine.imaging.renderer import VIEW_PIXELS, Rendition
from workers import untrusted
from workers.nursery import nursery

# How the bytes that a manifest's signature covers begin (RFC 9052). A report's begin otherwise.
_COSE_SIGNATURE = b"\x84\x6aSignature1"


def require(is_plausible: object) -> None:
    if not is_plausible:
        raise DecoderCrashed


def _view(pixels: np.ndarray, max_pixels: int) -> np.ndarray:
    require(pixels.shape[2:] == (RGB,) and 0 < pixels.size <= RGB * max_pixels)
    return pixels


def _clearness(clearness: np.ndarray | None, view: np.ndarray) -> np.ndarray | None:
    require(clearness is None or clearness.shape == view.shape[:2])
    return clearness


class Upload(Confined[Picture]):
    """A picture to be marked."""

    def __init__(self, data: bytes) -> None:
        super().__init__(nursery, decoding.decode, data)
        self._views: dict[int, np.ndarray] = {}
        with self.closed_on_error():
            self.format, self.width, self.height = self.call(untrusted.header)
            require(self.format == formats.sniff(data))
            formats.check_size(self.format, self.width, self.height, formats.MIN_SIDE)

    def view(self, max_pixels: int) -> np.ndarray:
        if max_pixels not in self._views:
            self._views[max_pixels] = _view(self.call(Picture.view, max_pixels), max_pixels)
        return self._views[max_pixels].copy()

    def true_view(self, max_pixels: int) -> np.ndarray:
        return _view(self.call(Picture.true_view, max_pixels), max_pixels)

    def clearness(self, max_pixels: int) -> np.ndarray | None:
        return _clearness(self.call(Picture.clearness, max_pixels), self.view(max_pixels))

    def render(self, field: torch.Tensor, delivery: Delivery) -> Rendition:
        rendition = self.call(untrusted.render, field.cpu().numpy(), delivery)
        require(rendition.format in formats.OUTPUT_FORMATS and 0 < rendition.psnr < 100)
        _view(rendition.view, VIEW_PIXELS)
        return rendition


class SuspectFile(Confined[untrusted.SuspectFile]):
    def __init__(self, data: bytes, max_pixels: int, trust: Trust) -> None:
        super().__init__(nursery, untrusted.SuspectFile, data, max_pixels)
        self._max_pixels = max_pixels
        with self.closed_on_error():
            # First, so that a file which takes over a picture's decoder cannot forge them.
            self.credentials = self.call(untrusted.SuspectFile.credentials, trust)
            self.view = _view(self.call(untrusted.SuspectFile.view), max_pixels)

    def true_view(self) -> np.ndarray:
        shown = self.call(untrusted.SuspectFile.true_view)
        return self.view if shown is None else _view(shown, self._max_pixels)


def decode_original(data: bytes, max_pixels: int) -> tuple[np.ndarray, np.ndarray | None]:
    with Confined(nursery, bytes, data) as file:
        view, clearness = file.call(decoding.decode_original, max_pixels)
    return _view(view, max_pixels), _clearness(clearness, view)


@contextmanager
def signing(
    identity: Identity, trust: Trust, upload: bytes, declarations: Declarations, keep_gps: bool
) -> Iterator["Signing"]:
    with (
        timestamps.relayed(settings.TIMESTAMP_URL) as relay,
        Signing(identity, trust, upload, declarations, relay, keep_gps) as signer,
    ):
        yield signer


class Signing(Confined[Signer]):
    """The manifests of one upload's copies. No picture is decoded in this child."""

    def __init__(
        self,
        identity: Identity,
        trust: Trust,
        upload: bytes,
        declarations: Declarations,
        relay: timestamps.Relay | None,
        keep_gps: bool,
    ) -> None:
        self._identity = identity
        key, url = untrusted.AskingKey(identity.chain), relay and relay.url
        arguments = key, trust, upload, declarations, url, keep_gps
        super().__init__(nursery, Signer, *arguments, port=relay.server_port if relay else 0)
        with self.closed_on_error():
            self.parent: Credentials = self.call(untrusted.parent_of)

    def sign(self, data: bytes, media_type: str, binding: str) -> Signed:
        return self.call_answering(self._sign_claim, Signer.sign, data, media_type, binding)

    def _sign_claim(self, claim: bytes) -> bytes:
        require(claim.startswith(_COSE_SIGNATURE))
        return self._identity.sign(claim)
