"""Loading the pretrained networks. Pictures are float tensors (N, 3, H, W) in 8-bit levels."""

import os
import warnings
from pathlib import Path

import lpips
import torch
from diffusers import AutoencoderKL
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from watermark_engine.diffusion.denoiser import autoencoder_folder, checkpoint_folder

BACKBONE = "stabilityai/sd-vae-ft-mse"
# torchvision's own VGG-16 weights, from the hub that serves the backbone too.
VGG_WEIGHTS = "timm/vgg16.tv_in1k"
REVISIONS = {
    BACKBONE: "31f26fdeee1355a5c34592e401dd41e45d25a493",
    VGG_WEIGHTS: "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}

# By default a card convolves float32 with only 10 bits of mantissa, which would drown a mark.
torch.backends.cudnn.allow_tf32 = False


def _kept_locally(name: str) -> Path | None:
    """A model's folder under NULLGUARD_MODELS_DIR, for a machine with no network."""
    root = os.environ.get("NULLGUARD_MODELS_DIR")
    return Path(root, name) if root and Path(root, name).is_dir() else None


def fetch(checkpoint: str) -> Path:
    """The folder of a diffusers checkpoint, given as a folder or by name."""
    return _kept_locally(checkpoint) or checkpoint_folder(checkpoint, REVISIONS.get(checkpoint))


def _vgg_file() -> str | Path:
    if folder := _kept_locally(VGG_WEIGHTS):
        return folder / "model.safetensors"
    return hf_hub_download(VGG_WEIGHTS, "model.safetensors", revision=REVISIONS[VGG_WEIGHTS])


class Autoencoder:
    """A latent diffusion model's autoencoder, in float32 so that small differences hold."""

    def __init__(self, checkpoint: str | Path = BACKBONE, device: str = "cpu") -> None:
        folder = autoencoder_folder(fetch(str(checkpoint)))
        self.network = AutoencoderKL.from_pretrained(folder).requires_grad_(False)
        self.network.to(device, memory_format=torch.channels_last)

    def encode(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.network.encode(pictures / 127.5 - 1).latent_dist.mean

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        return (self.network.decode(latents).sample.float() + 1) * 127.5


class Lpips:
    """LPIPS-VGG, keeping one picture's features so that many changes to it cost one pass each."""

    def __init__(self, device: str = "cpu") -> None:
        with warnings.catch_warnings():
            # The package asks torchvision for its trunk in a deprecated way.
            warnings.simplefilter("ignore", UserWarning)
            self.network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
        weights = load_file(_vgg_file())
        trunk = self.network.net
        trunk.load_state_dict(
            {name: weights["features." + name.split(".", 1)[1]] for name in trunk.state_dict()}
        )
        self.network.requires_grad_(False).to(device, memory_format=torch.channels_last)

    def features(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        scaled = self.network.scaling_layer(pictures / 127.5 - 1)
        layers = self.network.net(scaled.contiguous(memory_format=torch.channels_last))
        return [lpips.normalize_tensor(layer) for layer in layers]

    def layer_maps(self, features: list[torch.Tensor], changed: torch.Tensor) -> list[torch.Tensor]:
        """Each layer's distance at each place. Their means add up to LPIPS."""
        pairs = zip(self.network.lins, features, self.features(changed), strict=True)
        return [weigh((before - after) ** 2) for weigh, before, after in pairs]

    def distance(self, features: list[torch.Tensor], changed: torch.Tensor) -> float:
        return sum(layer.mean().item() for layer in self.layer_maps(features, changed))
