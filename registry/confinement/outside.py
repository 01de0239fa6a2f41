"""The caller's side: starting children, calling into them, and holding them to their limits."""

import os
import pickle
import select
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, get_type_hints

import msgspec
import psutil

from registry.confinement import messages
from registry.confinement.inside import PORT_BYTES
from registry.errors import CredentialsError, DecoderCrashed, OverMemory, OverTime
from watermark_engine.errors import Refusal

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T", covariant=True)

# The only variables that a child gets: where libraries are, and how they use cores and memory.
PASSED_ON = (
    *("PYTHONHOME", "LD_LIBRARY_PATH", "MALLOC_", "OMP_", "OPENBLAS_", "MKL_"),
    *("OPENCV_FOR_THREADS_NUM", "VIPS_CONCURRENCY"),
)
# All of a child's memory is new to it, and glibc then takes it in far fewer page faults.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
# Children that are forked in advance, so that a job waits for none. A mark takes two.
SPARES = 2
# Trades how far a child can pass its limits against the cost of looking.
WATCH_INTERVAL_S = 0.02


@dataclass(frozen=True)
class Limits:
    memory_bytes: float
    # For each call.
    seconds: float


class Nursery:
    """It belongs to one thread. Its process ends with this one, and its children with it."""

    def __init__(self, modules: Sequence[str], limits: Callable[[], Limits]) -> None:
        """`modules` are loaded once, for all children. They must load no secret.

        A module may have a generator `warm_up`, whose steps a child runs if it is kept waiting.
        """
        self._modules, self.limits = modules, limits
        self._process: subprocess.Popen[bytes] | None = None
        self._spares: deque[socket.socket] = deque()

    def start(self) -> None:
        """Returns at once, while the modules load. It also replaces a process that has died."""
        if self._process and self._process.poll() is None:
            return
        self.close()
        self._orders, theirs = socket.socketpair()
        passed = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
        import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "registry.confinement", *self._modules],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=passed | HUGE_PAGES | {"PYTHONPATH": import_path},
                cwd="/",
            )
        self._spares.extend(self._order(0) for _ in range(SPARES))

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            for channel in (self._orders, *self._spares):
                channel.close()
        self._process, self._spares = None, deque()

    def new_child(self, port: int) -> socket.socket:
        self.start()
        while self._spares and not port:
            # A spare may have been killed, as when the machine ran out of memory.
            if not messages.has_event(spare := self._spares.popleft(), select.POLLHUP):
                return spare
            spare.close()
        return self._order(port)

    def replenish(self) -> None:
        """Called when a child is done, so that forking takes no time from one that is working."""
        with suppress(OSError):
            while self._process and len(self._spares) < SPARES:
                self._spares.append(self._order(0))

    def _order(self, port: int) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._orders, [port.to_bytes(PORT_BYTES)], [theirs.fileno()])
        return ours


class Confined(Generic[T]):
    """An object that lives in a child of its own, until this is closed.

    `make` and its arguments are sent to the child, so they must hold no secret. With a `port`, the
    child can open TCP connections to that port.
    """

    def __init__(
        self, nursery: Nursery, make: Callable[..., T], *arguments: object, port: int = 0
    ) -> None:
        self._nursery, self._limits = nursery, nursery.limits()
        self._channel = nursery.new_child(port)
        self._process: psutil.Process | None = None
        with self.closed_on_error():
            ready = messages.decoder(messages.Ready).decode(messages.receive(self._channel))
            self._process = psutil.Process(ready.pid)
            self.gaps: list[str] = ready.gaps
            self._channel.settimeout(WATCH_INTERVAL_S)
            self._exchange(make, arguments, None, None)

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        """For the work of a constructor, before anyone else could close the child."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
        self._channel.close()
        self._nursery.replenish()

    def call(self, function: Callable[Concatenate[T, P], R], *args: P.args, **kw: P.kwargs) -> R:
        """Run `function` on the object. The reply must be of its annotated return type."""
        return self._exchange(partial(function, **kw), args, _return_type(function), None)

    def call_answering(
        self, answer: Callable[[bytes], bytes], function: Callable[..., R], *arguments: object
    ) -> R:
        """Like `call`, for a function that may `ask` one question."""
        return self._exchange(function, arguments, _return_type(function), answer)

    def _exchange(
        self,
        function: Callable[..., Any],
        arguments: Sequence[object],
        kind: Any,
        answer: Callable[[bytes], bytes] | None,
    ) -> Any:
        watch, replies = self._watcher(), messages.decoder(messages.Reply)
        try:
            messages.send(self._channel, pickle.dumps((function, arguments), 5), watch)
            reply = replies.decode(messages.receive(self._channel, watch))
            if answer and isinstance(reply, messages.Asked):
                messages.send(self._channel, answer(reply.question), watch)
                reply = replies.decode(messages.receive(self._channel, watch))
            if isinstance(reply, messages.Returned):
                return messages.decoder(kind).decode(reply.value)
        except (ConnectionError, psutil.NoSuchProcess, msgspec.DecodeError) as error:
            raise DecoderCrashed from error
        raise _error_of(reply)

    def _watcher(self) -> Callable[[], None]:
        started = looked = time.monotonic()

        def watch() -> None:
            nonlocal looked
            if (now := time.monotonic()) - looked < WATCH_INTERVAL_S:
                return
            looked = now
            if self._process and self._process.memory_info().rss > self._limits.memory_bytes:
                raise OverMemory
            if now - started > self._limits.seconds:
                raise OverTime

        return watch


@cache
def _return_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]


def _error_of(reply: messages.Reply) -> Exception:
    match reply:
        case messages.Refused(code, detail):
            return Refusal(code, detail)
        case messages.Misconfigured(detail):
            return CredentialsError(detail)
        case messages.OutOfMemory():
            return OverMemory()
        case messages.Broke(traceback):
            return RuntimeError(f"The confined child reports:\n{traceback}")
    return DecoderCrashed()
