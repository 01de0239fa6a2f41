"""What a manifest declares about generative AI, by IPTC's and C2PA's digital source types."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from registry.credentials.fields import assertions, list_at, text_at, value_at

GENERATED = "trainedAlgorithmicMedia"
EDITED = "compositeWithTrainedAlgorithmicMedia"
COMPOSITE = "compositeSynthetic"
# The terms that state generative AI, widest use first. No other does: `composite` and
# `virtualRecording` leave it open, and `algorithmicMedia`, `algorithmicallyEnhanced` and
# `computationalCapture` involve no generative model.
_TERMS = {
    "trainedalgorithmicmedia": GENERATED,
    "trainedalgorithmicdata": GENERATED,
    "compositesynthetic": COMPOSITE,
    "compositewithtrainedalgorithmicmedia": EDITED,
    # C2PA's guidance for implementers has spelt it so.
    "compositedwithtrainedalgorithmicmedia": EDITED,
}
_VOCABULARY = re.compile(
    r"^(https?://(cv\.iptc\.org/newscodes|c2pa\.org)/digitalsourcetype/|digsrctype:|c2pa\.)"
)
_METADATA = ("cawg.metadata", "c2pa.metadata", "stds.iptc", "stds.metadata")
# On any other action, a source type describes only what that action added.
_ORIGINS = ("c2pa.created", "c2pa.opened")


class Use(NamedTuple):
    source_type: str
    system: str = ""


def declared(manifest: Any) -> Use | None:
    """The widest use of AI that this manifest itself declares."""
    uses = list(_in_actions(manifest))
    for data in assertions(manifest, *_METADATA):
        if term := _term(text_at(data, "Iptc4xmpExt:DigitalSourceType")):
            uses.append(Use(term))
    for ingredient in list_at(manifest, "ingredients"):
        term = _term(text_at(ingredient, "digital_source_type"))
        if term and (use := passed_on(Use(term), ingredient)):
            uses.append(use)
    if not (use := widest(uses)):
        return None
    named = (text_at(data, "Iptc4xmpExt:AISystemUsed") for data in assertions(manifest, *_METADATA))
    return use._replace(system=next(filter(None, named), use.system))


def passed_on(use: Use, ingredient: Any) -> Use | None:
    """What an ingredient's use of AI means for the picture. A mere input may leave no trace."""
    by_relationship = {"parentOf": use, "componentOf": use._replace(source_type=COMPOSITE)}
    return by_relationship.get(text_at(ingredient, "relationship"))


def widest(uses: list[Use]) -> Use | None:
    order = list(_TERMS.values())
    return min(uses, key=lambda use: order.index(use.source_type), default=None)


def _in_actions(manifest: Any) -> Iterator[Use]:
    for data in assertions(manifest, "c2pa.actions"):
        actions = list_at(data, "actions")
        for action in actions + [other for each in actions for other in list_at(each, "related")]:
            name = text_at(action, "action")
            # An action's own fields come before its template's, and those before the "*" one's.
            layers = [action] + [
                template
                for applies_to in (name, "*")
                for template in list_at(data, "templates")
                if text_at(template, "action") == applies_to
            ]
            sources = (text_at(layer, "digitalSourceType") for layer in layers)
            if term := _term(next(filter(None, sources), "")):
                if term == GENERATED and name not in _ORIGINS:
                    term = COMPOSITE if name == "c2pa.placed" else EDITED
                agents = (_agent(layer, list_at(data, "softwareAgents")) for layer in layers)
                yield Use(term, next(filter(None, agents), ""))


def _agent(action: Any, listed: list[Any]) -> str:
    """Version 1 names it as text. Version 2 has a record, or an index into a list of them."""
    agent, index = value_at(action, "softwareAgent"), value_at(action, "softwareAgentIndex")
    if isinstance(index, int) and 0 <= index < len(listed):
        agent = listed[index]
    return text_at(agent, "name") or text_at(agent)


def _term(source_type: str) -> str | None:
    return _TERMS.get(_VOCABULARY.sub("", source_type.strip().lower()))
