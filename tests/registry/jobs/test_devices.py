"""Choosing a device, with a card that fails as real ones do."""

import pytest
import torch

from registry.errors import SetupError, Unavailable
from workers import devices, diffusion

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


def test_a_card_with_no_kernels_is_passed_over_unless_it_was_asked_for(monkeypatch, caplog):
    def launch(*size, device):
        raise RuntimeError(NO_KERNEL)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", launch)

    assert devices.choose("auto") == "cpu"
    assert NO_KERNEL in caplog.text
    with pytest.raises(SetupError, match="no kernel image"):
        devices.choose("cuda")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("cuFFT error: CUFFT_ALLOC_FAILED", ["cuda", "cuda", "cpu"]),
        (
            "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`",
            ["cuda", "cuda", "cpu"],
        ),
        (NO_KERNEL, ["cuda"]),
    ],
)
def test_only_a_shortage_of_memory_falls_back_to_the_cpu(message, expected):
    tried = []

    def work(device):
        tried.append(device)
        raise RuntimeError(message)

    with pytest.raises(RuntimeError):
        devices.run_within_memory(work, "cuda")
    assert tried == expected


def test_a_download_that_was_cut_short_is_named_as_the_cause(tmp_path, monkeypatch):
    from watermark_engine.diffusion import networks, survey

    (tmp_path / networks.VGG_WEIGHTS).mkdir(parents=True)
    (tmp_path / networks.VGG_WEIGHTS / "model.safetensors").write_bytes(b"cut short")
    monkeypatch.setenv("NULLGUARD_MODELS_DIR", str(tmp_path))
    monkeypatch.setattr(survey, "load_backbone", survey.Backbone)

    with pytest.raises(Unavailable) as raised:
        diffusion._backbone("cpu")
    assert raised.value.code == "models_unavailable"
