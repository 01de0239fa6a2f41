"""A checkpoint's denoiser: its UNet, noise schedule and null-text embedding.

Latents are (N, C, h, w), already multiplied by the autoencoder's `scaling_factor`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel, UNet2DModel
from huggingface_hub import snapshot_download

from watermark_engine.errors import Refusal

# A repository often holds its weights several times over, and a safety checker besides.
NEEDED_FILES = [
    "*.json",
    "tokenizer/*",
    "text_encoder/model.safetensors",
    *(f"{part}diffusion_pytorch_model.safetensors" for part in ("", "vae/", "unet/")),
]
# An empty prompt is a start token, the end token, then padding.
END_TOKEN = 1
PROMPT_TOKENS = 77
# The timestep that stands for latents with no noise at all.
CLEAN = -1


def checkpoint_folder(checkpoint: str, revision: str | None = None) -> Path:
    """The folder in diffusers' layout that a name stands for: itself, or a download."""
    if Path(checkpoint).is_dir():
        return Path(checkpoint)
    try:
        return Path(snapshot_download(checkpoint, revision=revision, allow_patterns=NEEDED_FILES))
    except (OSError, ValueError) as error:
        detail = f"{checkpoint} is not a folder, and could not be downloaded: {error}"
        raise Refusal("no_checkpoint", detail) from error


def autoencoder_folder(folder: Path) -> Path:
    """Where a checkpoint keeps its autoencoder, which may be all that it holds."""
    return folder / "vae" if (folder / "vae").is_dir() else folder


class Denoiser:
    """In float32, so that small differences hold."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        config = UNet2DConditionModel.load_config(folder / "unet")
        takes_text = "cross_attention_dim" in config
        kind = UNet2DConditionModel if takes_text else UNet2DModel
        self.network = kind.from_pretrained(folder / "unet").requires_grad_(False).to(device)
        self._schedule = DDIMScheduler.from_config(DDIMScheduler.load_config(folder / "scheduler"))
        # SDXL also takes a pooled prompt and a picture size, and its empty prompt is all zeros.
        self._is_xl = config.get("addition_embed_type") == "text_time"
        # The embedding of the empty prompt, (1, tokens, width), if the UNet takes one.
        self.null_text: torch.Tensor | None = None
        if self._is_xl:
            shape = (1, PROMPT_TOKENS, config["cross_attention_dim"])
            self.null_text = torch.zeros(shape, device=device)
        elif takes_text:
            self.null_text = _embed_empty_prompt(folder).to(device)

    def timesteps(self, count: int) -> list[int]:
        """So many, spaced evenly over the schedule, the least noisy first."""
        return [len(self._schedule.alphas_cumprod) * step // count for step in range(count)]

    def noised(self, clean: torch.Tensor, noise: torch.Tensor, timestep: int) -> torch.Tensor:
        signal, spread = self._mix(timestep)
        return signal * clean + spread * noise

    def predict_noise(
        self, latents: torch.Tensor, timestep: int, text: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The noise that the UNet sees in these latents. `text` replaces the empty prompt."""
        output = self.network(latents, timestep, **self._conditions(latents, text)).sample
        signal, spread = self._mix(timestep)
        match self._schedule.config.prediction_type:
            case "v_prediction":
                return signal * output + spread * latents
            case "sample":
                return (latents - signal * output) / spread
        return output

    def step(
        self, latents: torch.Tensor, noise: torch.Tensor, timestep: int, target: int
    ) -> torch.Tensor:
        """One DDIM step, either way, for latents at `timestep` that hold this noise."""
        signal, spread = self._mix(timestep)
        return self.noised((latents - spread * noise) / signal, noise, target)

    def denoise(self, latents: torch.Tensor, timesteps: Sequence[int]) -> torch.Tensor:
        """Clean latents, from ones at the first of these falling timesteps."""
        for timestep, target in zip(timesteps, [*timesteps[1:], CLEAN], strict=True):
            latents = self.step(latents, self.predict_noise(latents, timestep), timestep, target)
        return latents

    def _mix(self, timestep: int) -> tuple[float, float]:
        kept = 1.0 if timestep == CLEAN else self._schedule.alphas_cumprod[timestep].item()
        return kept**0.5, (1 - kept) ** 0.5

    def _conditions(self, latents: torch.Tensor, text: torch.Tensor | None) -> dict[str, Any]:
        if self.null_text is None:
            return {}
        text = self.null_text if text is None else text
        conditions: dict[str, Any] = {"encoder_hidden_states": text.expand(len(latents), -1, -1)}
        if self._is_xl:
            size = [8 * cells for cells in latents.shape[-2:]]
            framing = latents.new_tensor([[*size, 0, 0, *size]] * len(latents))
            config = self.network.config
            width = config.projection_class_embeddings_input_dim
            pooled = latents.new_zeros(len(latents), width - 6 * config.addition_time_embed_dim)
            conditions["added_cond_kwargs"] = {"text_embeds": pooled, "time_ids": framing}
        return conditions


def _embed_empty_prompt(folder: Path) -> torch.Tensor:
    # These take seconds to import, which a checkpoint with no text encoder need not pay.
    from transformers import CLIPTextModel, CLIPTokenizer

    tokens = CLIPTokenizer.from_pretrained(folder / "tokenizer")(
        "", padding="max_length", return_tensors="pt"
    )
    encoder = CLIPTextModel.from_pretrained(folder / "text_encoder").float()
    with torch.no_grad():
        return encoder(tokens.input_ids).last_hidden_state


def load_denoiser(folder: Path, device: str = "cpu") -> Denoiser | None:
    """The checkpoint's denoiser, or None if it has no UNet."""
    return Denoiser(folder, device) if (folder / "unet").is_dir() else None


def probe_denoiser(
    denoiser: Denoiser, clean: torch.Tensor, timesteps: Sequence[int], count: int = 1
) -> torch.Tensor:
    """Random gradients g, `count` for each timestep: (len(timesteps) * count, *clean.shape).

    E[<g, change>^2] is the mean squared change in the predicted noise that a small change to the
    clean latents makes. So g's power in a direction is the denoiser's sensitivity to it.
    """
    gradients = []
    clean = clean.detach().requires_grad_()
    for timestep in timesteps:
        with torch.enable_grad():
            noisy = denoiser.noised(clean, torch.randn_like(clean), timestep)
            noise = denoiser.predict_noise(noisy, timestep)
        for _ in range(count):
            direction = torch.randn_like(noise) / noise[0].numel() ** 0.5
            gradients.append(torch.autograd.grad(noise, clean, direction, retain_graph=True)[0])
    return torch.stack(gradients)
