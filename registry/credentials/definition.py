"""The manifest that a copy gets, in the form that the C2PA library builds from."""

from collections.abc import Sequence

from registry.credentials.manifests import BINDING_ALG, SOURCE_TYPES, Declarations, Json

PARENT = {"relationship": "parentOf", "label": "upload", "title": "Upload"}
_VOCABULARIES = {
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}


def assertion(label: str, data: Json, is_declared: bool = False) -> Json:
    """C2PA tells what the signer made ("created") from what it was only told ("gathered")."""
    return {"label": label, "data": data, "created": not is_declared}


def define(binding: str, declared: Declarations, redactions: Sequence[str]) -> Json:
    # The specification has byte strings for the value and the padding. The library writes text.
    soft_binding = {"alg": BINDING_ALG, "blocks": [{"scope": {}, "value": binding}], "pad": ""}
    return {
        "claim_generator_info": [{"name": "NullGuard"}],
        "redactions": list(redactions) or None,
        "assertions": [
            assertion("c2pa.actions.v2", {"actions": _actions(declared, redactions)}),
            assertion("c2pa.soft-binding", soft_binding),
            *_declarations(declared),
        ],
    }


def _actions(declared: Declarations, redactions: Sequence[str]) -> list[Json]:
    actions: list[Json] = [
        {"action": "c2pa.opened", "parameters": {"ingredientIds": [PARENT["label"]]}}
    ]
    if declared.ai == "edited":
        actions.append({"action": "c2pa.edited"})
        if declared.ai_system:
            actions[-1]["softwareAgent"] = {"name": declared.ai_system}
    if declared.ai:
        # A manifest may not both create and open, so a generated picture is opened as one.
        actions[-1]["digitalSourceType"] = SOURCE_TYPES[declared.ai]
        actions[-1]["description"] = f"AI-{declared.ai}, as declared by the uploader"
    actions += [
        {
            "action": "c2pa.redacted",
            "reason": "c2pa.PII.present",
            "parameters": {"redacted": address},
        }
        for address in redactions
    ]
    return [*actions, {"action": "c2pa.watermarked.bound"}]


def _declarations(declared: Declarations) -> list[Json]:
    assertions = []
    fields = {
        "photoshop:Credit": declared.credit,
        "Iptc4xmpExt:DigitalSourceType": SOURCE_TYPES.get(declared.ai or ""),
        "Iptc4xmpExt:AISystemUsed": declared.ai_system,
    }
    if stated := {name: value for name, value in fields.items() if value}:
        data = {"@context": _VOCABULARIES, **stated}
        assertions.append(assertion("cawg.metadata", data, is_declared=True) | {"kind": "Json"})
    if declared.do_not_train:
        uses = ("cawg.ai_training", "cawg.ai_generative_training")
        entries = {use: {"use": "notAllowed"} for use in uses}
        assertions.append(assertion("cawg.training-mining", {"entries": entries}, is_declared=True))
    return assertions
