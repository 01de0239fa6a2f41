"""A release's registry, put where today's code can be run on it."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.operations.deployment import Deployment
from tests.released.visitors import Visitor, sha256

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/record.json"))


class Installation(Deployment):
    """Empty until it is unpacked or restored to. Its database is SQLite, unless given a server."""

    def __init__(self, release, folder, postgres=None, locale="C"):
        self.release, self.postgres = release, postgres
        self.record = json.loads((release / "record.json").read_bytes())
        variables = {
            "NULLGUARD_DATA_DIR": folder / "data",
            "NULLGUARD_MASTER_KEY": (release / "master-key.txt").read_text(),
        }
        super().__init__(folder, variables | (postgres.new_database(locale) if postgres else {}))

    def unpack(self):
        """As the release left it."""
        shutil.copytree(self.release / "backup" / "files", self.data / "files")
        shutil.copy(self.release / "registry.txt", self.data / "files")
        if self.postgres:
            url, dump = self.variables["NULLGUARD_DATABASE_URL"], self.release / "postgres.dump"
            subprocess.run([self.postgres.binary("pg_restore"), "-O", "-d", url, dump], check=True)
        else:
            shutil.copy(self.release / "registry.sqlite3", self.data)
        return self

    def api(self, name):
        return Visitor(self.url, self.record["people"][name]["token"])

    def migrations(self):
        rows = self.sql("SELECT name FROM django_migrations WHERE app = 'registry'")
        return sorted(name for (name,) in rows)

    def state(self):
        """Enough to show that nothing was upgraded, recorded or erased."""
        files = (path for path in (self.data / "files").rglob("*") if path.is_file())
        digests = {path: sha256(path.read_bytes()) for path in files}
        return self.migrations(), self.count("auditevent"), self.count("blob"), digests
