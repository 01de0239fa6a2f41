"""A batch's page tells the truth, then and on any later visit."""

from uuid import uuid4

from playwright.sync_api import expect

from registry.models import Job
from tests.browser.support import client_for, expect_text, expect_title, file, press

UPLOADS = "**/api/v1/marks/"


def expect_rows(page, badges):
    for name, badge in badges.items():
        expect(page.get_by_role("listitem").filter(has_text=name)).to_contain_text(badge)
    expect(page.get_by_role("listitem")).to_have_count(len(badges))


def test_files_that_never_arrived_or_were_refused_stay_in_the_batch(visit, member, new_picture):
    page, polls = visit(member, "/", failing=["ERR_FAILED", "400"]), []
    page.route(UPLOADS, lambda route: route.abort(), times=2)
    page.route("**/api/v1/jobs/*/", lambda route: polls.append(route))
    files = [file(f"{name}.png", new_picture(128, 128)) for name in ("one", "two", "three")]
    page.get_by_label("Choose pictures").set_input_files([*files, file("notes.png", b"Notes")])

    press(page, "Mark 4 pictures")
    expect_text(page, "2 pictures need another try, so keep this page open.")
    page.unroute("**/api/v1/jobs/*/")
    expect_text(page, "1 of 4 pictures marked")

    elsewhere = visit(member, page.url)
    expect_title(elsewhere, "1 of 4 pictures marked")
    expect_text(elsewhere, "2 pictures have not been uploaded.")
    arrived = member.user.jobs.get().name
    rows = {one["name"]: "Marked" if one["name"] == arrived else "Not uploaded" for one in files}
    rows["notes.png"] = "The file is not a picture."
    expect_rows(elsewhere, rows)
    press(elsewhere, "History")
    expect_rows(elsewhere, rows)

    press(page, "Try the failed ones again")
    expect_text(page, "3 of 4 pictures marked")
    page.reload()
    expect_title(page, "3 of 4 pictures marked")
    expect(page.get_by_text("not been uploaded")).to_have_count(0)


def test_nothing_starts_unless_the_registry_has_the_list_of_files(visit, member, new_picture):
    page = visit(member, "/", failing=["ERR_FAILED"])
    page.route("**/marks/*-*/", lambda route: route.abort(), times=1)
    page.get_by_label("Choose pictures").set_input_files(file("one.png", new_picture(128, 128)))

    press(page, "Mark 1 picture")
    expect_text(page, "Nothing was marked.")
    press(page, "Mark 1 picture")

    expect_text(page, "1 of 1 picture marked")


def test_a_retried_picture_counts_once_and_loses_its_name_with_its_asset(member, new_picture):
    client, batch, picture = client_for(member), uuid4(), new_picture(128, 128)
    files = [["pier.png", 1], ["huge.png", 10**12]]
    key, _ = client.post(f"/marks/{batch}/", files, "application/json").json()["keys"]
    sent = {"name": "pier.png", "batch": str(batch), "headers": {"Idempotency-Key": key}}
    failed = member.job("marks/", picture, **sent)["id"]
    Job.objects.filter(id=failed).update(status="failed", idempotency_key="", asset=None)

    member.api.delete(f"assets/{member.mark(picture, **sent)['asset']}/").raise_for_status()

    shown = client.get(f"/marks/{batch}/").text
    assert "1 of 2 pictures marked" in shown
    assert "The file is over the limit" in shown
    assert sorted(member.user.batch_files.values_list("name", flat=True)) == ["", "huge.png"]


def test_a_programs_batch_keeps_its_refused_files_from_other_users(member, admin, new_picture):
    batch, picture = str(uuid4()), new_picture(128, 128)
    for _ in range(2):
        assert member.send("marks/", b"Notes", batch=batch).status_code == 400
    assert member.send("marks/", picture, batch=batch, ai_system="Painter").status_code == 400
    member.mark(picture, batch=batch)

    assert "1 of 2 pictures marked" in client_for(member).get(f"/marks/{batch}/").text
    assert client_for(admin).get(f"/marks/{batch}/").status_code == 404


def test_work_is_cancelled_from_the_marking_page_and_from_the_batchs(visit, member, new_picture):
    page = visit(member, "/")
    files = [file(f"{name}.png", new_picture(128, 128)) for name in ("one", "two")]
    page.get_by_label("Choose pictures").set_input_files(files)
    page.locator("[name=recipients]").fill("\n".join(f"Desk {number}" for number in range(2000)))
    press(page, "Mark 2 pictures")
    expect_text(page, "All are uploaded")

    elsewhere = visit(member, page.url)
    press(elsewhere, "Cancel two.png")
    expect(elsewhere.get_by_role("listitem").filter(has_text="two")).to_contain_text("Cancelled")
    press(page, "Cancel the rest")

    expect_text(page, "2 pictures were cancelled.")
    expect_title(elsewhere, "0 of 2 pictures marked")
