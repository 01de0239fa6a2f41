"""An upload's earlier manifests give away no more than its metadata may."""

import base64
import zlib

import pytest

from registry.credentials.reading import read_credentials
from tests.registry.credentials.support import JPEG, TRUST, foreign, sign

ENCODED = base64.b64encode(zlib.compress(JPEG)).decode()
CONTEXT = {"exifEX": "http://cipa.jp/exif/1.0/", "dc": "http://purl.org/dc/elements/1.1/"}


def described(label, fields):
    return {"label": label, "kind": "Json", "data": {"@context": CONTEXT, **fields}}


CREDIT = described("cawg.metadata", {"dc:rights": "(c) Example Press"})


@pytest.mark.parametrize(
    ("label", "field", "secret"),
    [
        ("stds.exif", "exifEX:BodySerialNumber", "SN-4711-0815"),
        ("stds.exif", "exifEX:CameraOwnerName", "The camera's owner"),
        ("stds.iptc", "dc:description", ENCODED),
        ("com.example.camera", "unit", "SN-4711-0815"),
    ],
    ids=["serial number", "owner", "preview", "maker's own"],
)
def test_private_assertions_are_redacted_and_the_credit_stays(label, field, secret):
    upload = foreign(assertions=[CREDIT, described(label, {field: secret})])
    assert secret.encode() in upload

    signed = sign(upload=upload)

    assert secret.encode() not in signed.data
    assert b"(c) Example Press" in signed.data
    assert read_credentials(signed.data, TRUST).state == "ours"
    assert len(signed.summary["history"]) == 1
    assert any(note.startswith("Private data") for note in signed.notes)


def test_a_serial_number_in_an_action_costs_the_history():
    edited = {"action": "c2pa.edited", "parameters": {"com.example.serialNumber": "SN-4711-0815"}}
    upload = foreign(assertions=[{"label": "c2pa.actions.v2", "data": {"actions": [edited]}}])
    assert b"SN-4711-0815" in upload

    signed = sign(upload=upload)

    assert b"SN-4711-0815" not in signed.data
    assert (read_credentials(signed.data, TRUST).state, signed.summary["history"]) == ("ours", [])
