"""One real registry for the whole run: `nullguard up` on a temporary data folder.

The tests' own process opens the same folder, so a test can call services and read rows as well as
make requests. Nothing is rolled back: a test makes its own users and its own pictures.
"""

import os
import shutil
import tempfile

from registry.cli.bootstrap import open_registry

pytest_plugins = ["tests.registry.fixtures"]

for variable in [name for name in os.environ if name.startswith("NULLGUARD_")]:
    del os.environ[variable]
DATA_DIR = os.environ["NULLGUARD_DATA_DIR"] = tempfile.mkdtemp(prefix="nullguard-tests-")
# Test modules import models, which needs Django to be set up before they are collected.
open_registry()


def pytest_unconfigure(config):
    shutil.rmtree(DATA_DIR)
