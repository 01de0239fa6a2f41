"""A manifest store, as the C2PA library reports it, cut down to what people want to know.

Anyone can write a manifest, so no value in one is trusted to have the type that it should.
"""

from collections.abc import Iterator
from typing import Any

from registry.credentials.manifests import BINDING_ALG, PARENT_RECORD, SOURCE_TYPES, Json

CONTENT_CHANGED = tuple(f"assertion.{kind}Hash.mismatch" for kind in ("data", "bmff", "boxes"))
_REASONS = {
    **dict.fromkeys(CONTENT_CHANGED, "The file has changed since it was signed."),
    "claimSignature.mismatch": "The signature does not match the manifest.",
    "assertion.hashedURI.mismatch": "Part of the manifest has changed since it was signed.",
    "assertion.missing": "Part of the manifest is missing.",
    "ingredient.manifest.missing": "An earlier manifest that it refers to is missing.",
    "ingredient.manifest.mismatch": "An earlier manifest has changed since it was taken in.",
    "signingCredential.expired": "The certificate has expired, and no time-stamp vouches for it.",
    "claimSignature.outsideValidity": "It was signed outside its certificate's dates.",
    "signingCredential.invalid": "The certificate is not one that C2PA allows.",
    "signingCredential.ocsp.revoked": "The certificate has been revoked.",
}
_LONGEST_TEXT = 500
_LONGEST_LIST = 50


def failures(results: Any) -> list[str]:
    """The codes of the checks that failed. An unknown signer is not a failure."""
    deltas = [_dig(delta, "validationDeltas") for delta in _list(results, "ingredientDeltas")]
    parts = (_dig(results, "activeManifest"), *deltas)
    codes = (_text(status, "code") for part in parts for status in _list(part, "failure"))
    return [code for code in dict.fromkeys(codes) if not code.endswith(".untrusted")]


def explain(codes: list[str]) -> list[str]:
    return list(dict.fromkeys(_REASONS.get(code, f"A check failed: {code}.") for code in codes))


def summarise(store: Json) -> Json:
    manifests, label = store["manifests"], store["active_manifest"]
    active = manifests.get(label, {})
    # Each earlier manifest, newest first, with what was wrong with it when it was taken in.
    earlier: dict[str, list[str]] = {}
    queue = [active]
    for manifest in queue:
        for ingredient in _list(manifest, "ingredients"):
            name = _text(ingredient, "active_manifest")
            if name in manifests and name != label and name not in earlier:
                earlier[name] = explain(failures(ingredient.get("validation_results")))
                queue.append(manifests[name])
    history = [_describe(manifests[name]) | {"problems": found} for name, found in earlier.items()]
    recorded = [
        _text(code)
        for record in _assertions(active, PARENT_RECORD)
        for code in _list(record, "failures")
    ]
    for ingredient in _list(active, "ingredients"):
        if _text(ingredient, "relationship") == "parentOf":
            recorded += failures(ingredient.get("validation_results"))
    return _describe(active) | {
        "history": history[:_LONGEST_LIST],
        "parent_problems": explain(recorded)[:_LONGEST_LIST],
    }


def _describe(manifest: Json) -> Json:
    actions = [a for data in _assertions(manifest, "c2pa.actions") for a in _list(data, "actions")]
    stated = next(_assertions(manifest, "cawg.metadata"), None)
    by_source = {_text(action, "digitalSourceType"): action for action in actions}
    ai = next((kind for kind, source in SOURCE_TYPES.items() if source in by_source), None)
    agent = _dig(by_source[SOURCE_TYPES[ai]], "softwareAgent") if ai else None
    bindings = (
        _text(block, "value")
        for data in _assertions(manifest, "c2pa.soft-binding")
        for block in _list(data, "blocks")
        if _text(data, "alg") == BINDING_ALG
    )
    uses = (
        _text(data, "entries", f"{body}.{use}", "use")
        for body in ("cawg", "c2pa")
        for data in _assertions(manifest, f"{body}.training-mining")
        for use in ("ai_training", "ai_generative_training")
    )
    generators = [_text(info, "name") for info in _list(manifest, "claim_generator_info")]
    return {
        "id": _text(manifest, "label"),
        "generator": next(iter(generators), _text(manifest, "claim_generator")),
        "signer": _text(manifest, "signature_info", "issuer"),
        "signed_at": _text(manifest, "signature_info", "time") or None,
        "actions": list(dict.fromkeys(_text(a, "action") for a in actions))[:_LONGEST_LIST],
        "binding": next(bindings, None) or None,
        "ai": ai,
        "ai_system": _text(stated, "Iptc4xmpExt:AISystemUsed")
        or _text(agent, "name")
        or _text(agent),
        "credit": _text(stated, "photoshop:Credit"),
        "do_not_train": "notAllowed" in uses,
    }


def _assertions(manifest: Json, label: str) -> Iterator[Any]:
    for assertion in _list(manifest, "assertions"):
        if _text(assertion, "label").startswith(label):
            yield assertion.get("data")


def _dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: Any, *path: str) -> list[Any]:
    found = _dig(value, *path)
    return found if isinstance(found, list) else []


def _text(value: Any, *path: str) -> str:
    found = _dig(value, *path)
    # PostgreSQL cannot store a NUL in JSON.
    return found[:_LONGEST_TEXT].replace("\0", "") if isinstance(found, str) else ""
