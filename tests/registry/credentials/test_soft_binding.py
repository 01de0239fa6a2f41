"""The Soft Binding Resolution API, on a running registry."""

import base64
from dataclasses import dataclass

import pytest

from registry.credentials.fields import assertions
from registry.credentials.manifests import BINDING_ALG, new_binding
from registry.credentials.reading import context, read_store
from registry.models import Copy
from tests.registry.support import Person, stripped

BY_BINDING, BY_CONTENT = "c2pa/matches/byBinding", "c2pa/matches/byContent"


@dataclass
class Marked:
    owner: Person
    original: bytes
    delivered: bytes
    copy: Copy

    @property
    def query(self):
        return {"alg": BINDING_ALG, "value": self.copy.binding}

    def reach(self, api):
        """Whether the copy is found by binding, by content, and by its manifest's id."""
        found = {"matches": [{"manifestId": self.copy.manifest_id}]}
        answers = [
            api.get(BY_BINDING, params=self.query),
            api.post(BY_BINDING, json=self.query),
            api.post(BY_CONTENT, content=stripped(self.delivered)),
        ]
        assert all(answer.json() in (found, {"matches": []}) for answer in answers)
        manifest = api.get(f"c2pa/manifests/{self.copy.manifest_id}")
        assert manifest.status_code in (200, 404)
        return {answer.json() == found for answer in answers} | {manifest.is_success}


def mark(owner, original):
    (copy,) = owner.mark(original)["copies"]
    return Marked(owner, original, owner.download(copy), Copy.objects.get(id=copy["id"]))


@pytest.fixture(scope="module")
def marked(new_person, new_picture):
    return mark(new_person(), new_picture())


def test_a_stripped_copy_leads_back_to_the_manifest_it_was_delivered_with(marked):
    api, headers = marked.owner.api, {"Content-Type": "image/jpeg"}
    params = {"alg": BINDING_ALG, "hintAlg": "another", "hintValue": "AA==", "maxResults": 1}
    found = api.post(BY_CONTENT, content=stripped(marked.delivered), headers=headers, params=params)
    (match,) = found.raise_for_status().json()["matches"]

    manifest = api.get(f"c2pa/manifests/{match['manifestId']}").raise_for_status()

    assert manifest.headers["Content-Type"] == "application/c2pa"
    assert manifest.content in marked.delivered
    store = read_store(manifest.content, "application/c2pa", context())
    assert store["active_manifest"] == match["manifestId"]


def test_the_unmarked_original_and_an_unknown_binding_match_nothing(marked):
    api, unknown = marked.owner.api, marked.query | {"value": new_binding()}
    assert api.post(BY_CONTENT, content=marked.original).json() == {"matches": []}
    assert api.get(BY_BINDING, params=unknown).json() == {"matches": []}


def test_the_stored_value_is_found_when_encoded_as_the_specification_says(marked):
    store = read_store(marked.delivered, "image/png", context())
    (stored,) = assertions(store["manifests"][store["active_manifest"]], "c2pa.soft-binding")
    value = base64.b64encode(stored["blocks"][0]["value"].encode()).decode()
    query, api = {"alg": stored["alg"], "value": value}, marked.owner.api

    assert "pad" in stored
    for answer in (api.get(BY_BINDING, params=query), api.post(BY_BINDING, json=query)):
        assert answer.json() == {"matches": [{"manifestId": marked.copy.manifest_id}]}


def test_history_is_left_out_when_asked(marked, member):
    again = mark(member, marked.delivered)
    address = f"c2pa/manifests/{again.copy.manifest_id}"
    whole = member.api.get(address).content
    active = member.api.get(address, params={"returnActiveManifest": "true"}).content
    assert (whole.count(b"c2pa.claim"), active.count(b"c2pa.claim")) == (2, 1)
    assert again.copy.binding.encode() in active
    assert marked.copy.binding.encode() not in active


def test_who_sees_what(member, new_person, investigator, anonymous, new_picture, public):
    marked, outsider = mark(member, new_picture()), new_person()
    asset = f"assets/{marked.copy.asset_id}/"
    assert marked.reach(member.api) == marked.reach(investigator.api) == {True}
    assert marked.reach(outsider.api) == marked.reach(anonymous) == {False}

    member.api.patch(asset, json={"listed": True}).raise_for_status()
    assert marked.reach(outsider.api) == marked.reach(anonymous) == {True}

    member.api.delete(asset).raise_for_status()
    assert marked.reach(member.api) == {False}


def test_the_public_is_turned_away_until_an_admin_lets_it_in(marked, anonymous):
    answers = [
        anonymous.get(BY_BINDING, params=marked.query),
        anonymous.post(BY_CONTENT, content=stripped(marked.delivered)[:1000]),
        anonymous.get(f"c2pa/manifests/{marked.copy.manifest_id}"),
    ]
    assert [answer.status_code for answer in answers] == [403] * 3
    assert anonymous.get("c2pa/services/supportedAlgorithms").json() == {
        "watermarks": [{"alg": BINDING_ALG}],
        "fingerprints": [],
    }


@pytest.mark.parametrize("value", ["+/+/+/+/AAAAAAAAAAAAAA==", "-_-_-_-_AAAAAAAAAAAAAA"])
def test_a_binding_is_understood_unescaped_or_url_safe(marked, value):
    marked.copy.binding = "+/+/+/+/AAAAAAAAAAAAAA=="
    marked.copy.save()
    answer = marked.owner.api.get(f"{BY_BINDING}?alg={BINDING_ALG}&value={value}")
    assert answer.json() == {"matches": [{"manifestId": marked.copy.manifest_id}]}


def test_bad_requests_get_the_specifications_status_codes(marked):
    api, query = marked.owner.api, marked.query
    for wrong in ({"alg": "other"}, {"value": "*"}, {"value": "é"}, {"maxResults": 0}):
        assert api.get(BY_BINDING, params=query | wrong).status_code == 400
    assert api.post(BY_BINDING, json={"alg": BINDING_ALG}).status_code == 400
    assert api.post(BY_CONTENT).status_code == 400
    assert api.post(BY_CONTENT, content=marked.delivered[:50_000]).status_code == 400
    assert api.post(BY_CONTENT, content=b"%PDF-1.7").status_code == 415
    assert api.get("c2pa/manifests/urn:c2pa:unknown").status_code == 404
