"""A Celery transport in one SQLite file, so that there is no broker to install.

An idle poll is one read that takes no lock, so workers can poll every few milliseconds. kombu's
own SQL transport takes the write lock for each poll, and never deletes a delivered message.
"""

import json
import sqlite3
from functools import cached_property
from queue import Empty
from typing import Any

from django.conf import settings
from kombu.transport import virtual

SCHEMA = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=NORMAL;
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, queue, payload);
CREATE INDEX IF NOT EXISTS messages_by_queue ON messages (queue, id);
"""


def connect() -> sqlite3.Connection:
    path = settings.DATA_DIR / "broker.sqlite3"
    # kombu lends a channel to one thread at a time, but not always to the same one.
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    database.executescript(SCHEMA)
    return database


class Channel(virtual.Channel):
    @cached_property
    def database(self) -> sqlite3.Connection:
        return connect()

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        insert = "INSERT INTO messages (queue, payload) VALUES (?, ?)"
        self.database.execute(insert, (queue, json.dumps(message)))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = "SELECT id, payload FROM messages WHERE queue = ? ORDER BY id LIMIT 1"
        for number, payload in self.database.execute(oldest, (queue,)).fetchall():
            # The worker whose delete counts is the one that gets the message.
            if self.database.execute("DELETE FROM messages WHERE id = ?", (number,)).rowcount:
                return json.loads(payload)
        raise Empty

    def _size(self, queue: str) -> int:
        count = "SELECT count(*) FROM messages WHERE queue = ?"
        return self.database.execute(count, (queue,)).fetchone()[0]

    def _purge(self, queue: str) -> int:
        return self.database.execute("DELETE FROM messages WHERE queue = ?", (queue,)).rowcount


class Transport(virtual.Transport):
    Channel = Channel
    # Trades a job's wait to start against an idle worker's use of a core.
    polling_interval = 0.01
    driver_type = "sql"
    driver_name = "sqlite"
    connection_errors = (sqlite3.OperationalError,)
