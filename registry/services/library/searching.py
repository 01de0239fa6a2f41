"""What a search of the library finds, and whose names it found."""

import re
from collections.abc import Sequence
from typing import TypedDict
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, Window
from django.db.models.functions import DenseRank

from registry.infra.database import few
from registry.models import Asset, Copy
from registry.models.folding import folded
from registry.services import text

# A phrase in any language's double quotes, or else a word.
TERM = re.compile(r'["“”„«»「『][^"“”«»」』]+["“”«»」』]|\S+')
MOST_TERMS = 10
NOTHING = Q(id__in=[])


class MatchedRecipients(TypedDict):
    names: list[str]
    more: int


def copies_matching(q: str) -> Q:
    """Each term is a part of the recipient's name."""
    terms = _terms(q)
    return NOTHING if q.strip() and not terms else Q(*map(_sent_to, terms))


def assets_matching(q: str, owner: UUID | None) -> Q:
    """Each term is the asset's id, or a part of its name or of one and the same recipient's."""
    whose, terms = Q(owner=owner) if owner else Q(), _terms(q)
    if not terms:
        return NOTHING if q.strip() else whose
    by_name = Q(*map(_named, terms))
    by_recipient = Exists(Copy.objects.filter(_explains(terms), asset=OuterRef("id")))
    return _candidates(terms, whose) & (by_name | Q(by_recipient))


def who_matched(assets: Sequence[Asset], q: str, most: int) -> dict[UUID, MatchedRecipients]:
    """The recipients through whom `q` finds each of the assets, in one query."""
    if not (terms := _terms(q)):
        return {}
    found = (
        Copy.objects.filter(_explains(terms), asset__in=assets)
        .annotate(
            place=Window(DenseRank(), partition_by="asset", order_by="recipient"),
            place_from_end=Window(DenseRank(), partition_by="asset", order_by="-recipient"),
        )
        .filter(place__lte=most)
        .values_list("asset", "recipient", "place", "place_from_end")
        .distinct()
    )
    matched: dict[UUID, MatchedRecipients] = {}
    for asset, name, _, place_from_end in found.order_by("place"):
        earlier = matched[asset]["names"] if asset in matched else []
        matched[asset] = {"names": [*earlier, name], "more": place_from_end - 1}
    return matched


def _terms(q: str) -> list[str]:
    return list(filter(None, map(folded, TERM.findall(text.one_line(q)))))[:MOST_TERMS]


def _as_id(term: str) -> UUID | None:
    # Folding has turned its dashes into spaces.
    return text.as_uuid(term.replace(" ", ""))


def _named(term: str, prefix: str = "") -> Q:
    named = Q((f"{prefix}name_folded__contains", term))
    return named | Q((f"{prefix}id", id)) if (id := _as_id(term)) else named


def _sent_to(term: str) -> Q:
    return Q(recipient_folded__contains=term)


def _explains(terms: list[str]) -> Q:
    """The copy's recipient has some of the terms, and its asset has the rest."""
    some = Q(*map(_sent_to, terms), _connector=Q.OR)
    return some & Q(*(_sent_to(term) | _named(term, "asset__") for term in terms))


def _candidates(terms: list[str], whose: Q) -> Q:
    """The few assets that have a rare term, read from the narrow indexes, or else all of `whose`.

    They are the owner's already, and saying so again would lead the database to a wider index.
    """
    for id in filter(None, map(_as_id, terms)):
        if Asset.objects.filter(whose, id=id).exists():
            return Q(id=id)
    for term in terms:
        named = Asset.objects.filter(whose, name_folded__contains=term)
        if (by_name := few(named.values_list("id", flat=True))) is None:
            continue
        sent = Copy.objects.filter(whose, _sent_to(term))
        if (by_copy := few(sent.values_list("asset", flat=True))) is not None:
            return Q(id__in=by_name + by_copy)
    return whose
