"""What a manifest says, and how one is read."""

import base64
import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.credentials.manifests import (
    BINDING_ALG,
    Declarations,
    Trust,
    active_manifest,
)
from registry.credentials.reading import context, read_credentials, read_store
from tests.engine.imaging.laden import LADEN, holds_thumbnail
from tests.engine.imaging.samples import marked
from tests.registry.credentials.support import (
    JPEG,
    OURS,
    PIXELS,
    STRANGER,
    TRUST,
    flipped,
    foreign,
    sign,
)
from tests.registry.support import encode, opened

JPEG_START = b"\xff\xd8\xff"
SIGNED = sign()
PLACE = {
    "label": "stds.exif",
    "kind": "Json",
    "data": {"@context": {"exif": "http://ns.adobe.com/exif/1.0/"}, "exif:GPSLatitude": "51,28.6N"},
}


def state(data, trust=TRUST):
    return read_credentials(data, trust).state


@pytest.mark.parametrize("name", LADEN)
def test_every_format_is_signed_with_no_unmarked_picture_in_it(name):
    rendition = marked(LADEN[name])
    signed = sign(rendition.data, upload=LADEN[name])
    credentials = read_credentials(signed.data, TRUST)
    assert (credentials.state, credentials.summary) == ("ours", signed.summary)
    assert opened(signed.data).tobytes() == opened(rendition.data).tobytes()
    assert not holds_thumbnail(signed.data)
    # Nothing is added but the manifest, which is mostly padding and has no room for a picture.
    assert len(signed.data) - len(rendition.data) < len(signed.manifest) + 2000
    assert len(signed.manifest.replace(b"\0", b"")) < 4000


def test_the_manifest_records_the_upload_the_mark_and_the_binding():
    store = read_store(SIGNED.data, "image/jpeg", context())
    manifest = store["manifests"][SIGNED.manifest_id]
    assert [each["relationship"] for each in manifest["ingredients"]] == ["parentOf"]
    assert SIGNED.summary["actions"] == ["c2pa.opened", "c2pa.watermarked.bound"]
    assert manifest["assertions"][1]["data"] == {
        "alg": BINDING_ALG,
        "blocks": [{"scope": {}, "value": SIGNED.summary["binding"]}],
        "pad": "",
    }
    assert (SIGNED.summary["ai"], SIGNED.summary["do_not_train"]) == (None, False)


@pytest.mark.parametrize("ai", ["generated", "edited"])
def test_declarations_are_read_back(ai):
    declared = Declarations(ai, 'Model "5"', "© Café 写真", do_not_train=True)
    summary = read_credentials(sign(declared=declared).data, TRUST).summary
    assert {name: summary[name] for name in vars(declared)} == vars(declared)


def test_each_state_is_told_apart():
    strangers = sign(identity=STRANGER).data
    assert state(JPEG) == state(encode(PIXELS, "BMP")) == state(b"junk") == "none"
    assert state(strangers) == "untrusted"
    assert state(strangers, Trust(TRUST.ours, anchors=STRANGER.chain)) == "trusted"
    assert state(SIGNED.data, Trust(TRUST.ours, anchors=STRANGER.chain)) == "ours"
    assert state(SIGNED.data, Trust((STRANGER.chain, OURS.chain))) == "ours"


def test_changed_pixels_are_invalid_but_the_manifest_is_still_known_as_ours():
    credentials = read_credentials(flipped(SIGNED.data, len(SIGNED.data) - 50), TRUST)
    assert (credentials.state, credentials.signed_here) == ("invalid", True)
    assert credentials.reasons == ("The file has changed since it was signed.",)


def test_a_changed_binding_is_not_taken_as_signed_here():
    at = SIGNED.data.index(SIGNED.summary["binding"].encode())
    credentials = read_credentials(flipped(SIGNED.data, at), TRUST)
    assert (credentials.state, credentials.signed_here) == ("invalid", False)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(24, 3500))
def test_a_corrupted_manifest_never_says_anything_new_and_can_be_marked(at):
    upload = flipped(SIGNED.data, at)
    credentials = read_credentials(upload, TRUST)
    if credentials.signed_here:
        assert credentials.binding == SIGNED.summary["binding"]
    assert state(sign(upload=upload).data) == "ours"


def test_history_is_carried_without_its_thumbnail_or_position():
    upload = foreign(assertions=[PLACE])
    assert upload.count(JPEG_START) == 2
    signed = sign(upload=upload)
    assert state(signed.data) == "ours"
    assert signed.data.count(JPEG_START) == 1
    assert b"51,28.6N" not in signed.data
    assert [earlier["signer"] for earlier in signed.summary["history"]] == ["Another registry"]
    assert len(signed.notes) == 2
    assert b"51,28.6N" in sign(upload=upload, keep_gps=True).data

    again = sign(upload=signed.data)
    assert (state(again.data), len(again.summary["history"]), again.notes) == ("ours", 2, ())
    alone = active_manifest(again.manifest)
    assert again.manifest.endswith(alone[100:])
    assert alone.count(b"c2pa.claim") == 1 < again.manifest.count(b"c2pa.claim")


def test_a_signers_logo_does_not_cost_the_history():
    logo = {"name": "Editor", "icon": {"format": "image/png", "identifier": "logo"}}
    signed = sign(upload=foreign(claim_generator_info=[logo]))
    assert [earlier["generator"] for earlier in signed.summary["history"]] == ["Editor"]


def test_a_tampered_parent_is_carried_with_what_is_wrong_with_it():
    upload = foreign()
    signed = sign(upload=flipped(upload, len(upload) - 50))
    assert state(signed.data) == "ours"
    assert signed.summary["parent_problems"] == ["The file has changed since it was signed."]
    assert "invalid" in signed.notes[0]


def test_a_parent_that_cannot_be_read_is_recorded_by_its_hash():
    upload = foreign().replace(b"created_assertions", b"created_!ssertions")
    signed = sign(upload=upload)
    assert (state(upload), state(signed.data)) == ("invalid", "ours")
    assert hashlib.sha256(upload).hexdigest().encode() in signed.manifest
    assert (signed.summary["history"], signed.data.count(JPEG_START)) == ([], 1)
    assert "Only the upload's hash" in signed.notes[-1]


def test_a_parent_with_a_picture_that_cannot_be_redacted_is_recorded_by_its_hash():
    signed = sign(upload=foreign(title=base64.b64encode(JPEG).decode()))
    assert b"/9j/" not in signed.data
    assert "Only the upload's hash" in signed.notes[-1]
