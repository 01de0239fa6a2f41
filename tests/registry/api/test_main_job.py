"""Issue a key, mark and sign a picture, and trace an edited copy back to its key."""

import re

from tests.registry.support import encode, finish, opened, result_of, stripped


def test_an_edited_copy_is_traced_to_its_own_key_among_two(admin, new_picture):
    picture, copies = new_picture(512, 512), {}
    for username in ("first-desk", "second-desk"):
        user = admin.api.post("users/", json={"username": username}).json()
        key = admin.api.post("keys/", json={"user": user["id"]}).json()
        assert (key["user"], key["status"]) == (user["id"], "active")
        (copies[username],) = admin.mark(picture, key=key["id"], recipient="Acme")["copies"]
    leaked = copies["second-desk"]
    crop = opened(admin.download(leaked)).crop((60, 40, 460, 440))

    answer = admin.lookup(encode(crop, "JPEG", quality=75))

    assert answer["verdict"] == "attributed"
    assert answer["credentials"]["state"] == "none"
    (match,) = answer["matches"]
    assert (match["copy"], match["key"], match["user"]) == (leaked["id"], key["id"], user["id"])
    assert match["recipient"] == "Acme"
    assert match["log10_false_match"] <= -6
    assert match["summary"].startswith("This contains part of the copy made for Acme on ")
    assert match["requested_by"] == admin.id
    assert [download["user"] for download in match["downloads"]] == [admin.id]


def test_each_recipient_has_a_copy_of_their_own(member, new_picture):
    copies = member.mark(new_picture(), recipient=["Acme", "Globex"])["copies"]

    assert [copy["recipient"] for copy in copies] == ["Acme", "Globex"]
    for copy in copies:
        answer = member.lookup(member.download(copy))
        assert [match["copy"] for match in answer["matches"]] == [copy["id"]]
        assert answer["credentials"]["state"] == "ours"
        assert answer["warnings"] == []


def test_an_original_is_only_recognised_and_a_stranger_is_not_even_that(member, new_picture):
    picture = new_picture()
    asset = member.mark(picture)["asset"]

    original, stranger = member.lookup(stripped(picture)), member.lookup(new_picture())

    assert (original["verdict"], original["matches"]) == ("recognised", [])
    assert [seen["asset"] for seen in original["recognised"]] == [asset]
    assert (stranger["verdict"], stranger["recognised"]) == ("no_match", [])


def test_a_call_that_does_not_wait_is_accepted_and_can_be_followed(member, new_picture):
    response = member.send("marks/", new_picture(), headers={"Prefer": ""})

    assert response.status_code == 202
    assert (response.json()["result"], response.json()["error"]) == (None, None)
    assert response.headers["Location"] == response.json()["url"]
    assert len(result_of(finish(member.api, response))["copies"]) == 1


def test_the_api_page_needs_no_network(server, anonymous):
    page = anonymous.get(f"{server.url}/api/docs/").raise_for_status()

    addresses = re.findall(r'(?:src|href)="([^"]+)"', page.text)

    assert len(addresses) >= 4
    for address in addresses:
        assert address.startswith("/")
        anonymous.get(server.url + address).raise_for_status()
