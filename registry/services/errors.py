"""Why a request was declined. `code` is for programs; `detail` tells a person the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from watermark_engine.errors import Refusal


class Declined(Refusal):
    status = 400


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


class Gone(Declined):
    status = 410


class TooLarge(Declined):
    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__("too_large", f"The file is over the limit of {limit / 10**6:g} MB.")


class Throttled(Declined):
    status = 429

    def __init__(self, detail: str, retry_after: int) -> None:
        super().__init__("throttled", detail)
        self.retry_after = retry_after


@contextmanager
def declining() -> Iterator[None]:
    """For the engine's checks that are light enough to make before there is a job."""
    try:
        yield
    except Refusal as refusal:
        raise Declined(refusal.code, refusal.detail) from None


class SetupError(Exception):
    """The operator's configuration is at fault. The message says the fix."""
