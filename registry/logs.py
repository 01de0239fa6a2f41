"""Log lines go to standard error, with anything shaped like a token blanked."""

import logging
import re
from typing import Any

# An invitation's token is part of a path, and Django logs the path of a request that fails.
TOKEN = re.compile(r"\b(ng[ti]_)[\w-]{20,}")
LINE = "%(asctime)s %(levelname)s %(name)s: %(message)s"


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return TOKEN.sub(r"\1[hidden]", super().format(record))


class WithoutHealthChecks(logging.Filter):
    """/healthz answers 503 during every start, which Django would log as an error."""

    def filter(self, record: logging.LogRecord) -> bool:
        return record.args != ("Service Unavailable", "/healthz")


def configuration(level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"()": RedactingFormatter, "fmt": LINE}},
        "filters": {"health": {"()": WithoutHealthChecks}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "django": {"handlers": [], "level": "ERROR"},
            "django.request": {"filters": ["health"]},
            "registry": {"level": level},
            "workers": {"level": level},
        },
    }
