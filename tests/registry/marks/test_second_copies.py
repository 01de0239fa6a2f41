"""Through the API, a recipient gets a second copy of a picture only knowingly."""

from concurrent.futures import ThreadPoolExecutor

from tests.registry.support import finish, result_of


def more(person, asset, **fields):
    return person.api.post(f"assets/{asset}/copies/", json=fields)


def test_a_second_copy_is_made_and_the_caller_is_told(member, new_person, new_picture):
    picture = new_picture(128, 128)
    first = member.job("marks/", picture, recipient="Anna Jones")
    asset = result_of(first)["asset"]

    later = result_of(finish(member.api, more(member, asset, recipient=["Bob", "ANNA  jones"])))
    uploaded_again = member.mark(picture, recipient="Bob")

    assert [copy["recipient"] for copy in later["copies"]] == ["Bob", "ANNA jones"]
    for result, names in ((later, ["ANNA jones"]), (uploaded_again, ["Bob"])):
        (warning,) = result["warnings"]
        assert (warning["code"], warning["recipients"]) == ("second_copy", names)
    assert member.get(first["url"])["result"]["warnings"] == []
    # Another user's copies are not this one's to know of.
    assert new_person().mark(picture, recipient="Bob", second_copies=False)["warnings"] == []


def test_a_caller_can_rule_second_copies_out_even_in_a_race(member, new_picture):
    asset = member.mark(new_picture(128, 128))["asset"]

    with ThreadPoolExecutor(4) as pool:
        asked = {"recipient": ["Acme"], "second_copies": False}
        sent = list(pool.map(lambda _: more(member, asset, **asked), range(4)))

    assert sorted(response.status_code for response in sent) == [200, 409, 409, 409]
    declined = next(response.json() for response in sent if response.is_error)
    assert declined == {
        "code": "second_copy",
        "detail": "“Acme” already has a copy of this picture.",
    }
    assert member.get(f"assets/{asset}/")["copy_count"] == 2


def test_only_what_is_missing_is_made_even_in_a_race(member, new_picture):
    picture, asked = new_picture(128, 128), {"recipient": ["Acme", "Globex"], "only_missing": True}

    def send(_):
        while (response := member.send("marks/", picture, **asked)).status_code == 429:
            assert response.json()["code"] == "still_marking"
        job = response.json()
        return [copy["id"] for copy in job["existing"] + result_of(job)["copies"]]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(send, range(3))

    assert (len(first), others) == (2, [first, first])
    assert member.user.assets.get().copies.count() == 2


def test_a_copy_with_other_options_does_not_stand_in_for_a_missing_one(member, new_picture):
    picture = new_picture(128, 128)
    asset = member.mark(picture, recipient="Acme")["asset"]
    finish(member.api, more(member, asset, recipient=["Alike"]))
    finish(member.api, more(member, asset, recipient=["Credited"], credit="The desk"))

    job = member.job("marks/", picture, recipient=["Alike", "Credited"], only_missing=True)

    assert [copy["recipient"] for copy in job["existing"]] == ["Alike"]
    (made,) = result_of(job)["copies"]
    assert (made["recipient"], made["asset"], made["manifest"]["credit"]) == ("Credited", asset, "")
