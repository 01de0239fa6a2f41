"""Each kind of sighting, as the API, the pages and the PDF put it to the owner and the public."""

import html

import pytest

from registry.models import Job
from registry.services.lookups import answers
from tests.browser.support import client_for
from tests.registry.reports.test_report_pdf import words
from tests.registry.support import stripped

WHOLE = {
    "relation": "whole",
    "coverage": 1.0,
    "agreement": 1.0,
    "changed": [],
    "differences": [],
    "among_other_things": False,
    "finest_change": 8,
}
CROP = {"relation": "part", "coverage": 0.3}
IN_A_PAGE = {"relation": "part", "among_other_things": True}
FORGED = {
    "relation": "altered",
    "agreement": 0.999,
    "changed": [{"left": 0.1, "top": 0.1, "right": 0.2, "bottom": 0.2}],
}
BLIND = {"relation": "unchecked", "agreement": None, "finest_change": None}
COARSE = "A change under {}% of the registered picture’s width could have been missed."
SENTENCES = [
    ({}, "This is X."),
    ({"differences": ["mirrored"]}, "This is X, mirrored."),
    (
        {"differences": ["rotated", "warped", "negative"]},
        "This is X, rotated, warped and made negative.",
    ),
    (CROP, "This contains part of X."),
    (IN_A_PAGE, "This contains X, among other things."),
    (
        IN_A_PAGE | CROP | {"differences": ["recoloured"]},
        "This contains part of X, among other things, recoloured.",
    ),
    (FORGED, "This is altered from X."),
    (
        IN_A_PAGE | FORGED | {"differences": ["mirrored"]},
        "This is altered from X, and shows it among other things, mirrored.",
    ),
    (
        BLIND | {"differences": ["mirrored"]},
        "This carries the mark of X, and shows it mirrored."
        " Alteration was not checked, because no reference was kept.",
    ),
    # The picture is 640 pixels wide.
    ({"finest_change": 9}, f"This is X. {COARSE.format(1.5)}"),
    (FORGED | {"finest_change": 33}, f"This is altered from X. {COARSE.format(6)}"),
]


class Case:
    """Real lookups of a listed picture, whose sightings a test then replaces."""

    def __init__(self, owner, picture):
        self.owner = owner
        (self.copy,) = owner.mark(picture, recipient="Acme", listed=True)["copies"]
        delivered = owner.download(self.copy)
        self.resaved, self.exact, self.unmarked = (
            Job.objects.get(id=owner.job("lookups/", data)["id"])
            for data in (stripped(delivered), delivered, picture)
        )

    def seen_as(self, job, fields):
        matched = [match["sighting"] for match in job.finding["matches"]]
        for sighting in matched + job.finding["recognised"]:
            sighting.update(WHOLE | fields)
        job.save(update_fields=["finding"])
        return self.owner.get(f"jobs/{job.id}/")["result"]

    def page(self, job):
        text = client_for(self.owner).get(f"/lookup/{job.id}/").text
        return html.unescape(text).replace("\N{NO-BREAK SPACE}", " ")

    def pdf(self, job):
        return words(self.owner.api.get(f"lookups/{job.id}/report/pdf/").content)


@pytest.fixture(scope="module")
def case(new_person, new_picture):
    return Case(new_person(), new_picture(640, 400))


def copy_phrase(case):
    said = case.seen_as(case.resaved, {})["summary"]
    assert said.startswith("This is the copy made for Acme on ") and said.endswith("’s key.")
    return said.removeprefix("This is ").removesuffix(".")


@pytest.mark.parametrize(("fields", "sentence"), SENTENCES)
def test_every_reader_is_told_the_same_of_a_sighting(case, fields, sentence):
    said = sentence.replace("X", copy_phrase(case))

    answer, public = case.seen_as(case.resaved, fields), answers.answer(None, case.resaved)

    (match,), (public_match,) = answer["matches"], public["public_matches"]
    assert answer["summary"] == match["summary"] == said
    assert match | WHOLE | fields == match
    assert said in case.page(case.resaved) and said in case.pdf(case.resaved)
    assert public["summary"] == sentence.replace("X", "a copy issued by this registry")
    assert public_match["differences"] == match["differences"]


def test_a_recognised_picture_is_told_of_in_the_same_way(case):
    said = case.seen_as(case.unmarked, {"differences": ["mirrored"], "finest_change": 64})[
        "summary"
    ]

    assert said.startswith("This is a picture registered to ")
    assert said.endswith(
        f", mirrored. No copy made from that upload was identified in it. {COARSE.format(10)}"
    )


def test_the_delivered_file_is_whole_whatever_its_pixels_gave(case):
    askew = [[0.1, 0], [1.2, 0], [1.2, 1], [0.1, 1]]
    wrong = IN_A_PAGE | CROP | FORGED | {"differences": ["warped"], "finest_change": 99}

    answer = case.seen_as(case.exact, wrong | {"corners": askew, "outline": askew})

    (match,) = answer["matches"]
    assert (
        answer["summary"] == f"This is {copy_phrase(case)}. The file is exactly as it was issued."
    )
    assert match | WHOLE | {"finest_change": None} == match
    assert match["corners"] == match["outline"] == [[0, 0], [1, 0], [1, 1], [0, 1]]


def test_the_delivered_file_stays_so_when_its_asset_is_deleted(member, new_picture):
    case = Case(member, new_picture())

    member.api.delete(f"assets/{case.copy['asset']}/").raise_for_status()

    case.exact.refresh_from_db()
    (match,) = case.seen_as(case.exact, FORGED)["matches"]
    assert (match["exact_file"], match["relation"]) == (True, "whole")


@pytest.mark.parametrize(
    ("fields", "row"),
    [
        ({}, "No mirroring, rotation, warping or recolouring was found"),
        ({"differences": ["mirrored", "recoloured"]}, "Mirrored and recoloured"),
        ({"differences": None}, "Warping and recolouring were not checked"),
        (BLIND, "Warping and recolouring were not checked"),
        (FORGED, "Over 99% of the suspect agrees"),
        (CROP | {"coverage": 0.004}, "Under 1% of the registered picture"),
        ({"finest_change": 40}, "one under 40 pixels wide"),
    ],
)
def test_the_figures_claim_only_what_was_checked(case, fields, row):
    case.seen_as(case.resaved, fields)

    assert row in case.page(case.resaved) and row in case.pdf(case.resaved)
