"""From a picture and a field to the file that is delivered."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np
import torch

from watermark_engine.errors import Refusal
from watermark_engine.imaging import encoders, formats
from watermark_engine.imaging.containers import jpeg
from watermark_engine.imaging.conversion import convert
from watermark_engine.imaging.formats import Delivery
from watermark_engine.imaging.jpeg_steps import LEVEL, JpegSteps
from watermark_engine.imaging.loaders import load, refusing_damage
from watermark_engine.imaging.metadata import dropped, exif
from watermark_engine.imaging.picture import Picture
from watermark_engine.imaging.raster import Raster, psnr, to_stored, to_upright
from watermark_engine.imaging.tiles import stamp_tiles

# A file is of a similar size up to this many times the upload's, plus the slack. Past that, some
# of the mark or of the quality is traded for size.
GROWTH, SLACK_BYTES = 1.6, 30_000
# A lossy encoding is good enough when it is this close to the upload, and holds this share of
# the field.
FAITHFUL_PSNR = formats.LOWEST_PSNR + 0.5
FAITHFUL_SHARE = 0.7


@dataclass(frozen=True)
class Rendition:
    data: bytes = field(repr=False)
    # Of the delivered file against the upload, both as shown on white.
    psnr: float
    format: str
    dropped: tuple[str, ...]

    @property
    def media_type(self) -> str:
        return formats.FORMATS[self.format].media_type

    @property
    def extension(self) -> str:
        """Without the dot."""
        return formats.FORMATS[self.format].extension


@dataclass(frozen=True)
class _Trial:
    data: bytes
    psnr: float
    is_faithful: bool = True


def render(picture: Picture, field: torch.Tensor, delivery: Delivery) -> Rendition:
    """The picture's file with `field`, an upright change of luma in 8-bit levels, added."""
    if delivery not in picture.renderers:
        picture.renderers[delivery] = Renderer(picture, delivery)
    return picture.renderers[delivery].render(field)


class Renderer:
    """Holds what every copy of one picture shares, and the encoding that suited the last one."""

    def __init__(self, picture: Picture, delivery: Delivery) -> None:
        self.format = delivery.format or ("jpeg" if picture.format == "heic" else picture.format)
        formats.check_size(self.format, picture.width, picture.height, formats.MIN_SIDE)
        self.contents = picture.contents
        converts = self.format != picture.format
        # Viewers honour EXIF orientation less widely outside JPEG, and AVIF has its own kind.
        turns = converts or self.format == "avif"
        self.orientation = 1 if turns else picture.orientation
        self.metadata = picture.contents.metadata.cleaned(delivery.keep_gps, upright=turns)
        self.raster = picture.raster
        self.most_bytes = GROWTH * picture.length + SLACK_BYTES
        if converts:
            upright = replace(
                self.raster, samples=to_upright(self.raster.samples, picture.orientation)
            )
            self.raster = convert(upright, self.metadata, self.format)
            self.metadata.leave_own_format(keeps_iptc=self.format in ("jpeg", "png", "tiff"))
            self.most_bytes = float("inf")
        if self.format == "jpeg":
            fitting = exif.fitted(self.metadata.exif, jpeg.EXIF_ROOM)
            if fitting != self.metadata.exif:
                self.metadata.exif = fitting
                self.metadata.dropped.add(dropped.OVERSIZED_EXIF)
        self.shown = self.raster.shown()
        self.compression = "deflate" if converts else picture.contents.compression
        self._choice: int | None = None
        self._ways: list[Callable[[torch.Tensor], _Trial]]
        if picture.jpeg and not converts:
            with refusing_damage("jpeg"):
                steps = JpegSteps(picture.jpeg)
            self._ways = [partial(self._stepped, steps, least) for least in (1, LEVEL, 2 * LEVEL)]
            self._search = self._first_that_fits
        elif self._is_lossless(converts):
            self._ways = [partial(self._lossless, Raster.stamped, "all")]
            filters = encoders.PNG_FILTERS[1:] if self.format == "png" else ("all",)
            self._ways += [partial(self._lossless, stamp_tiles, name) for name in filters]
            self._search = self._first_that_fits
        else:
            self._ways = [
                partial(self._lossy, quality) for quality in encoders.QUALITIES[self.format]
            ]
            self._search = self._faithful_that_fits

    def _is_lossless(self, converts: bool) -> bool:
        if converts:
            return self.format in ("png", "tiff")
        return self.contents.lossless

    def render(self, field: torch.Tensor) -> Rendition:
        turned = torch.from_numpy(to_stored(field.detach().cpu().numpy(), self.orientation))
        trial = self._search(turned.to(field.device))
        if trial.psnr < formats.LOWEST_PSNR:
            raise Refusal(
                "too_lossy",
                f"As {formats.FORMATS[self.format].label} the marked picture would be "
                f"{trial.psnr:.1f} dB from the upload, under the floor of "
                f"{formats.LOWEST_PSNR:.0f} dB. Choose PNG or TIFF as the output format.",
            )
        return Rendition(trial.data, trial.psnr, self.format, tuple(sorted(self.metadata.dropped)))

    def _first_that_fits(self, field: torch.Tensor) -> _Trial:
        """The ways go from the truest mark to the smallest file. Failing all, take the smallest."""
        if self._choice is not None:
            return self._ways[self._choice](field)
        trials: list[_Trial] = []
        for way in self._ways:
            trials.append(way(field))
            if len(trials[-1].data) <= self.most_bytes:
                break
        self._choice = min(range(len(trials)), key=lambda index: len(trials[index].data))
        return trials[self._choice]

    def _faithful_that_fits(self, field: torch.Tensor) -> _Trial:
        """The ways go from the smallest file to the most faithful, and faithfulness comes first."""
        start = choice = encoders.USUAL_QUALITY if self._choice is None else self._choice
        trial = self._ways[choice](field)
        while not trial.is_faithful and choice + 1 < len(self._ways):
            choice += 1
            trial = self._ways[choice](field)
        while self._choice is None and 0 < choice <= start and len(trial.data) > self.most_bytes:
            smaller = self._ways[choice - 1](field)
            if not smaller.is_faithful:
                break
            choice, trial = choice - 1, smaller
        self._choice = choice
        return trial

    def _stepped(self, steps: JpegSteps, least_step: int, field: torch.Tensor) -> _Trial:
        with refusing_damage("jpeg"):
            bare = steps.encode(field.cpu(), least_step)
        return _Trial(jpeg.write(bare, self.metadata), psnr(self.shown, load(bare, "jpeg").shown()))

    def _lossless(
        self, mark: Callable[[Raster, torch.Tensor], Raster], row_filter: str, field: torch.Tensor
    ) -> _Trial:
        marked = mark(self.raster, field)
        if self.format == "png":
            data = encoders.to_png(marked, self.metadata, row_filter)
        else:
            data = self._encode(marked, None)
        return _Trial(data, psnr(self.shown, marked.shown()))

    def _lossy(self, quality: int | None, field: torch.Tensor) -> _Trial:
        marked = self.raster.stamped(field)
        data = self._encode(marked, quality)
        delivered = load(data, self.format).shown()
        closeness = psnr(self.shown, delivered)
        share = _share_kept(self.shown, marked.shown(), delivered, field.shape)
        return _Trial(data, closeness, closeness >= FAITHFUL_PSNR and share >= FAITHFUL_SHARE)

    def _encode(self, marked: Raster, quality: int | None) -> bytes:
        if self.format == "tiff":
            return encoders.to_tiff(marked, self.metadata, quality, self.compression)
        if self.format == "jpeg":
            return encoders.to_jpeg(marked, self.metadata, quality or 100)
        encode = encoders.to_webp if self.format == "webp" else encoders.to_avif
        return encode(marked, self.metadata, quality)


def _share_kept(source: Raster, marked: Raster, delivered: Raster, grid: tuple[int, ...]) -> float:
    """How much of the change from `source` to `marked` is in `delivered`, at the field's scale."""
    size = (min(grid[1], source.size[0]), min(grid[0], source.size[1]))

    def green(raster: Raster) -> np.ndarray:
        plane = raster.samples[..., raster.colours // 2].astype(np.float32)
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA) / raster.peak

    before = green(source)
    wanted, kept = green(marked) - before, green(delivered) - before
    return float(np.vdot(kept, wanted) / np.vdot(wanted, wanted)) if wanted.any() else 1.0
