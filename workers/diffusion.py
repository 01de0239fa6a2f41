"""The diffusion mode's networks, which are loaded on first use and then stay loaded."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from django.conf import settings

from registry.errors import Unavailable
from registry.services.jobs import leases
from watermark_engine.errors import is_out_of_memory
from watermark_engine.profiles import load_profile
from watermark_engine.retrieval.descriptors import REFERENCE_PIXELS
from workers import confined
from workers.attempt import Attempt

if TYPE_CHECKING:
    from watermark_engine.diffusion.survey import Backbone, NetworkSurvey

log = logging.getLogger(__name__)

# Trades a GPU's throughput against how long the first job of a batch waits. A CPU gains nothing.
GPU_BATCH = 8


def batch_size(device: str) -> int:
    return settings.DIFFUSION_BATCH or (1 if device == "cpu" else GPU_BATCH)


def survey(attempt: Attempt, view: np.ndarray) -> "NetworkSurvey":
    # Taken out, so that a second try after running out of memory makes its own.
    made, attempt.survey = attempt.survey, None
    return made or _survey_views(attempt, [view])[0]


def survey_together(attempts: Sequence[Attempt]) -> None:
    """Pass several jobs' pictures through the networks at once.

    A job that this leaves without a survey makes its own, and so meets its own error.
    """
    ready = []
    for attempt in attempts:
        with suppress(Exception):
            leases.resume(attempt.job)
            with confined.Upload(attempt.upload()) as picture:
                ready.append((attempt, picture.view(REFERENCE_PIXELS)))
    if len(ready) < 2:
        return
    try:
        surveys = _survey_views(attempts[0], [view for _, view in ready])
    except Exception:
        log.warning("A batch of %d failed, so each job runs alone", len(ready), exc_info=True)
        return
    for (attempt, _), made in zip(ready, surveys, strict=True):
        attempt.survey = made


def _survey_views(attempt: Attempt, views: Sequence[np.ndarray]) -> list["NetworkSurvey"]:
    return _backbone(attempt.device).survey(views, load_profile(attempt.profile, attempt.device))


def _backbone(device: str) -> "Backbone":
    try:
        from watermark_engine.diffusion.survey import load_backbone

        return load_backbone(device)
    # A download that is cut short or of the wrong model fails in many ways, in several libraries.
    except Exception as error:
        if isinstance(error, RuntimeError) and is_out_of_memory(error):
            raise
        log.error("The models could not be loaded", exc_info=error)
        raise Unavailable(
            "models_unavailable",
            "The worker could not load the diffusion mode's models. An admin must let it reach"
            " huggingface.co, or set NULLGUARD_MODELS_DIR. Or use the fast mode.",
        ) from error
