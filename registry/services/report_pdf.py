"""An evidence report as a PDF."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph, SimpleDocTemplate, Spacer, Table

from registry.models import Job, User
from registry.services import assets, downloads, jobs, pdf_text
from registry.services.answer_shapes import Manifest, Match, Sighting
from registry.services.errors import Declined

MARGIN = 18 * mm
# ReportLab pads a page's frame by six points on each side.
WIDTH = A4[0] - 2 * MARGIN - 12
LABEL_WIDTH = 39 * mm
PICTURE_BOX = (WIDTH / 2 - 4 * mm, 62 * mm)
FOUND_COLOUR, CHANGED_COLOUR = colors.HexColor("#0a8f5b"), colors.HexColor("#d92d20")

BODY = ParagraphStyle("body", fontSize=8.5, leading=12, spaceAfter=5)
LABEL = ParagraphStyle("label", BODY, textColor=colors.HexColor("#555b66"))
LEAD = ParagraphStyle("lead", BODY, fontSize=11.5, leading=16, spaceAfter=10)
HEADING = ParagraphStyle("heading", LEAD, fontSize=13, spaceBefore=14, keepWithNext=1)
TITLE = ParagraphStyle("title", HEADING, fontSize=20, leading=26, spaceBefore=0)
VERDICTS = {"attributed": "Attributed", "recognised": "Recognised", "no_match": "No match"}
STATES = {
    "none": "The file has none.",
    "ours": "Intact, and signed by this registry.",
    "trusted": "Intact, and signed by someone whom this registry trusts.",
    "untrusted": "Intact, and signed by someone whom this registry does not know.",
    "invalid": "Invalid.",
}

Rows = Sequence[tuple[str, object]]


def pictures(viewer: User, job: Job, report: Mapping[str, Any]) -> dict[str, bytes]:
    """The suspect's preview and each asset's thumbnail, where they are still kept."""
    kept = {}
    with suppress(Declined):
        kept["suspect"] = jobs.picture(viewer, job, "suspect").data
    for seen in report["answer"]["matches"] + report["answer"]["recognised"]:
        with suppress(Declined):
            asset = assets.get(viewer, seen["asset"])
            kept[str(asset.id)] = downloads.thumbnail(viewer, asset).data
    return kept


def draw(report: Mapping[str, Any], fingerprint: str, kept: Mapping[str, bytes]) -> bytes:
    def footer(canvas: Canvas, document: SimpleDocTemplate) -> None:
        canvas.setFont("Helvetica", 8)
        canvas.drawString(
            MARGIN + 6, MARGIN / 2, f"Lookup {report['lookup']}, page {document.page}"
        )

    output = io.BytesIO()
    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    document = SimpleDocTemplate(output, pagesize=A4, title="Evidence report", **margins)
    document.build(list(_story(report, fingerprint, kept)), footer, footer)
    return output.getvalue()


def _story(
    report: Mapping[str, Any], fingerprint: str, kept: Mapping[str, bytes]
) -> Iterator[Flowable]:
    answer = report["answer"]
    yield _text(f"Evidence report: {VERDICTS[answer['verdict']]}", TITLE)
    yield _text(answer["summary"], LEAD)
    for warning in answer["warnings"]:
        yield _text(f"Warning: {warning['detail']}")
    yield _table(
        [
            ("Suspect", report["suspect"]["name"]),
            ("SHA-256", report["suspect"]["sha256"]),
            ("Looked up", report["looked_up_at"]),
            ("Issued", f"{_show(report['issued_at'])}, to {report['issued_to']}"),
            ("Registry", report["registry"]),
            ("Its certificate", fingerprint),
            (
                "Attribution needs",
                f"a false-match bound of {report['false_match_bound']:g} or less",
            ),
            ("Tests made", report.get("tests")),
        ]
    )
    for number, match in enumerate(answer["matches"], 1):
        yield from _sighting(f"Match {number}", match, _match_rows(match), kept)
    for match in answer["public_matches"]:
        yield _text("Public match", HEADING)
        yield _text(match["summary"])
        yield _table(_manifest_rows(match["manifest"]))
    for sighting in answer["recognised"]:
        yield from _sighting("Recognised picture", sighting, [], kept)

    credentials = answer["credentials"]
    yield _text("The suspect’s own Content Credentials", HEADING)
    yield _text(" ".join([STATES[credentials["state"]], *credentials["reasons"]]))
    if credentials["manifest"]:
        yield _table(_manifest_rows(credentials["manifest"]))
    yield _text("Limits of this evidence", HEADING)
    yield from map(_text, report["limits"])
    yield _text(
        "This PDF is not signed. The same report in JSON is, and"
        " “nullguard report verify” checks it offline."
    )


def _sighting(
    title: str, seen: Sighting, rows: Rows, kept: Mapping[str, bytes]
) -> Iterator[Flowable]:
    yield _text(title, HEADING)
    yield _text(seen["summary"])
    shown: list[list[Flowable]] = []
    if suspect := kept.get("suspect"):
        caption = "The suspect. Green: the registered picture. Red: changed areas."
        shown.append([_Picture(suspect, seen), Spacer(1, 3), _text(caption, LABEL)])
    if registered := kept.get(str(seen["asset"])):
        shown.append([_Picture(registered), Spacer(1, 3), _text("The registered picture.", LABEL)])
    if shown:
        style = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LEFTPADDING", (0, 0), (-1, -1), 0)]
        yield Table([shown], colWidths=WIDTH / 2, style=style, hAlign="LEFT")
    agreement = "not checked" if seen["agreement"] is None else f"{seen['agreement']:.0%}"
    yield _table(
        [
            ("Owner", f"{seen['username']} ({seen['user']})"),
            ("Asset", f"{seen['name']} ({seen['asset']})"),
            ("Registered", seen["registered_at"]),
            ("Deleted", seen["deleted_at"]),
            ("Share shown", f"{seen['coverage']:.0%} of the registered picture"),
            ("Suspect in agreement", agreement),
            *rows,
        ]
    )


def _match_rows(match: Match) -> Rows:
    downloaded = [
        ("Downloaded by", f"{one['username']}, {one['times']}×, first {_show(one['first_at'])}")
        for one in match["downloads"]
    ]
    return [
        ("Copy", match["copy"]),
        ("Recipient", match["recipient"]),
        ("Key", f"{match['key']} ({match['key_status']})"),
        ("Requested by", f"{match['requested_by_username']}, {_show(match['marked_at'])}"),
        *(downloaded or [("Downloaded by", "nobody")]),
        ("Mark", f"{match['preset']}, profile {match['profile']}"),
        ("Score", f"z = {match['z']:.1f}"),
        ("False-match bound", f"10^{match['log10_false_match']:.1f}"),
        *_manifest_rows(match["manifest"] or {}),
    ]


def _manifest_rows(manifest: Manifest) -> Rows:
    ai = " by ".join(filter(None, (manifest.get("ai"), manifest.get("ai_system"))))
    return [
        ("Manifest", manifest.get("id")),
        ("Signed by", manifest.get("signer")),
        ("Credit", manifest.get("credit")),
        ("Declared use of AI", ai),
    ]


def _show(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return str(value)


def _text(value: object, style: ParagraphStyle = BODY) -> Paragraph:
    return Paragraph(pdf_text.markup(_show(value)), style)


def _table(rows: Rows) -> Flowable:
    cells = [[_text(name, LABEL), _text(value)] for name, value in rows if value not in (None, "")]
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("LINEBELOW", (0, 0), (-1, -1), 0.25, colors.lightgrey),
    ]
    widths = [LABEL_WIDTH, WIDTH - LABEL_WIDTH]
    return Table(cells, widths, style=style, splitInRow=1) if cells else Spacer(0, 0)


class _Picture(Flowable):
    """A JPEG, fitted to its box, with a sighting's outline and changed areas drawn over it."""

    def __init__(self, jpeg: bytes, seen: Sighting | None = None) -> None:
        super().__init__()
        self.image, self.seen = ImageReader(io.BytesIO(jpeg)), seen
        width, height = self.image.getSize()
        scale = min(PICTURE_BOX[0] / width, PICTURE_BOX[1] / height)
        self.width, self.height = width * scale, height * scale

    def draw(self) -> None:
        self.canv.drawImage(self.image, 0, 0, self.width, self.height)
        if self.seen is None:
            return
        self.canv.setLineWidth(1.5)
        self.canv.clipPath(self._path([(0, 0), (1, 0), (1, 1), (0, 1)]), stroke=0)
        self.canv.setStrokeColor(FOUND_COLOUR)
        self.canv.drawPath(self._path(self.seen["outline"]))
        self.canv.setStrokeColor(CHANGED_COLOUR)
        for area in self.seen["changed"]:
            left, top, right, bottom = area["left"], area["top"], area["right"], area["bottom"]
            corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
            self.canv.drawPath(self._path(corners))

    def _path(self, corners: Sequence[Sequence[float]]) -> Any:
        first, *others = [(x * self.width, (1 - y) * self.height) for x, y in corners]
        path = self.canv.beginPath()
        path.moveTo(*first)
        for corner in others:
            path.lineTo(*corner)
        path.close()
        return path
