"""The speed benchmark still runs, and leaves the operator's own registry alone."""

import os
import subprocess
import sys

from tests.pictures import photo
from tests.registry.support import encode


def test_the_parts_that_fill_a_registry_print_their_ratios(tmp_path):
    pictures, data = tmp_path / "pictures", tmp_path / "data"
    pictures.mkdir()
    for seed in range(11):
        (pictures / f"{seed}.png").write_bytes(encode(photo(seed)))

    options = ["--scale=0.002", "--part=copies", "--part=rows"]
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.speed", pictures, pictures, *options],
        env=os.environ | {"NULLGUARD_DATA_DIR": str(data)},
        text=True,
    )

    assert "| Look up a crop |" in printed
    assert "| Audit log |" in printed
    assert not data.exists()
