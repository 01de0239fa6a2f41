"""What each kind of member does, over and over, until the run's time is up."""

import io
import random
import socket
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle
from typing import Any

import httpx
from PIL import Image

from benchmarks.mixed_load import awkward

Json = dict[str, Any]
WAIT = {"Prefer": "wait=60"}
UNFINISHED = ("queued", "running")
RECIPIENTS, QUEUED_LOOKUPS = 2000, 149
WAITERS, STALLED_UPLOADS = 1000, 200
# A polite member's mean pause between jobs, and the share of them that are marks.
PAUSE_S, MARKS = 3.0, 0.2


class Member:
    def __init__(self, url: str, token: str, over: threading.Event) -> None:
        self.url, self.token, self.over = httpx.URL(url), token, over
        self.statuses: Counter[int] = Counter()
        self.jobs: list[str] = []
        self.api = httpx.Client(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=300,
            trust_env=False,
            event_hooks={"response": [lambda answer: self.statuses.update([answer.status_code])]},
        )

    def send(self, path: str, data: bytes, wait: bool = False, **fields: Any) -> Json:
        """The job, or the error if it was declined."""
        form: Json = {"files": {"image": ("picture", data)}, "data": fields}
        job = self.api.post(path, headers=WAIT if wait else None, **form).json()
        if "id" in job:
            self.jobs.append(job["id"])
        while wait and job.get("status") in UNFINISHED:
            job = self.api.get(job["url"], headers=WAIT).json()
        return job

    def unfinished(self, kind: str) -> list[Json]:
        asked = ({"kind": kind, "status": status, "page_size": "500"} for status in UNFINISHED)
        return [job for one in asked for job in self.api.get("jobs/", params=one).json()["results"]]

    def publish(self, picture: bytes) -> tuple[str, bytes]:
        """A new copy's id, and its file as a website would pass it on."""
        (copy,) = self.send("marks/", picture, wait=True)["result"]["copies"]
        marked = Image.open(io.BytesIO(self.api.get(copy["download_url"]).content))
        marked.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=85)
        return copy["id"], file.getvalue()


class Polite(Member):
    """Sends one job at a time, and waits for it."""

    def prepare(self, pictures: Sequence[bytes]) -> None:
        self.spare, self.wrong = pictures[0], 0
        self.copies = cycle([self.publish(picture) for picture in pictures[1:]])
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def look_up(self, phase: str) -> None:
        (id, suspect), started = next(self.copies), time.perf_counter()
        answer = self.send("lookups/", suspect, wait=True).get("result") or {"matches": []}
        self.seconds[f"lookup {phase}"].append(time.perf_counter() - started)
        self.wrong += [match["copy"] for match in answer["matches"]] != [id]

    def mark(self, phase: str) -> None:
        started = time.perf_counter()
        self.send("marks/", self.spare, wait=True, recipient=["Acme", "Globex"])
        self.seconds[f"mark {phase}"].append(time.perf_counter() - started)

    def run(self, seed: int) -> None:
        chance = random.Random(seed)
        while not self.over.wait(chance.expovariate(1 / PAUSE_S)):
            (self.mark if chance.random() < MARKS else self.look_up)("loaded")


class Greedy(Member):
    """Always has a long list of recipients and a pile of lookups in the queue."""

    def run(self, picture: bytes, suspects: Sequence[bytes]) -> None:
        names, turn = [f"Desk {number}" for number in range(RECIPIENTS)], cycle(suspects)
        while not self.over.is_set():
            if not self.unfinished("mark"):
                self.send("marks/", picture, recipient=names)
            for _ in range(QUEUED_LOOKUPS - len(self.unfinished("lookup"))):
                self.send("lookups/", next(turn))
            self.over.wait(5)

    def crowd(self) -> None:
        """Holds many waits for the long job, and many uploads with no token that stall."""
        form = "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 100000\r\n\r\n--x"
        # The sign-in page reads its form before it can tell who is calling.
        stalled = (
            f"POST /accounts/login/ HTTP/1.1\r\nHost: localhost\r\nCookie: csrftoken={'a' * 32}"
        )
        while not self.over.wait(1):
            for job in self.unfinished("mark")[:1]:
                wait = (
                    f"GET /api/v1/jobs/{job['id']}/ HTTP/1.1\r\nHost: localhost\r\n"
                    f"Authorization: Bearer {self.token}\r\nPrefer: wait=60\r\n\r\n"
                )
                self._hold([wait] * WAITERS + [f"{stalled}\r\n{form}"] * STALLED_UPLOADS)

    def _hold(self, requests: Sequence[str]) -> None:
        with ExitStack() as stack:
            held = []
            for request in requests:
                address = self.url.host, self.url.port or 80
                held.append(stack.enter_context(socket.create_connection(address, timeout=120)))
                held[-1].sendall(request.encode())
            self.over.wait(55)
            for connection in held:
                connection.shutdown(socket.SHUT_WR)
            for connection in held:
                self.statuses[int(connection.recv(4096).split()[1])] += 1


class Awkward(Member):
    """Sends the files that have brought workers down, and requests that are over the limits."""

    def run(self, picture: bytes) -> None:
        channels = awkward.many_channels()
        requests: list[tuple[str, bytes, Json]] = [
            ("marks/", channels, {}),
            ("marks/", awkward.swollen_metadata(picture), {}),
            ("lookups/", awkward.ribbon(picture), {}),
            ("lookups/", channels, {}),
            ("marks/", picture, {"recipient": list(map(str, range(12_000)))}),
        ]
        for path, data, fields in cycle(requests):
            self.send(path, data, wait=True, **fields)
            if self.over.wait(PAUSE_S):
                return
