"""Lets a web process hold thousands of requests while only a few of them work.

Each request has a thread, which costs little while it sleeps. To work it needs a turn, which comes
with a database connection. It steps aside whenever it waits for its caller or for a job, so that
waiting, however long, takes nothing from anyone else.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from queue import LifoQueue
from weakref import WeakValueDictionary

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

# Trades the database connections of one process against how many slow requests it can overlap.
TURNS = 32
TURNS_PER_CALLER = 8

# The last one used is taken first, since it is the likeliest to be connected.
_free: LifoQueue[BaseDatabaseWrapper | None] = LifoQueue()
for _ in range(TURNS):
    _free.put(None)
_shares: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
_here = threading.local()


@dataclass
class _Request:
    share: threading.Semaphore
    hung_up: Callable[[], bool]
    database: BaseDatabaseWrapper | None = None

    def take_turn(self) -> None:
        self.share.acquire()
        if (database := _free.get()) is None:
            database = connections.create_connection(DEFAULT_DB_ALIAS)
            database.inc_thread_sharing()
        elif database is not self.database:
            database.close_if_unusable_or_obsolete()
        connections[DEFAULT_DB_ALIAS] = self.database = database

    def end_turn(self) -> None:
        del connections[DEFAULT_DB_ALIAS]
        _free.put(self.database)
        self.share.release()


@contextmanager
def serving(caller: str, hung_up: Callable[[], bool]) -> Iterator[None]:
    """One request, in this thread. Those that name the same `caller` share a few turns."""
    share = _shares.setdefault(caller, threading.Semaphore(TURNS_PER_CALLER))
    _here.request = request = _Request(share, hung_up)
    request.take_turn()
    try:
        yield
    finally:
        _here.request = None
        request.end_turn()


@contextmanager
def aside() -> Iterator[None]:
    """Wait without a turn. The connection may be another afterwards, so keep no cursor open."""
    request: _Request | None = getattr(_here, "request", None)
    if request is None or connection.in_atomic_block:
        yield
        return
    request.end_turn()
    try:
        yield
    finally:
        request.take_turn()


def caller_hung_up() -> bool:
    request: _Request | None = getattr(_here, "request", None)
    return request is not None and request.hung_up()
