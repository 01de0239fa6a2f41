"""The diffusion mode: a mask, a meter and a trial edit that come from the real networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from watermark_engine.diffusion.networks import Autoencoder, Lpips
from watermark_engine.diffusion.survival import keeping
from watermark_engine.errors import is_out_of_memory
from watermark_engine.imaging.stamp import as_colour
from watermark_engine.marking.field import Fields
from watermark_engine.marking.mask import make_mask
from watermark_engine.marking.strength import Meter, showings
from watermark_engine.presets import COPY_ID_BYTES, KEY_BYTES
from watermark_engine.profiles import Profile
from watermark_engine.records import Proof
from watermark_engine.signal import grid
from watermark_engine.signal.chips import chips_of

# The probe's RMS in each band, in levels: above half precision's noise, and still like a mark.
PROBE_LEVELS = 1.5


class RealMeter(Meter):
    name = "lpips-vgg"

    def __init__(self, view: np.ndarray, lpips: Lpips, device: str) -> None:
        super().__init__(view)
        self._lpips = lpips
        self._shown = torch.stack(showings(view, device))
        self._features = [lpips.features(canvas[None]) for canvas in self._shown]

    def _distance(self, showing: int, change: torch.Tensor) -> float:
        return self._lpips.distance(self._features[showing], (self._shown[showing] + change)[None])


class Backbone:
    """The networks of one device, loaded once."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.lpips = Lpips(device)
        self._autoencoder = Autoencoder(device=device)

    def redraw(self, canvases: torch.Tensor) -> torch.Tensor:
        """Encode and decode, as many at once as memory allows."""
        # bfloat16 has float32's range, so unlike float16 it cannot overflow in this decoder.
        # LPIPS stays in float32, where it must tell apart pictures less than a level apart.
        try:
            with torch.autocast(canvases.device.type, torch.bfloat16, _has_bfloat16(canvases)):
                latents = self._autoencoder.encode(canvases)
                return self._autoencoder.decode(latents).clamp(0, 255)
        except RuntimeError as error:
            if len(canvases) == 1 or not is_out_of_memory(error):
                raise
        # Out here the failed attempt's tensors have been freed.
        return torch.cat([self.redraw(half) for half in canvases.chunk(2)])

    def survey(self, views: Sequence[np.ndarray], profile: Profile) -> list["NetworkSurvey"]:
        """Pass each picture through the autoencoder with and without a probe, all in one batch."""
        # The probe is the same for everyone and comes from no key, so the mask knows no chips.
        unkeyed = Proof(bytes(KEY_BYTES), bytes(COPY_ID_BYTES), profile.number)
        probe = PROBE_LEVELS * profile.lift(chips_of(unkeyed, self.device))
        bump = grid.planes_of(grid.regrid(grid.spectrum_of(probe.sum(0)), grid.CANVAS))
        plain = torch.stack([grid.canvas_of(view, self.device) for view in views])
        probed = (plain + as_colour(bump)).clamp(0, 255)
        redrawn = self.redraw(torch.cat([plain, probed])).unflatten(0, (2, -1)).transpose(0, 1)
        return [
            NetworkSurvey(self, view, keeping(profile, probe, canvas, *pair))
            for view, canvas, pair in zip(views, plain, redrawn, strict=True)
        ]


def _has_bfloat16(tensor: torch.Tensor) -> bool:
    if tensor.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Without AVX-512 a CPU only emulates it, which is far slower than float32.
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


load_backbone = cache(Backbone)


@dataclass(frozen=True)
class NetworkSurvey:
    """What the networks make of one picture."""

    backbone: Backbone
    view: np.ndarray
    # By band and cell: how well the autoencoder keeps a mark there.
    keeping: torch.Tensor

    def fields(self, profile: Profile, keep_reference: bool) -> Fields:
        canvas = grid.canvas_of(self.view, profile.device)
        sensitivity, side = profile.visibility.sensitivity(canvas), min(self.view.shape[:2])
        # A reader with no reference needs the high band, so then power moves only within bands.
        preference = self.keeping / (1 if keep_reference else self.keeping.mean((1, 2), True))
        mask = make_mask(profile, sensitivity, not keep_reference, side, preference)
        meter = RealMeter(self.view, self.backbone.lpips, self.backbone.device)
        return Fields(canvas, profile, keep_reference, mask, meter)

    def redrawn(self, view: np.ndarray) -> np.ndarray:
        canvas = self.backbone.redraw(grid.canvas_of(view, self.backbone.device)[None])[0]
        return canvas.round().byte().permute(1, 2, 0).contiguous().cpu().numpy()
