"""The data folder, and the two secrets that live outside the database."""

import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

MASTER_KEY_BYTES = 32


def data_dir() -> Path:
    chosen = os.environ.get("NULLGUARD_DATA_DIR") or platformdirs.user_data_dir("nullguard")
    return Path(chosen).expanduser().resolve()


def secret_file(name: str) -> Path:
    default = data_dir() / f"{name.lower().replace('_', '-')}.txt"
    return Path(os.environ.get(f"NULLGUARD_{name}_FILE") or default)


def read_secret(name: str) -> str:
    """The secret from its variable, else from its file; empty before the first run."""
    if value := os.environ.get(f"NULLGUARD_{name}"):
        return value
    path = secret_file(name)
    return path.read_text().strip() if path.exists() else ""


def create_secret(name: str) -> None:
    """Write a new random secret, whole or not at all, and never over an existing one."""
    path = secret_file(name)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(MASTER_KEY_BYTES), file=draft, flush=True)
        os.fsync(draft.fileno())
        os.link(draft.name, path)
