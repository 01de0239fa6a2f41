"""A tiny Stable Diffusion checkpoint with random weights, saved in diffusers' layout.

Its autoencoder has the real one's 4 latent channels and stride of 8. It exercises code: nothing
that it scores says anything about a trained network.
"""

import json

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

TEXT_WIDTH = 96
TOKENS = 4
VOCABULARY = {"<|startoftext|>": 0, "<|endoftext|>": 1}
PARTS = {
    "vae": ["diffusers", "AutoencoderKL"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "scheduler": ["diffusers", "DDIMScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
}


def tiny_autoencoder():
    return AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[4, 4, 8, 8],
        norm_num_groups=2,
        latent_channels=4,
        mid_block_add_attention=False,
    )


def tiny_unet(**options):
    return UNet2DConditionModel(
        sample_size=8,
        down_block_types=["DownBlock2D", "DownBlock2D"],
        up_block_types=["UpBlock2D", "UpBlock2D"],
        block_out_channels=[8, 16],
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=2,
        cross_attention_dim=TEXT_WIDTH,
        **options,
    )


def tiny_text_encoder():
    config = CLIPTextConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=TEXT_WIDTH,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
        bos_token_id=0,
        eos_token_id=1,
    )
    return CLIPTextModel(config)


def save_tiny_pipeline(folder, seed=0, prediction_type="epsilon", **unet_options):
    """Write the checkpoint into `folder`, a Path, and return that."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        tiny_autoencoder().save_pretrained(folder / "vae")
        tiny_unet(**unet_options).save_pretrained(folder / "unet")
        tiny_text_encoder().save_pretrained(folder / "text_encoder")
    DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        steps_offset=1,
        prediction_type=prediction_type,
    ).save_pretrained(folder / "scheduler")
    tokenizer = CLIPTokenizer(vocab=VOCABULARY, merges=[], model_max_length=TOKENS)
    tokenizer.save_pretrained(folder / "tokenizer")
    index = {"_class_name": "StableDiffusionPipeline", **PARTS}
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder
