"""The nursery's process, which forks children and sees none of their files; and a child's life."""

import gc
import importlib
import os
import pickle
import resource
import select
import signal
import site
import socket
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from registry.confinement import landlock, messages, seccomp
from registry.confinement.libc import prctl
from registry.errors import CredentialsError
from watermark_engine.errors import Refusal

PORT_BYTES = 2
_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_NO_NEW_PRIVILEGES = 1, 4, 38
# Libraries that are loaded on first use, and where they count the cores.
_SYSTEM_FILES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"),
    *("/proc/cpuinfo", "/sys/devices/system/cpu"),
)
_LONGEST_TEXT = 4000
# A child that waits less than this has a busy worker, from which warming up would take time.
_IDLE_S = 0.5
_channel: socket.socket


def ask(question: bytes) -> bytes:
    """For code in a child: have the caller do what takes a secret."""
    messages.send(_channel, messages.encode(messages.Asked(question)))
    return bytes(messages.receive(_channel))


def readable(paths: Sequence[Path]) -> list[str]:
    """For a check from within a child: which of these files and folders it can open."""
    opened = []
    for path in paths:
        with suppress(OSError):
            os.close(os.open(path, os.O_RDONLY))
            opened.append(str(path))
    return opened


def run_nursery(names: Sequence[str]) -> None:
    """Standard input brings a socket and a port for each child, until the caller ends."""
    global _channel
    # A service manager signals every process at once, and the worker still has a job to finish.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    modules = [importlib.import_module(name) for name in names]
    code, orders = _code_and_libraries(), socket.socket(fileno=os.dup(0))
    # A collection in a child would write to every page of objects, and so copy it.
    gc.freeze()
    while True:
        port, descriptors, _, _ = socket.recv_fds(orders, PORT_BYTES, 1)
        if not port:
            os._exit(0)
        with socket.socket(fileno=descriptors[0]) as _channel:
            if os.fork() == 0:
                try:
                    orders.close()
                    gaps = list(_confine(code, int.from_bytes(port)))
                    messages.send(_channel, messages.encode(messages.Ready(os.getpid(), gaps)))
                    _warm_up(modules)
                    _serve()
                finally:
                    os._exit(0)


def _code_and_libraries() -> list[Path]:
    """Packages, and not whole entries of the import path: a checkout may hold keys too."""
    folders = [*site.getsitepackages(), *map(sysconfig.get_path, ("stdlib", "platstdlib"))]
    for name, module in list(sys.modules.items()):
        folders += [] if "." in name else vars(module).get("__path__", [])
    paths = {Path(folder) for folder in (*folders, *_SYSTEM_FILES)}
    return [path for path in paths if paths.isdisjoint(path.parents)]


def _confine(code: Sequence[Path], port: int) -> Iterator[str]:
    """Give up all that the kernel can take away, and say what it could not."""
    # The worker's log is no place for what a file makes a decoder say.
    with Path(os.devnull).open("r+b") as nothing:
        for standard in range(3):
            os.dup2(nothing.fileno(), standard)
    # A core dump would put an unmarked picture on the disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform != "linux":
        yield "Only Linux can confine a decoder. Here it can read files and open sockets."
        return
    # If the machine runs out of memory, the kernel kills this process before a worker.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    prctl(_SET_DUMPABLE, 0)
    prctl(_SET_NO_NEW_PRIVILEGES, 1)
    try:
        landlock.restrict(code, port)
    except OSError as error:
        yield (
            f"A decoder can read this account's files and keys, as Landlock is missing ({error})."
            " It needs Linux 5.13, with `landlock` among the kernel's security modules."
        )
    try:
        seccomp.restrict(with_tcp=bool(port))
    except OSError as error:
        yield f"A decoder can open sockets and signal processes, as seccomp is missing ({error})."


def _warm_up(modules: Sequence[ModuleType]) -> None:
    """A new process is slow at first, as it copies each page that it writes to."""
    steps = (step for module in modules for step in getattr(module, "warm_up", tuple)())
    if messages.has_event(_channel, select.POLLIN, _IDLE_S):
        return
    for _ in steps:
        if messages.has_event(_channel, select.POLLIN):
            return


def _serve() -> None:
    """The first call makes an object, and each later one is given that object."""
    held: list[Any] = []
    while True:
        request = messages.receive(_channel)
        reply: messages.Reply
        try:
            function, arguments = pickle.loads(request)
            del request
            result = function(*held, *arguments)
            if not held:
                held, result = [result], None
            reply = messages.Returned(msgspec.Raw(messages.encode(result)))
        except Refusal as refusal:
            reply = messages.Refused(refusal.code, refusal.detail)
        except CredentialsError as error:
            reply = messages.Misconfigured(str(error)[:_LONGEST_TEXT])
        except MemoryError:
            reply = messages.OutOfMemory()
        except Exception:
            reply = messages.Broke(traceback.format_exc()[-_LONGEST_TEXT:])
        messages.send(_channel, messages.encode(reply))
