from dataclasses import dataclass, field
from uuid import UUID

from registry.models import Blob, Job
from registry.services import blobs


@dataclass
class Attempt:
    """One try at a job. It remembers the files that it stored, to take them back if it fails."""

    job: Job
    stored: list[UUID] = field(default_factory=list)

    def store(self, data: bytes) -> Blob:
        blob = blobs.put(data)
        self.stored.append(blob.id)
        return blob
