"""An independent implementation of C2PA accepts our files."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from registry.credentials.manifests import Declarations
from tests.engine.imaging.samples import marked, opened, saved
from tests.registry.credentials.support import PIXELS, sign

HERE = Path(__file__).parent


def with_changed_pixel(signed, name):
    """The file's own manifest, around pixel data in which one pixel differs."""
    image = opened(signed).convert("RGB")
    image.putpixel((5, 5), tuple(255 - level for level in image.getpixel((5, 5))))
    other = saved(image, name, quality=95)
    if name == "JPEG":
        return signed[: signed.rindex(b"\xff\xdb\0\x43\0")] + other[other.index(b"\xff\xdb") :]
    return signed[: signed.index(b"IDAT") - 4] + other[other.index(b"IDAT") - 4 :]


@pytest.mark.skipif(
    not (HERE / "node_modules").exists() and not os.environ.get("CI"),
    reason="needs: npm install --no-package-lock --prefix tests/registry/credentials",
)
@pytest.mark.parametrize("name", ["JPEG", "PNG"])
def test_c2pa_ts_accepts_our_file_and_rejects_a_changed_pixel(name, tmp_path):
    upload = saved(PIXELS, name)
    declared = Declarations("edited", "A model", "A credit", do_not_train=True)
    signed = sign(marked(upload).data, upload, declared=declared).data
    remarked = sign(marked(signed).data, signed).data
    changed = with_changed_pixel(signed, name)
    assert opened(changed).getpixel((5, 5)) != opened(signed).getpixel((5, 5))
    paths = [tmp_path / str(number) for number in range(3)]
    for path, data in zip(paths, (signed, remarked, changed), strict=True):
        path.write_bytes(data)

    run = subprocess.run(["node", HERE / "validate.js", *paths], capture_output=True, check=True)

    assert json.loads(run.stdout) == [
        {"valid": True, "failures": []},
        {"valid": True, "failures": []},
        {"valid": False, "failures": ["assertion.dataHash.mismatch"]},
    ]
