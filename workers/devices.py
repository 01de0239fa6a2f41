"""Choosing a worker's device, and living within a GPU's memory."""

import gc
import logging
from collections.abc import Callable

import torch

from registry.errors import SetupError

log = logging.getLogger(__name__)


def choose(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(1, device=wanted)
    except (AssertionError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise SetupError(
            f"The device {wanted} cannot be used. Try auto or cpu. ({cause})"
        ) from None
    return wanted


def run_within_memory(work: Callable[[str], None], device: str) -> None:
    """Run on the device; if it is out of memory, again with its cache emptied, then on the CPU."""
    for _ in range(2):
        try:
            return work(device)
        except torch.OutOfMemoryError:
            log.warning("%s ran out of memory", device)
        # Only out here has the traceback let go of the tensors.
        gc.collect()
        torch.cuda.empty_cache()
    work("cpu")


def is_usable(device: str) -> bool:
    """After some CUDA errors, every later call in the process fails too."""
    try:
        return bool(torch.ones(1, device=device).item())
    except RuntimeError as error:
        return isinstance(error, torch.OutOfMemoryError)
