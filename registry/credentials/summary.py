"""A manifest store, as the C2PA library reports it, cut down to what people want to know."""

from registry.credentials import ai_use, reasons
from registry.credentials.fields import assertions, list_at, text_at
from registry.credentials.manifests import BINDING_ALG, PARENT_RECORD, Json

_LONGEST_LIST = 50


def summarise(store: Json) -> Json:
    manifests, label = store["manifests"], store["active_manifest"]
    active = manifests.get(label, {})
    # Each earlier manifest, newest first, with what was wrong with it when it was taken in.
    earlier: dict[str, list[str]] = {}
    queue = [active]
    for manifest in queue:
        for ingredient in list_at(manifest, "ingredients"):
            name = text_at(ingredient, "active_manifest")
            if name in manifests and name != label and name not in earlier:
                earlier[name] = reasons.explain(ingredient, manifests)
                queue.append(manifests[name])
    history = [_describe(manifests[name]) | {"problems": found} for name, found in earlier.items()]
    summary = _describe(active) | {
        "history": history[:_LONGEST_LIST],
        "parent_problems": _parent_problems(active, manifests)[:_LONGEST_LIST],
    }
    # A manifest that failed its checks may belong to another picture, so it passes nothing on.
    sound = {name: manifests[name] for name in list(earlier)[:_LONGEST_LIST] if not earlier[name]}
    inherited = None if summary["ai"] else _inherited_use(active, sound)
    return (
        summary | (_ai_fields(inherited) if inherited else {}) | {"ai_inherited": bool(inherited)}
    )


def _parent_problems(manifest: Json, manifests: Json) -> list[str]:
    problems = [
        reasons.for_code(text_at(code))
        for record in assertions(manifest, PARENT_RECORD)
        for code in list_at(record, "failures")
    ]
    for ingredient in list_at(manifest, "ingredients"):
        if text_at(ingredient, "relationship") == "parentOf":
            problems += reasons.explain(ingredient, manifests)
    return list(dict.fromkeys(problems))


def _inherited_use(manifest: Json, unvisited: Json) -> ai_use.Use | None:
    """The widest use of AI in the picture's history. Each manifest is visited once."""
    uses = []
    for ingredient in list_at(manifest, "ingredients"):
        if source := unvisited.pop(text_at(ingredient, "active_manifest"), None):
            use = ai_use.declared(source) or _inherited_use(source, unvisited)
            if use and (passed_on := ai_use.passed_on(use, ingredient)):
                uses.append(passed_on)
    return ai_use.widest(uses)


def _describe(manifest: Json) -> Json:
    actions = [a for data in assertions(manifest, "c2pa.actions") for a in list_at(data, "actions")]
    bindings = (
        text_at(block, "value")
        for data in assertions(manifest, "c2pa.soft-binding")
        for block in list_at(data, "blocks")
        if text_at(data, "alg") == BINDING_ALG
    )
    uses = (
        text_at(data, "entries", f"{body}.{use}", "use")
        for body in ("cawg", "c2pa")
        for data in assertions(manifest, f"{body}.training-mining")
        for use in ("ai_training", "ai_generative_training")
    )
    generators = [text_at(info, "name") for info in list_at(manifest, "claim_generator_info")]
    return {
        "id": text_at(manifest, "label"),
        "generator": next(iter(generators), text_at(manifest, "claim_generator")),
        "signer": text_at(manifest, "signature_info", "issuer"),
        "signed_at": text_at(manifest, "signature_info", "time") or None,
        "actions": list(dict.fromkeys(text_at(a, "action") for a in actions))[:_LONGEST_LIST],
        "binding": next(bindings, None) or None,
        **_ai_fields(ai_use.declared(manifest)),
        "credit": text_at(next(assertions(manifest, "cawg.metadata"), None), "photoshop:Credit"),
        "do_not_train": "notAllowed" in uses,
    }


def _ai_fields(use: ai_use.Use | None) -> Json:
    if use is None:
        return {"ai": None, "ai_source_type": None, "ai_system": ""}
    ai = "generated" if use.source_type == ai_use.GENERATED else "edited"
    return {"ai": ai, "ai_source_type": use.source_type, "ai_system": use.system}
