"""A whole checkpoint, between pictures as arrays and the latents that its denoiser takes."""

import numpy as np
import torch
from torch.nn import functional

from watermark_engine.diffusion.denoiser import load_denoiser
from watermark_engine.diffusion.networks import Autoencoder, fetch
from watermark_engine.errors import Refusal

STRIDE = 8


def as_batch(pixels: np.ndarray, device: str, multiple: int = 1) -> torch.Tensor:
    """(1, 3, H, W) in 8-bit levels, with the last row and column repeated up to a multiple."""
    batch = torch.tensor(pixels, dtype=torch.float32, device=device).permute(2, 0, 1)[None]
    height, width = pixels.shape[:2]
    return functional.pad(batch, (0, -width % multiple, 0, -height % multiple), "replicate")


def as_pixels(batch: torch.Tensor, like: np.ndarray) -> np.ndarray:
    """Undoes `as_batch`, rounding to 8 bits."""
    planes = batch[0, :, : like.shape[0], : like.shape[1]].round().clamp(0, 255)
    return planes.permute(1, 2, 0).byte().contiguous().cpu().numpy()


class Pipeline:
    def __init__(self, checkpoint: str, device: str = "cpu") -> None:
        folder = fetch(checkpoint)
        try:
            denoiser = load_denoiser(folder, device)
            if denoiser is None:
                detail = f"{checkpoint} holds no UNet. Give a whole Stable Diffusion checkpoint."
                raise Refusal("no_unet", detail)
            self._autoencoder = Autoencoder(folder, device)
        except OSError as error:
            raise Refusal("bad_checkpoint", f"{checkpoint} cannot be loaded: {error}") from error
        self.denoiser = denoiser
        self.device = device
        self._scale = self._autoencoder.network.config.scaling_factor

    def encode(self, pixels: np.ndarray) -> torch.Tensor:
        return self._autoencoder.encode(as_batch(pixels, self.device, STRIDE)) * self._scale

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        return self._autoencoder.decode(latents / self._scale)
