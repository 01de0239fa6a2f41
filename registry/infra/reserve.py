"""Keeps a disk from filling up so far that nothing can be read, deleted or started.

All three need to write to SQLite. So the registry stores nothing new on a disk that is nearly full,
and holds a file of ballast beside the database, which it gives up as something else fills the rest.
"""

import fcntl
import os
import shutil
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from registry.errors import StorageFull

BALLAST_FILE = "reserve"
# The size of the ballast, and of the margin that is left free. A small disk spares a share of it.
LARGEST_BYTES, LARGEST_SHARE = 64_000_000, 1 / 6


def room(folder: Path) -> int:
    """How many more bytes may be stored there."""
    free, margin = _measure(folder)
    return max(0, free - margin)


def require_for_rows() -> None:
    """For work that would add to the database."""
    if not settings.DATABASE_URL and not room(settings.DATA_DIR):
        raise StorageFull


def adjust_ballast() -> None:
    """Give up as much as leaves half the margin free, or take back what can be spared."""
    if settings.DATABASE_URL:
        return
    # A reserve that cannot be had is no reason to stop.
    with suppress(OSError), (settings.DATA_DIR / BALLAST_FILE).open("ab") as ballast:
        fcntl.flock(ballast, fcntl.LOCK_EX)
        free, margin = _measure(settings.DATA_DIR)
        held = os.fstat(ballast.fileno()).st_size
        wanted = max(0, min(margin, held + free - margin // 2))
        if wanted < held:
            ballast.truncate(wanted)
        elif wanted > held and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(ballast.fileno(), held, wanted - held)
        elif wanted > held:
            ballast.write(bytes(wanted - held))


def _measure(folder: Path) -> tuple[int, int]:
    disk = shutil.disk_usage(folder)
    return disk.free, min(LARGEST_BYTES, int(disk.total * LARGEST_SHARE))
