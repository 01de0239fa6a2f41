"""What the engine is handed of an asset."""

import numpy as np
import pytest
from PIL import Image

from registry.models import Asset, Blob, Key
from registry.services.custody import blobs
from registry.services.lookups.catalogue import AssetRecords
from tests.engine.judging.test_independence import reachable_from
from tests.registry.support import encode, opened, unreadable


def record_of(asset):
    return AssetRecords(decode=None).records([asset])[asset]


def test_an_original_is_upright_and_is_read_only_when_asked_for(member, new_picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    upload = encode(opened(new_picture(384, 256)), "JPEG", quality=95, exif=exif)
    asset = member.mark(upload)["asset"]

    record = record_of(asset)

    assert (record.original.width, record.original.height) == (256, 384)
    assert not any(isinstance(thing, Asset | Blob | Key) for thing in reachable_from(record))
    assert record.original.read() == upload
    with unreadable(Asset.objects.get(id=asset).original):
        assert record.original.read() is None
    member.api.delete(f"assets/{asset}/original/").raise_for_status()
    discarded = record_of(asset).original
    assert (record.original.read(), discarded.read(), discarded.width) == (None, None, 256)


@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_a_reference_is_served_as_what_it_is(member, new_picture, format):
    asset = member.mark(new_picture())["asset"]
    stored = encode(np.zeros((32, 32, 4 if format == "webp" else 3), np.uint8), format)
    blobs.keep([(blob := blobs.put(stored)).id])
    Asset.objects.filter(id=asset).update(reference=blob)

    served = member.api.get(f"assets/{asset}/reference/")

    assert (served.content, served.headers["Content-Type"]) == (stored, f"image/{format}")
