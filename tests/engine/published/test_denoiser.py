import shutil

import pytest
import torch
from diffusers import DDIMScheduler, StableDiffusionPipeline, UNet2DModel

from tests.tiny_pipeline import TEXT_WIDTH, save_tiny_pipeline
from watermark_engine.diffusion.denoiser import CLEAN, load_denoiser, probe_denoiser
from watermark_engine.errors import Refusal
from watermark_engine.published.pipeline import Pipeline


@pytest.fixture
def latents():
    torch.manual_seed(0)
    return torch.randn(1, 4, 8, 8)


def test_diffusers_reads_the_tiny_checkpoint_and_embeds_the_empty_prompt_alike(
    checkpoint, pipeline
):
    theirs = StableDiffusionPipeline.from_pretrained(
        checkpoint, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )
    assert (theirs.vae_scale_factor, theirs.vae.config.latent_channels) == (8, 4)
    assert torch.equal(theirs.encode_prompt("", "cpu", 1, False)[0], pipeline.denoiser.null_text)


@pytest.mark.parametrize("prediction_type", ["epsilon", "v_prediction", "sample"])
def test_a_step_is_the_schedulers_own(tmp_path, latents, prediction_type):
    denoiser = load_denoiser(save_tiny_pipeline(tmp_path, prediction_type=prediction_type))
    scheduler = DDIMScheduler.from_pretrained(tmp_path / "scheduler")
    scheduler.set_timesteps(10)
    output = denoiser.network(latents, 501, denoiser.null_text).sample
    ours = denoiser.step(latents, denoiser.predict_noise(latents, 501), 501, 401)
    torch.testing.assert_close(ours, scheduler.step(output, 501, latents).prev_sample)


def test_a_step_with_the_true_noise_gives_back_the_clean_latents(pipeline, latents):
    denoiser, noise = pipeline.denoiser, torch.randn_like(latents)
    noisy = denoiser.noised(latents, noise, 300)
    torch.testing.assert_close(denoiser.step(noisy, noise, 300, CLEAN), latents)


def test_probes_measure_how_far_a_change_moves_the_predicted_noise(pipeline, latents):
    denoiser, change = pipeline.denoiser, 1e-2 * torch.randn_like(latents)
    many = latents.expand(40, -1, -1, -1)
    gradients = probe_denoiser(denoiser, many, [100, 400], count=5)
    assert gradients.shape == (10, *many.shape)

    moves = []
    for timestep in (100, 400):
        noise = torch.randn_like(many)
        before, after = (
            denoiser.predict_noise(denoiser.noised(clean, noise, timestep), timestep)
            for clean in (many, many + change)
        )
        moves.append((after - before).square().mean().item())
    estimate = (gradients * change).sum((2, 3, 4)).square().mean().item()
    assert estimate == pytest.approx(sum(moves) / 2, rel=0.25)


def test_a_bare_autoencoder_has_no_denoiser(checkpoint):
    assert load_denoiser(checkpoint / "vae") is None
    with pytest.raises(Refusal, match="holds no UNet"):
        Pipeline(str(checkpoint / "vae"))


def test_a_checkpoint_with_missing_weights_is_refused(checkpoint, tmp_path):
    shutil.copytree(checkpoint, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(Refusal, match="cannot be loaded"):
        Pipeline(str(tmp_path / "copy"))


def test_a_mistyped_folder_is_refused(tmp_path):
    with pytest.raises(Refusal, match="is not a folder"):
        Pipeline(str(tmp_path / "absent"))


def test_an_unconditional_unet_has_no_null_text(checkpoint, tmp_path, latents):
    shutil.copytree(checkpoint / "scheduler", tmp_path / "scheduler")
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    UNet2DModel(8, 4, 4, block_out_channels=[32], **blocks).save_pretrained(tmp_path / "unet")
    denoiser = load_denoiser(tmp_path)
    assert denoiser.null_text is None
    assert probe_denoiser(denoiser, latents, [10]).abs().sum() > 0


def test_an_sdxl_unet_gets_its_further_conditions(tmp_path, latents):
    save_tiny_pipeline(
        tmp_path,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + 10,
    )
    denoiser = load_denoiser(tmp_path)
    assert torch.equal(denoiser.null_text, torch.zeros(1, 77, TEXT_WIDTH))
    assert denoiser.predict_noise(latents, 10).shape == latents.shape
