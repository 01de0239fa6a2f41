"""A file on its way in. Little of it is ever in memory, and none on a disk in the clear."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack

from registry.errors import Declined, TooLarge
from registry.models import Blob, User
from registry.services.custody import blobs
from registry.services.custody.blobs import HEAD_BYTES, File

# Trades memory against storing small files whose requests are then declined, or are repeats.
BUFFER_BYTES = 2_000_000


class Upload:
    """Write it, `finish` it, and `close` it in the end, which erases it unless a job has kept it.

    What stops it from being stored is raised only by `store`. Its digest is known all the same, so
    a repeated request still finds its first job.
    """

    def __init__(self, name: str, owner: User | None, limit: int, at_most: int) -> None:
        """`at_most` is what the request's length allows. That much is set aside for it."""
        self.name, self.size, self.head = name, 0, b""
        self._owner, self._limit, self._at_most = owner, limit, min(at_most, limit)
        self._digest, self._buffer, self._open = hashlib.sha256(), bytearray(), ExitStack()
        self._writer: blobs.Writer | None = None
        self._refusal: Declined | None = None

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.head += chunk[: HEAD_BYTES - len(self.head)]
        self._digest.update(chunk)
        if self._refusal is None and self.size > self._limit:
            self._refuse(TooLarge(self._limit))
        if self._refusal is None:
            self._buffer += chunk
            if len(self._buffer) > BUFFER_BYTES:
                self._flush(self._at_most)

    def finish(self) -> None:
        if self._writer:
            self._flush(self.size, last=True)

    def filled(self, chunks: Iterable[bytes]) -> "Upload":
        for chunk in chunks:
            self.write(chunk)
        self.finish()
        return self

    def store(self) -> Blob:
        if self._writer is None and self._refusal is None:
            self._flush(self.size, last=True)
        if self._writer is None:
            raise self._refusal or RuntimeError("The upload is closed.")
        return self._writer.blob

    def close(self) -> None:
        writer, self._writer, self._buffer = self._writer, None, bytearray()
        # As if the block had been left by an exception, so that an unfinished file is given up.
        self._open.__exit__(GeneratorExit, GeneratorExit(), None)
        if writer:
            blobs.discard_unless_kept(writer.blob)

    def _flush(self, expected: int, last: bool = False) -> None:
        try:
            if self._writer is None:
                self._writer = self._open.enter_context(blobs.storing(expected, self._owner))
            self._writer.write(self._buffer)
            self._buffer = bytearray()
            if last:
                self._open.close()
        except Declined as refusal:
            self._refuse(refusal)

    def _refuse(self, refusal: Declined) -> None:
        self._refusal = refusal
        self.close()


# What a job can be given: a file from a request, or one that is in memory anyway.
Sent = Upload | File
