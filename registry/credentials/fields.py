"""Values from a manifest. Anyone can write one, so none is trusted to have its proper type."""

from collections.abc import Iterator
from typing import Any

_LONGEST_TEXT = 500


def value_at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def list_at(value: Any, *path: str) -> list[Any]:
    found = value_at(value, *path)
    return found if isinstance(found, list) else []


def text_at(value: Any, *path: str) -> str:
    found = value_at(value, *path)
    # PostgreSQL cannot store a NUL in JSON.
    return found[:_LONGEST_TEXT].replace("\0", "") if isinstance(found, str) else ""


def assertions(manifest: Any, *labels: str) -> Iterator[Any]:
    """The data of each assertion that has one of these labels, in any version."""
    for assertion in list_at(manifest, "assertions"):
        if text_at(assertion, "label").startswith(labels):
            yield assertion.get("data")
