"""An evidence report as a PDF: what it says, in order. `report_pdf.typ` lays it out.

It stays a few pages long however much was found, and says what it leaves to the signed report.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

import numpy as np

from registry.services.lookups.answer_shapes import Answer, Caution, Sighting
from registry.services.lookups.answers import shows_alteration
from registry.services.reports import report_facts, report_figures
from registry.services.reports.pdf_text import isolated, printable, typeset
from registry.services.reports.report_facts import Fact

# One of the layout's kinds, and its content.
Block = tuple[str, Any]
# An asset's thumbnail, if it has one.
Thumbnails = Callable[[UUID], bytes | None]

MOST_IN_FULL, MOST_LISTED, MOST_WARNINGS_OF_A_KIND = 3, 20, 5
# Outlines whose corners are this close, in shares of the suspect, are uploads of one picture.
SAME_PLACE = 0.03
STATES = {
    "none": "None were found in the file. Many websites and editors strip them.",
    "ours": "They are intact, and this registry signed them.",
    "trusted": "They are intact, and signed by someone whom this registry trusts.",
    "untrusted": (
        "They are intact, but this registry does not know the signer. Anyone can sign under any"
        " name."
    ),
    "invalid": "They failed a check, so do not rely on what they say.",
}
TERMS = {
    "Suspect": "The picture that was looked up. Its SHA-256 is a digest that identifies the file.",
    "Copy": (
        "A file that the registry made from a registered picture, or asset. Each copy has an"
        " invisible mark of its own, made with its owner’s secret key."
    ),
    "Attributed": (
        "A copy’s mark was proved to be in the suspect. The registry names a copy only if the"
        " chance of a false match in the lookup is at most {threshold}."
    ),
    "Recognised": (
        "The suspect resembles a registered picture. That alone does not show which file it came"
        " from, or who had it."
    ),
    "Score (z)": (
        "How strongly the suspect shows one copy’s mark, counted in standard deviations above what"
        " chance gives. The false-match bound follows from it, and is rounded to the weaker claim."
    ),
    "Content Credentials": (
        "A signed statement, or manifest, that a file can carry about its origin (the C2PA"
        " standard). A credit or a use of AI in it is as its signer declared it."
    ),
}


def draw(
    report: Mapping[str, Any], fingerprint: str, suspect: bytes | None, thumbnails: Thumbnails
) -> bytes:
    answer: Answer = report["answer"]
    blocks = [
        ("lead", _sentence(answer["summary"], answer["matches"])),
        *_warnings(answer["warnings"]),
        _facts(report_facts.of_lookup(report)),
        *_findings(answer, suspect, thumbnails),
        *_credentials(answer),
        *_guide(report, fingerprint),
    ]
    title, footer = f"Evidence report: {_verdict(answer)}", f"Lookup {report['lookup']}"
    return typeset({"title": title, "footer": footer, "blocks": blocks})


def _verdict(answer: Answer) -> str:
    if answer["verdict"] == "attributed":
        return "Attributed, but altered" if shows_alteration(answer) else "Attributed"
    if answer["verdict"] == "recognised":
        altered = answer["recognised"][0]["relation"] == "altered"
        return f"Recognised{' but altered' if altered else ''}, not attributed"
    return "No match"


def _warnings(warnings: Sequence[Caution]) -> Iterator[Block]:
    counts: Counter[str] = Counter()
    for code, detail in dict.fromkeys((each["code"], each["detail"]) for each in warnings):
        counts[code] += 1
        if counts[code] <= MOST_WARNINGS_OF_A_KIND:
            yield "warning", printable(detail)
    if more := sum(max(0, count - MOST_WARNINGS_OF_A_KIND) for count in counts.values()):
        yield "warning", f"The signed report has {more:,} more, of the same kinds as those above."


def _findings(answer: Answer, suspect: bytes | None, thumbnails: Thumbnails) -> Iterator[Block]:
    def in_full(heading: str, seen: Sighting, facts: Iterable[Fact]) -> Iterator[Block]:
        yield "heading", heading
        if seen["summary"] != answer["summary"]:
            yield "text", _sentence(seen["summary"], [seen])
        if (registered := thumbnails(seen["asset"])) or suspect:
            yield "pictures", report_figures.pair(seen, suspect, registered)
        yield _facts(facts)

    # The headline's own match comes first, and then any that shows an alteration.
    matches = sorted(
        answer["matches"],
        key=lambda m: (not answer["summary"].startswith(m["summary"]), m["relation"] != "altered"),
    )
    for number, match in enumerate(matches[:MOST_IN_FULL], 1):
        facts = [*report_facts.of_copy(match), *report_facts.of_sighting(match)]
        heading = f"Copy {number} of {len(matches)}" if matches[1:] else "The copy that was found"
        yield from in_full(heading, match, facts)
        yield "subheading", "This copy’s records, and the credentials that it was issued with"
        manifest = report_facts.of_manifest(match["manifest"] or {})
        yield _facts([*report_facts.identifiers(match), *manifest])
    yield from _listed("Further copies that were found", matches[MOST_IN_FULL:], "copy")
    for public in answer["public_matches"]:
        yield "heading", "A copy of someone else’s listed picture"
        yield "text", printable(public["summary"])
        yield _facts(report_facts.of_manifest(public["manifest"]))

    distinct = _distinct(answer["recognised"], matches)
    for seen in distinct:
        facts = [*report_facts.of_sighting(seen), *report_facts.identifiers(seen)]
        yield from in_full("A picture that was recognised", seen, facts)
    others = [seen for seen in answer["recognised"] if seen not in distinct]
    yield from _listed("Other registered pictures that were recognised", others, "asset")


def _distinct(recognised: Sequence[Sighting], matches: Sequence[Sighting]) -> list[Sighting]:
    """The recognised pictures to show in full: each shows something that none before it does."""
    shown = list(matches)
    for seen in recognised:
        if len(shown) < MOST_IN_FULL and not any(
            (seen["relation"], seen["differences"]) == (other["relation"], other["differences"])
            and np.allclose(seen["outline"], other["outline"], atol=SAME_PLACE)
            for other in shown
        ):
            shown.append(seen)
    return shown[len(matches) :]


def _listed(heading: str, sightings: Sequence[Any], id_field: str) -> Iterator[Block]:
    """One row for all the sightings of which the same is said."""
    if not sightings:
        return
    alike = defaultdict(list)
    for seen in sightings:
        alike[seen["summary"]].append(seen)
    groups = list(alike.values())
    rows = []
    for first, *others in groups[:MOST_LISTED]:
        note = f"This holds for {len(others) + 1:,} of them. One is named here." if others else ""
        finding = {"value": _sentence(first["summary"], [first]), "note": note}
        rows.append([finding, _cell(first["name"] or "No name is recorded", first[id_field])])
    yield "heading", f"{heading} ({len(sightings):,})"
    yield "listing", {"headings": ["Finding", f"Picture, and {id_field} id"], "rows": rows}
    unlisted = sum(map(len, groups[MOST_LISTED:]))
    omitted = f"This table leaves out {unlisted:,} more. " if unlisted else ""
    yield "text", f"{omitted}The signed report has every one of them in full."


def _credentials(answer: Answer) -> Iterator[Block]:
    credentials = answer["credentials"]
    yield "heading", "The suspect’s own Content Credentials"
    yield "text", printable(" ".join([STATES[credentials["state"]], *credentials["reasons"]]))
    if credentials["manifest"]:
        yield _facts(report_facts.of_manifest(credentials["manifest"]))


def _guide(report: Mapping[str, Any], fingerprint: str) -> Iterator[Block]:
    threshold = report_facts.one_in(math.log10(report["false_match_bound"]))
    yield "heading", "Limits of this evidence"
    yield "bullets", report["limits"]
    yield "heading", "Terms"
    yield _facts((term, text.format(threshold=threshold), "") for term, text in TERMS.items())
    yield "heading", "Checking this report"
    checking = (
        "This PDF is not signed. The registry issues the same report as a signed JSON file, which"
        " “nullguard report verify” checks offline against the registry’s certificate. Confirm the"
        " fingerprint with the registry’s operator: a forged report would bring its own."
    )
    yield "text", checking
    tests = "How many scores this lookup worked out. The bound allows for them all."
    yield _facts(
        [("Certificate fingerprint", fingerprint, ""), ("Tests", report.get("tests"), tests)]
    )


def _facts(facts: Iterable[Fact]) -> Block:
    given = (fact for fact in facts if fact[1] not in (None, ""))
    return "facts", [{"label": label, **_cell(value, note)} for label, value, note in given]


def _cell(value: object, note: object) -> dict[str, str]:
    return {"value": isolated(printable(value)), "note": printable(note)}


def _sentence(sentence: str, about: Sequence[Mapping[str, Any]]) -> str:
    """A right-to-left recipient would otherwise be reordered by the English around it."""
    sentence = printable(sentence)
    for name in {printable(seen["recipient"]) for seen in about if seen.get("recipient")}:
        sentence = sentence.replace(f" for {name} on ", f" for {isolated(name)} on ")
    return sentence
