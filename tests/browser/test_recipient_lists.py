"""The pages make copies for exactly the people that were meant."""

import pytest
from playwright.sync_api import expect

from registry.models import Copy
from registry.services.accounts import keys
from tests.browser.support import (
    client_for,
    drop,
    expect_text,
    expect_title,
    file,
    fill,
    press,
)

LAPTOP = {"width": 1280, "height": 800}


@pytest.fixture
def picture(new_picture):
    return new_picture(128, 128)


def made(member):
    return sorted(Copy.objects.filter(owner=member.user).values_list("recipient", flat=True))


def choose_list(page, data):
    page.get_by_text("Take them from a spreadsheet").click()
    page.get_by_label("CSV file").set_input_files(file("list.csv", data))


def test_the_person_says_how_a_table_is_read(visit, member, picture):
    page = visit(member, "/")
    page.get_by_label("Choose pictures").set_input_files(file('5" x 7".png', picture))
    fill(page, Recipients="Client\nAgency\nName")
    expect_text(page, "3 recipients: “Client”, “Agency”, “Name”.")

    choose_list(page, "Town,Journalist\rYork,José".encode("mac-roman"))
    expect(page.get_by_role("cell", name="York")).to_be_visible()
    press(page, "Mark 1 picture")
    expect(page.get_by_label("Heading row")).to_be_focused()
    page.get_by_label("Heading row").select_option("Line 1: Town,Journalist")
    page.get_by_label("Column with the names").select_option("2: Journalist")
    expect_text(page, "“JosŽ” may be misread")
    page.get_by_label("Spelling of accents").select_option("José (mac-roman)")
    expect_text(page, "4 recipients")
    page.get_by_label("Column with the names").focus()
    page.get_by_text("Credit and declarations").click()
    page.get_by_label("Credit", exact=True).press("Enter")
    page.get_by_role("radio", name="Robust").check()
    press(page, "Mark 1 picture")

    expect_text(page, "1 of 1 picture marked")
    assert made(member) == ["Agency", "Client", "José", "Name"]
    asset = member.user.assets.get()
    assert (asset.name, asset.options["preset"]) == ('5" x 7".png', "robust")


def test_pasted_cells_are_a_table_and_a_dropped_file_is_a_list(visit, member, picture, tmp_path):
    (tmp_path / "list.txt").write_text("Name\nGlobex")
    (tmp_path / "list.csv").write_text("Name\nInitech")
    (tmp_path / "pier.png").write_bytes(picture)
    page = visit(member, "/")

    fill(page, Recipients="Town\tName\nYork\tAcme")
    expect_text(page, "1 recipient: “Acme”.")
    expect(page.get_by_label("Column with the names")).to_have_value("2")
    fill(page, Recipients="")
    drop(page, tmp_path / "list.txt", on=page.get_by_label("Recipients", exact=True))
    expect_text(page, "1 recipient: “Globex”.")
    drop(page, tmp_path / "pier.png", tmp_path / "list.csv")

    expect_text(page, "1 recipient: “Initech”.")
    expect(page.locator("#uploads .item-name")).to_have_text(["pier.png"])


def test_the_mark_button_is_in_view_and_covers_no_option(visit, member, picture):
    page = visit(member, "/", viewport=LAPTOP)
    pictures = [file(f"{number}.png", picture) for number in range(20)]
    page.get_by_label("Choose pictures").set_input_files(pictures)
    page.get_by_text("Take them from a spreadsheet").click()
    page.evaluate("scrollTo(0, 0)")

    button = page.get_by_role("button", name="Mark 20 pictures")
    expect(button).to_be_in_viewport(ratio=1)
    box, options = button.bounding_box(), page.locator("#options").bounding_box()
    assert box["x"] + box["width"] < options["x"]


def test_more_copies_keeps_its_file_and_makes_none_for_nobody(visit, member, admin, picture):
    asset = member.mark(picture, recipient="Acme")["asset"]
    page = visit(member, f"/library/{asset}/copies/")
    press(page, "Make copies")
    expect_text(page, "Name a recipient, or tick this box.")

    choose_list(page, b"Journalist\nAnna")
    expect_text(page, "Choose the heading row.")
    press(page, "Make copies")
    expect_text(page, "Using list.csv")
    page.get_by_label("Heading row").select_option("Line 1: Journalist")
    expect_text(page, "1 recipient: “Anna”.")
    keys.retire(admin.user, member.key)
    press(page, "Make copies")
    expect_text(page, "There is no active key")
    keys.add(None, member.user)
    press(page, "Make copies")

    expect_title(page, "1 of 1 picture marked")
    assert made(member) == ["Acme", "Anna"]


def test_more_copies_makes_a_second_only_by_choice(visit, member, picture):
    form = f"/library/{member.mark(picture, recipient='Anna Jones')['asset']}/copies/"
    page = visit(member, form)

    fill(page, Recipients="anna  jones\nBob\nBOB")
    expect_text(page, "“anna jones” already has a copy of this picture.")
    press(page, "Make copies")
    expect_title(page, "1 of 1 picture marked")
    assert made(member) == ["Anna Jones", "Bob"]

    page.goto(form)
    fill(page, Recipients="Bob")
    press(page, "Make copies")
    expect_text(page, "Nothing was made")
    page.get_by_label("Make a second copy").check()
    press(page, "Make copies")
    expect_title(page, "1 of 1 picture marked")
    assert made(member) == ["Anna Jones", "Bob", "Bob"]


def test_a_form_sent_twice_makes_one_set_of_copies(member, picture):
    client, path = client_for(member), f"/library/{member.mark(picture)['asset']}/copies/"
    token = "00000000-0000-4000-8000-000000000000"
    form = {"preset": "standard", "mode": "fast", "second_copies": "on", "token": token}

    first, again, other = (
        client.post(path, form | {"recipients": name}).url for name in ("Acme", "Acme", "Globex")
    )

    assert first == again != other
    assert member.user.jobs.count() == 3


def test_a_picture_is_marked_again_for_a_recipient_only_by_choice(visit, member, picture):
    asset = member.mark(picture, recipient="Acme")["asset"]
    page = visit(member, "/", failing=["409"])
    page.get_by_label("Choose pictures").set_input_files(file("pier.png", picture))
    fill(page, Recipients="acme")

    press(page, "Mark 1 picture")
    expect_text(page, "“acme” already has a copy of this picture.")
    assert made(member) == ["Acme"]
    assert "acme" not in client_for(member).get(page.url).text
    press(page, "Make second copies")

    expect_text(page, "1 of 1 picture marked")
    assert made(member) == ["Acme", "acme"]
    assert member.user.assets.exclude(id=asset).count() == 1
