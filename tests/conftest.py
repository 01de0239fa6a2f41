"""One real registry for the whole run: `nullguard up` on a temporary data folder.

The tests' own process opens the same folder, so a test can call services and read rows as well as
make requests. Nothing is rolled back: a test makes its own users and its own pictures.

With TEST_SERVICES=1, that registry runs on real PostgreSQL, Redis and S3 servers.
"""

import atexit
import os
import shutil
import tempfile
from contextlib import ExitStack

from registry.cli.bootstrap import open_registry
from tests.services import S3, Postgres, Redis

pytest_plugins = ["tests.registry.fixtures"]

for variable in [name for name in os.environ if name.startswith("NULLGUARD_")]:
    del os.environ[variable]
DATA_DIR = os.environ["NULLGUARD_DATA_DIR"] = tempfile.mkdtemp(prefix="nullguard-tests-")
# Threads that spin while they wait would take the cores from the registry's processes.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
cleanup = ExitStack()
atexit.register(cleanup.close)
cleanup.callback(shutil.rmtree, DATA_DIR)
if os.environ.get("TEST_SERVICES"):
    postgres, redis, s3 = (cleanup.enter_context(service()) for service in (Postgres, Redis, S3))
    os.environ |= postgres.new_database() | redis.variables | s3.new_folder()
# Test modules import models, which needs Django to be set up before they are collected.
open_registry()
