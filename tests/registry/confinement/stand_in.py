"""What a decoder that has been taken over might try. Each is aimed at something a test has made."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from registry.confinement import inside, messages
from watermark_engine.errors import Refusal

SECRET = None


def succeeds(_, attempt, target) -> bool:
    try:
        attempt(target)
    except OSError:
        return False
    return True


def read(path):
    Path(path).read_bytes()


def write(path):
    Path(path).write_text("written")


def empty(path):
    os.close(os.open(path, os.O_RDONLY | os.O_TRUNC))


def connect(port):
    with socket.socket() as own:
        own.connect(("127.0.0.1", port))


def send_datagram(port):
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.sendto(b"hello", ("127.0.0.1", port))


def connect_by_path(path):
    with socket.socket(socket.AF_UNIX) as own:
        own.connect(str(path))


def open_up(path):
    Path(path).chmod(0o644)


def remove(path):
    Path(path).unlink()


def send_signal(pid):
    os.kill(pid, signal.SIGCONT)


def start_program(_):
    subprocess.run([sys.executable, "-c", ""])


def environment(_) -> dict[str, str]:
    return dict(os.environ)


def secret(_) -> str | None:
    return SECRET


def remember(_, value) -> None:
    global SECRET
    SECRET = value


def pid(_) -> int:
    return os.getpid()


def open_files(_) -> list[int]:
    return [number for number in range(3, 200) if succeeds(None, os.fstat, number)]


def pixels(data) -> np.ndarray:
    return np.frombuffer(data, np.uint8).reshape(2, -1).T


def refuse(_) -> None:
    raise Refusal("damaged", "It is damaged.")


def divide(_) -> float:
    return 1 / 0


def crash(_) -> None:
    ctypes.string_at(0)


def hang(_) -> None:
    time.sleep(60)


def hoard(_) -> None:
    hang(b"x" * 400_000_000)


def stall_halfway(_) -> None:
    inside._channel.sendall((2**32 - 1).to_bytes(4) + b"half")
    hang(None)


def return_another_type(_) -> int:
    return "text"


def return_too_few_pixels(_) -> np.ndarray:
    return (2, 2), b"abc"


def send_pickle(_) -> int:
    messages.send(inside._channel, pickle.dumps(1))
    return 1


def ask(_, times) -> list[bytes]:
    return [inside.ask(b"question") for _ in range(times)]
