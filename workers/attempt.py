import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from registry.models import Blob, Job
from registry.services.custody import blobs
from registry.services.library.assets import require_original

if TYPE_CHECKING:
    from watermark_engine.diffusion.survey import NetworkSurvey


@dataclass
class Attempt:
    """One try at a job."""

    job: Job
    device: str
    profile: int
    make_way: Callable[["Attempt", bool], None]
    # Made in advance, for a diffusion job that is one of a batch.
    survey: "NetworkSurvey | None" = None
    # The confined children that hold its files. They end with it.
    children: ExitStack = field(default_factory=ExitStack)
    # When it began, and when it first had progress to keep, by the monotonic clock.
    began: float = field(default_factory=time.monotonic)
    under_way: float | None = None

    def pause(self, resumable: bool = False) -> None:
        """Let jobs that come before this one run. If it is `resumable`, it may be put back."""
        self.make_way(self, resumable)

    def upload(self) -> bytes:
        # Later copies of an asset that keeps no original come with the picture.
        if (asset := self.job.asset) and self.job.upload_id is None:
            require_original(asset)
            return blobs.read(asset.original)
        return blobs.read(self.job.upload)

    def store(self, data: bytes) -> Blob:
        """The file is swept away unless this attempt succeeds and records it."""
        return blobs.put(data, self.job)
