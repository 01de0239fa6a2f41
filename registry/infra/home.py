"""The data folder, and the one secret that lives outside the database: the master key."""

import hmac
import os
import re
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from registry.errors import SetupError

MASTER_KEY_BYTES = 32
KEY_ID_BYTES = 6


def data_dir() -> Path:
    chosen = os.environ.get("NULLGUARD_DATA_DIR") or platformdirs.user_data_dir("nullguard")
    return Path(chosen).expanduser().resolve()


def master_key_file() -> Path | None:
    """None if the keys are given in a variable."""
    if os.environ.get("NULLGUARD_MASTER_KEY"):
        return None
    chosen = os.environ.get("NULLGUARD_MASTER_KEY_FILE")
    return Path(chosen).expanduser().resolve() if chosen else data_dir() / "master-key.txt"


def master_keys() -> dict[str, bytes]:
    """The keys that this process is given, by id, in their order. None before the first run."""
    if path := master_key_file():
        written = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    else:
        written = os.environ["NULLGUARD_MASTER_KEY"]
    words = written.replace(",", " ").split()
    if not all(re.fullmatch(r"[0-9a-fA-F]{64}", word) for word in words):
        raise SetupError("A master key is 64 hexadecimal digits. Separate several with commas.")
    return {key_id(key): key for key in map(bytes.fromhex, words)}


def key_id(key: bytes) -> str:
    """A name for a master key that tells nothing of it."""
    return hmac.digest(key, b"id", "sha256")[:KEY_ID_BYTES].hex()


def session_secrets() -> list[str]:
    """Django's secret keys follow from the master keys, so that every machine has the same."""
    return [hmac.digest(key, b"sessions", "sha256").hex() for key in master_keys().values()]


def new_master_key() -> bytes:
    return secrets.token_bytes(MASTER_KEY_BYTES)


def write_keys(path: Path, keys: Sequence[bytes]) -> None:
    """Replace the file, whole or not at all, and be sure that it is on the disk."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        print(*(key.hex() for key in keys), sep="\n", file=draft, flush=True)
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
