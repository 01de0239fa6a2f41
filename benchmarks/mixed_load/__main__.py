"""Run five members against a new `nullguard up`: three polite, one greedy, one with awkward files.

PICTURES holds at least 16 pictures. Exits 1 if a job was lost, a 5xx or a wrong answer was given,
or a polite member's median lookup took over three times as long as on the idle registry.
"""

import os
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import psutil

from benchmarks.mixed_load.members import Awkward, Greedy, Member, Polite
from registry.cli.bootstrap import open_registry

MOST_SLOWDOWN = 3
IDLE_ROUNDS = 6
PICTURES_EACH = 4
# The variables that would lead to the operator's own registry.
OWN_STATE = ("DATABASE_URL", "BROKER_URL", "S3_BUCKET", "MASTER_KEY", "MASTER_KEY_FILE", "SITE_URL")


@click.command(help=__doc__)
@click.argument("pictures", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seconds", default=600.0, show_default=True, help="How long the load lasts.")
@click.option("--workers", default=1, show_default=True)
@click.option("--port", default=0, help="By default, a free one.")
@click.option("--without", multiple=True, type=click.Choice(["awkward", "crowd"]))
def main(pictures: Path, seconds: float, workers: int, port: int, without: tuple[str, ...]) -> None:
    files = [path.read_bytes() for path in sorted(pictures.iterdir())[: 4 * PICTURES_EACH]]
    if len(files) < 4 * PICTURES_EACH:
        raise click.UsageError(f"It needs {4 * PICTURES_EACH} pictures.")
    with tempfile.TemporaryDirectory(prefix="nullguard-load-") as data:
        os.environ |= {f"NULLGUARD_{name}": "" for name in OWN_STATE}
        os.environ |= {"NULLGUARD_DATA_DIR": data, "NULLGUARD_LOG_LEVEL": "WARNING"}
        open_registry()
        from benchmarks.speed.desk import serving
        from registry.runtime.server import allow_descriptors

        allow_descriptors()
        with serving(workers, port) as url:
            faults = _run(url, files, seconds, without)
    if faults:
        raise click.ClickException(" ".join(faults))


def _run(url: str, files: list[bytes], seconds: float, without: tuple[str, ...]) -> list[str]:
    over = threading.Event()
    polite = [Polite(url, _token(f"polite{number}"), over) for number in range(3)]
    greedy, awkward = Greedy(url, _token("greedy"), over), Awkward(url, _token("awkward"), over)
    for number, member in enumerate(polite, 1):
        member.prepare(files[number * PICTURES_EACH :][:PICTURES_EACH])
    suspects = [greedy.publish(picture)[1] for picture in files[2:PICTURES_EACH]]
    for member in polite:
        member.look_up("warming")
        member.mark("idle")
        for _ in range(IDLE_ROUNDS):
            member.look_up("idle")

    with ThreadPoolExecutor(6) as pool:
        running = [pool.submit(member.run, seed) for seed, member in enumerate(polite)]
        running.append(pool.submit(greedy.run, files[0], suspects))
        if "crowd" not in without:
            running.append(pool.submit(greedy.crowd))
        if "awkward" not in without:
            running.append(pool.submit(awkward.run, files[1]))
        try:
            peak, end = 0, time.monotonic() + seconds
            while time.monotonic() < end:
                time.sleep(1)
                peak = max(peak, _web_memory())
        finally:
            over.set()
    for task in running:
        task.result()
    for job in greedy.unfinished("mark"):
        print(
            f"The greedy member's long job had made {job['steps_done']} of {job['steps']} copies."
        )
    greedy.api.post("jobs/cancel/", json={"all": True}).raise_for_status()
    print(f"The web process took {peak / 10**6:.0f} MB at most.")
    return _report(polite, greedy, awkward)


def _report(polite: list[Polite], greedy: Greedy, awkward: Awkward) -> list[str]:
    faults = []
    print("\n| Member | Answers | Jobs |\n|---|---|---|")
    members = {f"Polite {number}": member for number, member in enumerate(polite, 1)}
    for name, member in (members | {"Greedy": greedy, "Awkward": awkward}).items():
        endings = _endings(member)
        print(f"| {name} | {_listed(member.statuses)} | {_listed(endings)} |")
        # An awkward file's own job may end in any way, so long as it ends.
        allowed = {"succeeded", {greedy: "cancelled", awkward: "refused"}.get(member)}
        if set(endings) - allowed - ({"failed"} if member is awkward else set()):
            faults.append(f"{name} lost a job.")
        if max(member.statuses, default=0) >= 500:
            faults.append(f"{name} got a 5xx.")
    if wrong := sum(member.wrong for member in polite):
        faults.append(f"{wrong} lookups did not name the right copy alone.")

    print("\n| A polite member's | Idle median | Loaded median | Ratio | Slowest | Jobs |")
    print("|---|---|---|---|---|---|")
    for kind in ("lookup", "mark"):
        idle, loaded = (
            [seconds for member in polite for seconds in member.seconds[f"{kind} {phase}"]]
            for phase in ("idle", "loaded")
        )
        if loaded:
            before, during = statistics.median(idle), statistics.median(loaded)
            print(
                f"| {kind} | {before:.2f} s | {during:.2f} s | {during / before:.1f}"
                f" | {max(loaded):.2f} s | {len(loaded)} |"
            )
        if kind == "lookup" and (not loaded or during > MOST_SLOWDOWN * before):
            faults.append("Polite members' lookups were too slow.")
    return faults


def _token(username: str) -> str:
    from registry.services.accounts import keys, tokens, users

    user = users.add(None, username, "member")
    keys.add(None, user)
    return tokens.create(user, "load", tokens.scopes_for(user))[1]


def _endings(member: Member) -> Counter[str]:
    from registry.models import Job

    statuses = {str(id): status for id, status in Job.objects.values_list("id", "status")}
    return Counter(statuses.get(id, "missing") for id in member.jobs)


def _web_memory() -> int:
    for process in reversed(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            if "registry.runtime.server" in process.cmdline() and not process.children():
                return process.memory_info().rss
    return 0


def _listed(counts: Counter[Any]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in sorted(counts.items()))


if __name__ == "__main__":
    main()
