"""Choosing a worker's device, and living within a GPU's memory."""

import gc
import logging
from collections.abc import Callable

import torch

from registry.errors import SetupError
from watermark_engine.errors import is_out_of_memory

log = logging.getLogger(__name__)


def _exercise(device: str) -> None:
    """torch lists a card that it has no kernels for, and fails only when one is launched."""
    square = torch.ones(2, 2, device=device)
    torch.fft.rfft2(square @ square).abs().sum().item()


def choose(wanted: str) -> str:
    if wanted == "auto" and not torch.cuda.is_available():
        return "cpu"
    device = "cuda" if wanted == "auto" else wanted
    try:
        _exercise(device)
    except (AssertionError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        if wanted != "auto":
            raise SetupError(
                f"The device {wanted} cannot be used. Try auto or cpu. ({cause})"
            ) from None
        log.warning("The GPU cannot be used, so this worker runs on the CPU. (%s)", cause)
        return "cpu"
    return device


def run_within_memory(work: Callable[[str], None], device: str) -> None:
    """Run on the device; if it is out of memory, again with its cache emptied, then on the CPU."""
    for _ in range(2):
        try:
            return work(device)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            log.warning("%s ran out of memory", device)
        # Only out here has the traceback let go of the tensors.
        gc.collect()
        torch.cuda.empty_cache()
    work("cpu")


def is_usable(device: str) -> bool:
    """After some CUDA errors, every later call in the process fails too."""
    try:
        _exercise(device)
    except RuntimeError as error:
        return is_out_of_memory(error)
    return True
