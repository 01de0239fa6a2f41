"""Measuring how the networks respond to small random changes."""

from collections.abc import Iterable

import torch
from torch.nn import functional

from watermark_engine.diffusion.denoiser import Denoiser, probe_denoiser
from watermark_engine.diffusion.networks import Autoencoder, Lpips
from watermark_engine.errors import Refusal
from watermark_engine.imaging.stamp import as_colour
from watermark_engine.signal import grid
from watermark_engine.signal.chips import CHIP_SHAPE

# Canvas pixels per latent cell.
STRIDE = grid.CANVAS // grid.CELLS
# A latent cell's reach in the decoder, in cells: beyond it the mean response is noise.
REACH = 5
# The autoencoder is probed on a part of the canvas this wide, at a quarter of the cost.
PATCH = grid.CANVAS // 2
# Probe sizes that move pixels by about a level, as a mark does.
LATENT_STEP = 0.1
PIXEL_STEP = 1.0
# Gradients are taken about halfway to a marked picture, since flat areas sit on VGG's kinks.
DITHER = 0.3
TIMESTEPS = 4


def _middle(canvas: torch.Tensor) -> torch.Tensor:
    return canvas[None, :, PATCH // 2 : -PATCH // 2, PATCH // 2 : -PATCH // 2]


def probe_autoencoder(
    autoencoder: Autoencoder, canvases: Iterable[torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The lift and the survival.

    The lift is the decoder's mean luma response to each latent channel, (4, 40, 40), by least
    squares. Survival is the share of a luma change that an encode and decode keep, by frequency.
    """
    causes, effects, kept, sent = [], [], [], []
    for canvas in canvases:
        patch = _middle(canvas)
        latents = autoencoder.encode(patch)
        if latents.shape[1:] != (CHIP_SHAPE[1], PATCH // STRIDE, PATCH // STRIDE):
            raise Refusal("unfit_checkpoint", "A basis needs 4 latent channels and a stride of 8.")
        redrawn = autoencoder.decode(latents)

        probe = torch.randn_like(latents)
        response = grid.luma((autoencoder.decode(latents + LATENT_STEP * probe) - redrawn)[0])
        causes.append(functional.unfold(probe, REACH, padding=REACH // 2)[0].T)
        effects.append(functional.unfold(response[None, None], STRIDE, stride=STRIDE)[0].T)

        noise = PIXEL_STEP * torch.randn_like(response)
        changed = autoencoder.decode(autoencoder.encode(patch + as_colour(noise)))
        before = grid.spectrum_of(noise)
        kept.append((grid.spectrum_of(grid.luma((changed - redrawn)[0])) * before.conj()).real)
        sent.append(before.abs().square())

    fit = torch.linalg.lstsq(torch.cat(causes), torch.cat(effects) / LATENT_STEP).solution
    # A neighbour to the right of a block reaches it with the left part of its blob.
    blocks = fit.reshape(-1, REACH, REACH, STRIDE, STRIDE).flip(1, 2)
    lift = blocks.permute(0, 1, 3, 2, 4).reshape(-1, REACH * STRIDE, REACH * STRIDE)
    return lift, torch.stack(kept).sum(0) / torch.stack(sent).sum(0)


def probe_lpips(lpips: Lpips, canvas: torch.Tensor, count: int = 1) -> torch.Tensor:
    """Random gradients g, (count, CANVAS, CANVAS), with E[<g, change>^2] = LPIPS of that change.

    So g's power at a place and frequency is the network's sensitivity there, and one backward
    pass samples all of them.
    """
    band = grid.ring(grid.CANVAS, 28, 2, canvas.device)
    mottle = grid.planes_of(grid.spectrum_of(torch.randn_like(canvas[0])) * band)
    change = (DITHER * mottle / mottle.std()).requires_grad_()
    layers = lpips.features((canvas + as_colour(change))[None])
    scales = [
        (weigh.model[-1].weight / layer[0, 0].numel()).sqrt()
        for weigh, layer in zip(lpips.network.lins, layers, strict=True)
    ]
    gradients = []
    for _ in range(count):
        directions = [s * torch.randn_like(layer) for s, layer in zip(scales, layers, strict=True)]
        gradients.append(torch.autograd.grad(layers, change, directions, retain_graph=True)[0])
    return torch.stack(gradients)


def probe_unet(autoencoder: Autoencoder, denoiser: Denoiser, canvas: torch.Tensor) -> torch.Tensor:
    """Gradients like those of `probe_lpips`, of the predicted noise at several timesteps."""
    patch = _middle(canvas)
    change = torch.zeros_like(patch[0, 0]).requires_grad_()
    scale = autoencoder.network.config.scaling_factor
    latents = scale * autoencoder.encode(patch + as_colour(change))
    in_latents = probe_denoiser(denoiser, latents, denoiser.timesteps(TIMESTEPS))
    in_pixels = [torch.autograd.grad(latents, change, g, retain_graph=True)[0] for g in in_latents]
    return torch.stack(in_pixels)
