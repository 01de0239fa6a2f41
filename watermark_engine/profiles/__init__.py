"""The shipped profiles: each is a basis, with a card that says how it was built."""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import torch
from safetensors.torch import load, save

from watermark_engine.profiles.visibility import Formula
from watermark_engine.signal import grid

# Grid points per latent cell.
STRIDE = grid.GRID // grid.CELLS


@dataclass(frozen=True)
class Profile:
    number: int
    # What one chip adds to the luma on the grid: (bands, latent channels, size, size).
    kernels: torch.Tensor
    visibility: Formula
    # What the kernels were shaped from: the decoder's mean response, and merit by frequency.
    decoder_lift: torch.Tensor
    merit: torch.Tensor
    # Whether a large picture whose reference is kept also gets fine layers.
    has_layers: bool = True

    @property
    def device(self) -> torch.device:
        return self.kernels.device

    @cached_property
    def _spectra(self) -> torch.Tensor:
        size = self.kernels.shape[-1]
        padded = torch.nn.functional.pad(self.kernels, (0, grid.GRID - size) * 2)
        return torch.fft.rfft2(padded.roll((-size // 2, -size // 2), (-2, -1)))

    @cached_property
    def _transposed_spectra(self) -> torch.Tensor:
        spectra = self._spectra.conj() / STRIDE**2
        # These columns stand for their mirror images too.
        spectra[..., 1:-1] *= 2
        return spectra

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
        # Keeping every fourth point of a plane is folding its spectrum, which is far cheaper.
        spectra = torch.fft.rfft2(fields)[:, None] * self._transposed_spectra
        rows = spectra.unflatten(-2, (STRIDE, grid.CELLS)).sum(-3)
        folded = rows[..., :-1].unflatten(-1, (STRIDE // 2, grid.CELLS)).sum(-2)
        folded[..., 0] += rows[..., -1]
        return torch.fft.ifft2(folded).real

    def pack(self) -> bytes:
        large = {name: getattr(self, name).half() for name in ("kernels", "decoder_lift", "merit")}
        tensors = large | vars(self.visibility)
        if self.has_layers:
            tensors["has_layers"] = torch.ones(1)
        return save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})

    @classmethod
    def unpack(cls, number: int, packed: bytes, device: str | torch.device) -> "Profile":
        tensors = {name: tensor.float().to(device) for name, tensor in load(packed).items()}
        kernels, lift, merit = (tensors.pop(name) for name in ("kernels", "decoder_lift", "merit"))
        has_layers = tensors.pop("has_layers", None) is not None
        return cls(number, kernels, Formula(**tensors), lift, merit, has_layers)


_SHIPPED = files(__name__)
_installed: dict[int, bytes] = {}


def install_profile(number: int, packed: bytes) -> None:
    """Make an operator's own profile known to this process. A number never changes its meaning."""
    is_shipped = (_SHIPPED / f"{number}.safetensors").is_file()
    if is_shipped or _installed.setdefault(number, packed) != packed:
        raise ValueError(f"There is another profile {number} already.")


@cache
def load_profile(number: int, device: str | torch.device = "cpu") -> Profile:
    packed = _installed.get(number) or (_SHIPPED / f"{number}.safetensors").read_bytes()
    return Profile.unpack(number, packed, device)
