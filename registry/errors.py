"""Why a request was declined. `code` is for programs; `detail` tells a person the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from watermark_engine.errors import Refusal


class Declined(Refusal):
    status = 400
    # What to store in place of a detail that names recipients, whose names must be erasable.
    nameless_detail = ""


class Forbidden(Declined):
    status = 403

    def __init__(self, detail: str, code: str = "forbidden") -> None:
        super().__init__(code, detail)


class NotFound(Declined):
    """Also said of what exists but is not the viewer's to see."""

    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}.")


class Conflict(Declined):
    status = 409


class QuotaExceeded(Conflict):
    def __init__(self, held: int, quota: int, more: int) -> None:
        needs = f", and this needs about {_megabytes(more)} more" if held < quota else ""
        super().__init__(
            "quota_exceeded",
            f"You hold {_megabytes(held)} of your storage quota of {_megabytes(quota)}{needs}."
            " Delete some assets, or ask an admin for more.",
        )


def _megabytes(size: int) -> str:
    return f"{size / 10**6:,.1f} MB"


class Gone(Declined):
    status = 410


class TooLarge(Declined):
    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__("too_large", f"The file is over the limit of {limit / 10**6:g} MB.")


class Throttled(Declined):
    status = 429

    def __init__(self, detail: str, retry_after: int, code: str = "throttled") -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after


class Unavailable(Declined):
    """The server is at fault, so a job that meets one of these is not refused but tried again."""

    status = 503


class StorageUnreachable(Unavailable):
    def __init__(self) -> None:
        detail = "The registry cannot reach its file storage. Try again later, or tell an admin."
        super().__init__("storage_unavailable", detail)


class StorageFull(Unavailable):
    status = 507

    def __init__(self) -> None:
        super().__init__("storage_full", "The registry's storage is full. Tell an admin.")


class DatabaseUnreachable(Unavailable):
    def __init__(self) -> None:
        detail = "The registry cannot use its database. Try again later, or tell an admin."
        super().__init__("database_unavailable", detail)


class Damaged(Unavailable):
    def __init__(self, name: str) -> None:
        detail = f"The stored file {name} is missing or damaged. An admin must restore it."
        super().__init__("file_damaged", detail)


class DecoderCrashed(Unavailable):
    def __init__(self) -> None:
        detail = "The file crashed its decoder. It may be damaged: save it again."
        super().__init__("worker_crashed", detail)


class OverLimit(Unavailable):
    """Another try would only pass the limit again, so the job fails at once."""


class OverMemory(OverLimit):
    def __init__(self) -> None:
        super().__init__("memory_limit", "The file needs more memory than a job may use.")


class OverTime(OverLimit):
    def __init__(self) -> None:
        super().__init__("time_limit", "The file took longer than the registry allows.")


@contextmanager
def declining() -> Iterator[None]:
    """For the engine's checks that are light enough to make before there is a job."""
    try:
        yield
    except Refusal as refusal:
        raise Declined(refusal.code, refusal.detail) from None


class SetupError(Exception):
    """The operator's configuration is at fault. The message says the fix."""


class CredentialsError(Exception):
    """The registry's own set-up is at fault, never an upload. The message says how to mend it."""
