"""What is said of a file that fails its checks."""

import hashlib

import pytest

from registry.credentials import reasons
from registry.credentials.reading import read_credentials
from tests.registry.credentials.support import JPEG, TRUST, flipped, foreign, sign

CHANGED = "The file has changed since it was signed."
# The library puts the manifest after the JFIF segment.
MANIFEST_AT = 20
GAIN_MAP, VIDEO = b"gain map" * 40, b"\0\0\0\x18ftypmp42" * 40


def data_hash(label, covered, *exclusions):
    ranges = [{"start": start, "length": length} for start, length in exclusions]
    digest = list(hashlib.sha256(covered).digest())
    return {
        "label": label,
        "data": {"alg": "sha256", "hash": digest, "pad": [], "exclusions": ranges},
    }


def signed_around_itself(data, assertions):
    """Signs until the assertions, which depend on the manifest's length, have the right one."""
    length = 0
    for _ in range(20):
        signed = foreign(data, assertions(length))
        if length == len(signed) - len(data):
            return signed
        length = len(signed) - len(data)
    raise AssertionError("The manifest's length never settled.")


@pytest.fixture(scope="module")
def camera_file():
    """Some cameras leave the segment before the manifest out of the hash as well."""
    covered = JPEG[:2] + JPEG[MANIFEST_AT:]
    return signed_around_itself(
        JPEG, lambda length: [data_hash("c2pa.hash.data", covered, (2, MANIFEST_AT - 2 + length))]
    )


@pytest.fixture(scope="module")
def motion_photo():
    def assertions(length):
        label, parts, offset = "c2pa.hash.data.part", [], 0
        for suffix, size in (("", len(JPEG) + length), ("__1", len(GAIN_MAP)), ("__2", len(VIDEO))):
            url = f"self#jumbf=c2pa.assertions/{label}{suffix}"
            location = {"byteOffset": offset, "length": size}
            parts.append({"location": location, "hashAssertion": {"url": url}})
            offset += size
        return [
            data_hash(label, JPEG, (MANIFEST_AT, length)),
            data_hash(label, GAIN_MAP),
            data_hash(label, VIDEO),
            {"label": "c2pa.hash.multi-asset", "data": {"parts": parts}},
        ]

    return signed_around_itself(JPEG + GAIN_MAP + VIDEO, assertions)


def reasons_for(data):
    credentials = read_credentials(data, TRUST)
    assert credentials.state == "invalid"
    return credentials.reasons


def test_a_rejected_exclusion_is_not_called_a_change(camera_file):
    (reason,) = reasons_for(camera_file)

    assert reason.startswith("The bytes that were signed are intact")
    marked = sign(upload=camera_file)
    assert marked.summary["parent_problems"] == [reason]
    assert reason in marked.notes[0]


def test_a_changed_file_with_a_rejected_exclusion_is_not_called_intact(camera_file):
    assert reasons_for(flipped(camera_file, len(camera_file) - 50)) == (CHANGED,)


@pytest.mark.parametrize("removed", [VIDEO, GAIN_MAP + VIDEO], ids=["video", "both"])
def test_a_motion_photo_without_its_video_is_not_called_changed(motion_photo, removed):
    still = motion_photo.removesuffix(removed)

    assert read_credentials(motion_photo, TRUST).state == "untrusted"
    (reason,) = reasons_for(still)
    assert reason.startswith("The picture's signed bytes are intact")
    # Once it is only a parent, its bytes are not there to be checked.
    assert sign(upload=still).summary["parent_problems"] == [reasons.HASH_FAILED]


def test_a_motion_photo_is_called_intact_only_if_every_part_that_is_left_is(motion_photo):
    still = motion_photo.removesuffix(VIDEO)

    assert reasons_for(flipped(still, len(still) - len(GAIN_MAP) - 50)) == (CHANGED,)
    for damaged in (flipped(still, len(still) - 5), still + b"more", motion_photo + b"more"):
        assert reasons_for(damaged) == (reasons.HASH_FAILED,)


def test_part_hashes_that_were_not_signed_show_nothing(motion_photo):
    def written(picture):
        """The library writes a list of bytes as CBOR integers, whose length varies."""
        return b"".join(bytes([24, n] if n > 23 else [n]) for n in hashlib.sha256(picture).digest())

    edits = (flipped(JPEG, len(JPEG) - back) for back in range(50, 150))
    edited = next(each for each in edits if len(written(each)) == len(written(JPEG)))
    forged = motion_photo.removesuffix(VIDEO).replace(JPEG[-200:], edited[-200:])

    said = reasons_for(forged.replace(written(JPEG), written(edited)))

    assert said == (reasons.HASH_FAILED, "Part of the manifest does not match what was signed.")


def test_a_fault_in_the_history_is_not_laid_on_the_newest_manifest():
    earlier = foreign(assertions=[{"label": "org.example.note", "data": {"note": "original"}}])
    opened = {"action": "c2pa.opened", "parameters": {"ingredientIds": ["source"]}}
    source = {"relationship": "parentOf", "label": "source"}
    later = foreign(actions={"actions": [opened]}, sources=[(source, earlier)])

    said = reasons_for(later.replace(b"original", b"replaced"))

    assert all("earlier manifest" in reason for reason in said)


def test_an_old_style_ingredient_keeps_its_failures():
    statuses = [{"code": "claimSignature.validated"}, {"code": "assertion.dataHash.mismatch"}]

    assert reasons.explain({"validation_status": statuses}, {}) == [reasons.HASH_FAILED]
