"""The validator's failures in plain words, which say no more than its evidence shows."""

import base64
import hashlib
from typing import Any

from registry.credentials.fields import assertions, list_at, text_at, value_at

# The validator gives these codes for a changed file, and also where it objects to how an intact
# file was hashed. Only its explanation tells which.
FILE_HASH_CODES = tuple(f"assertion.{kind}Hash.mismatch" for kind in ("data", "bmff", "boxes"))
_HASHES_DIFFER = ("Hashes do not match", "hash mismatch")
_EXCLUSION_REJECTED = "exclusion does not match"

CHANGED = "The file has changed since it was signed."
HASH_FAILED = (
    "The file did not pass the check of its signed hash, which alone does not show that the"
    " picture was changed."
)
UNSIGNED_BYTES = (
    "The bytes that were signed are intact, but the signature leaves out other bytes than just the"
    " manifest, which the validator does not accept. Nothing vouches for those bytes."
)
PART_REMOVED = (
    "The picture's signed bytes are intact, but something that followed them in the file, such as"
    " a motion photo's video, has been removed."
)
_SENTENCES = {
    **dict.fromkeys(FILE_HASH_CODES, HASH_FAILED),
    # This code is also given for a signature or a certificate that the validator cannot use.
    "claimSignature.mismatch": "The manifest's signature could not be verified.",
    "assertion.hashedURI.mismatch": "Part of the manifest does not match what was signed.",
    "assertion.missing": "Part of the manifest is missing.",
    "ingredient.manifest.missing": "An earlier manifest that it refers to is missing.",
    "ingredient.manifest.mismatch": "An earlier manifest does not match the one that was taken in.",
    "signingCredential.expired": (
        "The certificate has expired or is not valid yet, and no accepted time-stamp shows that it"
        " was valid at signing."
    ),
    "claimSignature.outsideValidity": "Nothing shows that its certificate was valid at signing.",
    "signingCredential.invalid": "The validator does not accept the certificate.",
    "signingCredential.ocsp.revoked": "The certificate has been revoked.",
}
_MULTI_ASSET = "c2pa.hash.multi-asset"


def failed_codes(checked: Any) -> list[str]:
    """Of a manifest store, or of an ingredient when it was taken in."""
    own, earlier = _failures(checked)
    return list(dict.fromkeys(text_at(status, "code") for status in own + earlier))


def for_code(code: str) -> str:
    return _SENTENCES.get(code, f"A check failed: {code}.")


def explain(checked: Any, manifests: dict[str, Any], file: bytes | None = None) -> list[str]:
    """Why a manifest store or an ingredient failed. An ingredient's `file` is not at hand."""
    own, earlier = _failures(checked)
    sentences = [for_code(code) for code in _codes(own) if code not in FILE_HASH_CODES]
    for code in _codes(earlier):
        if code.startswith("ingredient."):
            sentences.append(for_code(code))
        elif code not in FILE_HASH_CODES:
            sentences.append(f"In an earlier manifest: {for_code(code)}")
    if hashes := [each for each in own + earlier if text_at(each, "code") in FILE_HASH_CODES]:
        # The parts' hashes show nothing unless the manifest that holds them passed every check.
        is_sound = not sentences
        manifest = manifests.get(text_at(checked, "active_manifest"))
        sentences.insert(0, _hash_reason(checked, hashes, manifest, file if is_sound else None))
    return list(dict.fromkeys(sentences))


def _failures(checked: Any) -> tuple[list[Any], list[Any]]:
    """The failed checks of the manifest, then of its history. An unknown signer is not one."""
    results = value_at(checked, "validation_results")
    # Before version 2.1 of C2PA, an ingredient had one flat list.
    own = list_at(results, "activeManifest", "failure")
    if results is None:
        own = list_at(checked, "validation_status")
    earlier = [
        status
        for delta in list_at(results, "ingredientDeltas")
        for status in list_at(delta, "validationDeltas", "failure")
    ]
    return [*filter(_is_failure, own)], [*filter(_is_failure, earlier)]


def _is_failure(status: Any) -> bool:
    harmless = (".untrusted", ".trusted", ".match", ".validated", ".insideValidity", ".skipped")
    return not text_at(status, "code").endswith(harmless)


def _codes(statuses: list[Any]) -> list[str]:
    return [text_at(status, "code") for status in statuses]


def _hash_reason(checked: Any, failures: list[Any], manifest: Any, file: bytes | None) -> str:
    said = " ".join(text_at(status, "explanation") for status in failures)
    passed = _codes(list_at(checked, "validation_results", "activeManifest", "success"))
    if _EXCLUSION_REJECTED in said and "assertion.dataHash.match" in passed:
        return UNSIGNED_BYTES
    if any(assertions(manifest, _MULTI_ASSET)):
        return _parts_reason(manifest, file) if file else HASH_FAILED
    return CHANGED if any(words in said for words in _HASHES_DIFFER) else HASH_FAILED


def _parts_reason(manifest: Any, file: bytes) -> str:
    """Phones also sign a file part by part, which the validator does not check."""
    signed = {}
    for assertion in list_at(manifest, "assertions"):
        instance = value_at(assertion, "instance")
        label = text_at(assertion, "label") + (f"__{instance}" if instance else "")
        signed[label] = value_at(assertion, "data")
    end = 0
    try:
        for part in signed[_MULTI_ASSET]["parts"]:
            if end == len(file):
                return PART_REMOVED
            start, end = end, end + part["location"]["length"]
            if part["location"]["byteOffset"] != start or end <= start:
                return HASH_FAILED
            if not _matches(file[start:end], signed[part["hashAssertion"]["url"].split("/")[-1]]):
                return HASH_FAILED if start else CHANGED
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    return HASH_FAILED


def _matches(part: bytes, signed: Any) -> bool:
    expected = base64.b64decode(signed["hash"])
    # The assertion need not name its algorithm, but C2PA's three differ in length.
    digest, position = hashlib.new(f"sha{8 * len(expected)}"), 0
    for start, length in sorted((e["start"], e["length"]) for e in list_at(signed, "exclusions")):
        digest.update(part[position : max(position, start)])
        position = max(position, start + length)
    digest.update(part[position:])
    return digest.digest() == expected
