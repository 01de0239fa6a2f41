"""A registry that is run and examined from outside, as its operator would."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from functools import cached_property
from itertools import count

import psutil
import psycopg

from tests.pictures import photo
from tests.registry.support import (
    NULLGUARD,
    PATIENCE_S,
    Person,
    api_client,
    encode,
    eventually,
    stripped,
)
from tests.services import free_ports, kill_tree


def picture(seed, side=192):
    return encode(photo(seed, side, side), compress_level=1)


def traced(person, marked):
    """The copies that are named for this file, once its metadata is gone."""
    return [match["copy"] for match in person.lookup(stripped(marked))["matches"]]


class Deployment:
    def __init__(self, folder, variables):
        folder.mkdir()
        self.folder, self.variables = folder, variables
        self.processes, self.machines = [], count()
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "log.txt"
        self.data = folder / "data"
        self.is_shared = "NULLGUARD_DATABASE_URL" in variables

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def environment(self, **variables):
        """With shared services, each process gets an empty data folder, like another machine."""
        data = self.folder / f"machine{next(self.machines)}" if self.is_shared else self.data
        inherited = {name: value for name, value in os.environ.items() if "NULLGUARD_" not in name}
        chosen = {"NULLGUARD_DATA_DIR": data} | self.variables | variables
        return inherited | {name: str(value) for name, value in chosen.items()}

    def run(self, *arguments, **variables):
        command = [NULLGUARD, *map(str, arguments)]
        environment = self.environment(**variables)
        return subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=PATIENCE_S
        )

    def output(self, *arguments, **variables):
        done = self.run(*arguments, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def spawn(self, *arguments, **variables):
        with self.log.open("a") as log:
            command, environment = [NULLGUARD, *map(str, arguments)], self.environment(**variables)
            self.processes.append(
                subprocess.Popen(command, stdout=log, stderr=log, env=environment)
            )
        return self.processes[-1]

    def start(self, workers=1, **variables):
        ready = self.announcements() + (1 + workers if self.is_shared else 1)
        if self.is_shared:
            started = [self.spawn("web", "--port", self.port, "--processes", 1, **variables)]
            one_core = {"OMP_NUM_THREADS": 1, "OPENCV_FOR_THREADS_NUM": 1}
            started += [self.spawn("worker", **one_core, **variables) for _ in range(workers)]
        else:
            started = [self.spawn("up", "--port", self.port, "--workers", workers, **variables)]
        self.await_announcements(ready, started)
        return self

    def announcements(self):
        self.log.touch()
        return len(re.findall("is running at|The worker is ready", self.log.read_text()))

    def await_announcements(self, number, processes):
        def announced():
            assert all(process.poll() is None for process in processes), self.log.read_text()
            return self.announcements() >= number

        eventually(announced)

    def kill(self):
        """Every process at once, as a power cut would."""
        while self.processes:
            process = self.processes.pop()
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()

    def workers(self):
        supervisors = [psutil.Process(one.pid) for one in self.processes if one.poll() is None]
        ready = {
            name.rpartition(":")[2] for (name,) in self.sql("SELECT name FROM registry_worker")
        }
        return [child for one in supervisors for child in one.children() if str(child.pid) in ready]

    def sql(self, *statements):
        """The last statement's rows."""
        if self.is_shared:
            connection = psycopg.connect(self.variables["NULLGUARD_DATABASE_URL"])
        else:
            connection = sqlite3.connect(self.data / "registry.sqlite3", timeout=60)
        with closing(connection), connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def count(self, table, where="TRUE"):
        return self.sql(f"SELECT count(*) FROM registry_{table} WHERE {where}")[0][0]

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line[:1] == "{"]

    @cached_property
    def admin(self):
        token = self.output("admin-token", "operator").strip()
        api = api_client(self.url, token)
        user = api.get("users/me/").raise_for_status().json()
        return Person(user, api.post("keys/", json={"user": user["id"]}).json(), token, api)

    def member(self, name):
        """Made as an admin, which is how a command can give them a token, and then demoted."""
        token = self.output("admin-token", name).strip()
        api = api_client(self.url, token)
        user = api.get("users/me/").json()
        key = self.admin.api.post("keys/", json={"user": user["id"]}).json()
        self.admin.api.patch(f"users/{user['id']}/", json={"role": "member"}).raise_for_status()
        return Person(user, key, token, api)

    def expire_cut_off_uploads(self):
        """An upload whose request was cut off is kept for half an hour: let that time pass."""
        cut_off = "pending AND job_id IS NULL"
        self.sql(f"UPDATE registry_blob SET expires_at = created_at WHERE {cut_off}")

    def require_no_orphans(self):
        """Every file has a row, and every row expires or is a part of an asset or a copy."""
        eventually(lambda: not self.count("job", "finished_at IS NULL"))
        eventually(lambda: not self.count("blob", "pending"))
        uses = {
            "asset": ("original", "reference", "descriptors", "thumbnail"),
            "copy": ("file", "manifest_store"),
        }
        used = " UNION ".join(
            f"SELECT {use}_id FROM registry_{table} WHERE {use}_id IS NOT NULL"
            for table in uses
            for use in uses[table]
        )
        assert not self.count("blob", f"expires_at IS NULL AND id NOT IN ({used})")
        sizes = "SELECT coalesce(sum(size), 0) FROM registry_blob"
        assert self.sql(f"SELECT sum(stored_bytes) - ({sizes}) FROM registry_share") == [(0,)]
        assert "files: ok" in self.output("doctor", "--deep")
