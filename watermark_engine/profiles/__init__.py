"""The shipped profiles: each is a basis, with a card that says how it was built."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

import torch
from safetensors.torch import load, save_file

from watermark_engine import grid
from watermark_engine.marking.visibility import Formula

# Grid points per latent cell.
STRIDE = grid.GRID // grid.CELLS


@dataclass(frozen=True)
class Profile:
    # What one chip adds to the luma on the grid: (bands, latent channels, size, size).
    kernels: torch.Tensor
    visibility: Formula

    @cached_property
    def _spectra(self) -> torch.Tensor:
        size = self.kernels.shape[-1]
        padded = torch.nn.functional.pad(self.kernels, (0, grid.GRID - size) * 2)
        return torch.fft.rfft2(padded.roll((-size // 2, -size // 2), (-2, -1)))

    @cached_property
    def band_spectra(self) -> torch.Tensor:
        """Each band's power at each frequency, for a band whose power in all is one."""
        return self._spectra.abs().square().sum(1) / STRIDE**2

    def lift(self, chips: torch.Tensor) -> torch.Tensor:
        """Chips (bands, 4, CELLS, CELLS) to one field of unit power per band.

        This is a strided transposed convolution that wraps at the edges, done by FFT.
        """
        repeated = torch.fft.fft2(chips).tile(STRIDE, STRIDE // 2 + 1)[..., : grid.GRID // 2 + 1]
        return torch.fft.irfft2((repeated * self._spectra).sum(1))

    def project(self, fields: torch.Tensor) -> torch.Tensor:
        """The transpose of `lift`: how much one field per band agrees with each chip."""
        responses = torch.fft.irfft2(torch.fft.rfft2(fields)[:, None] * self._spectra.conj())
        return responses[..., ::STRIDE, ::STRIDE]

    def save(self, path: Path) -> None:
        tensors = {"kernels": self.kernels.half(), **asdict(self.visibility)}
        save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, path)


@cache
def load_profile(number: int, device: str | torch.device = "cpu") -> Profile:
    stored = load(files(__name__).joinpath(f"{number}.safetensors").read_bytes())
    tensors = {name: tensor.float().to(device) for name, tensor in stored.items()}
    return Profile(tensors.pop("kernels"), Formula(**tensors))
