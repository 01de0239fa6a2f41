"""Lets the children of `nullguard up` end with it, even when it is killed outright."""

import os
import signal
import threading

# Set for a child whose standard input is a pipe that its parent holds open.
VARIABLE = "NULLGUARD_SUPERVISED"


def watch() -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.get(VARIABLE):
        threading.Thread(target=end_with_parent, daemon=True).start()
