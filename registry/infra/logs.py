"""Log lines go to standard error, as text or JSON, with anything shaped like a token blanked."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

# An invitation's token is part of a path, and Django logs the path of a request that fails.
TOKEN = re.compile(r"\b(ng[ti]_)[\w-]{20,}")
LINE = "%(asctime)s %(levelname)s %(name)s: %(message)s"

_context: ContextVar[dict[str, str]] = ContextVar("log context")


@contextmanager
def about(**ids: str) -> Iterator[None]:
    """Every JSON line logged inside carries these ids."""
    token = _context.set(ids)
    try:
        yield
    finally:
        _context.reset(token)


def request_id() -> str:
    return _context.get({}).get("request_id", "")


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _redacted(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _redacted(record.getMessage()),
            **_context.get({}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = _redacted(self.formatException(record.exc_info))
        return json.dumps(line)


def _redacted(text: str) -> str:
    return TOKEN.sub(r"\1[hidden]", text)


class WithoutRepeats(logging.Filter):
    """Django logs each 5xx answer, /healthz's during a start included. Keep those with a cause."""

    def filter(self, record: logging.LogRecord) -> bool:
        return bool(record.exc_info)


def configuration(level: str, format: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"()": RedactingFormatter, "fmt": LINE},
            "json": {"()": JsonFormatter},
        },
        "filters": {"causes": {"()": WithoutRepeats}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": format}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "django": {"handlers": [], "level": "ERROR"},
            "django.request": {"filters": ["causes"]},
            # gunicorn too logs the path of a request that fails.
            "gunicorn.error": {"handlers": ["stderr"], "propagate": False},
            "registry": {"level": level},
            "workers": {"level": level},
        },
    }
