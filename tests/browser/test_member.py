"""A picture desk marks pictures and looks after its library."""

from playwright.sync_api import expect

from registry.models import Asset
from registry.services.accounts import keys
from tests.browser.support import (
    download,
    drop,
    expect_loaded,
    expect_text,
    expect_title,
    fact,
    file,
    fill,
    press,
    sign_in,
    unzipped,
)
from tests.registry.support import encode, opened, stripped

UPLOADS = "**/api/v1/marks/"


def test_the_members_story(visit, member, new_picture):
    page = visit(None, "/")
    sign_in(page, member.user.username, member.password)
    expect_title(page, "Mark pictures")

    pictures = [file("harbour.png", new_picture()), file("quay.png", new_picture())]
    page.get_by_label("Choose pictures").set_input_files(pictures)
    page.get_by_role("radio", name="Robust").check()
    fill(page, Recipients="Acme, Inc.\nGlobe")
    expect_text(page, "2 recipients: “Acme, Inc.”, “Globe”.")
    press(page, "Mark 2 pictures")
    expect_text(page, "2 of 2 pictures marked")
    files = unzipped(download(page, "Download all as a zip"))
    assert len(files) == 5
    (match,) = member.lookup(stripped(files["quay - Globe.png"]))["matches"]
    assert (match["name"], match["recipient"], match["preset"]) == ("quay.png", "Globe", "robust")
    page.reload()
    expect_title(page, "2 of 2 pictures marked")

    press(page, "Library")
    page.get_by_label("File name or recipient").fill("harb globe")
    press(page, "Search")
    expect(page.locator(".gallery li")).to_have_count(1)
    expect_loaded(page.locator(".gallery img"))
    page.get_by_role("link", name="harbour.png").click()
    globe = page.get_by_role("row", name="Globe")
    assert download(globe, "Download") == files["harbour - Globe.png"]

    press(globe, "Compare")
    marked = page.get_by_alt_text("The marked copy")
    expect_loaded(marked)
    page.get_by_role("slider").press("ArrowLeft")
    expect(marked).to_have_css("clip-path", "inset(0px 0px 0px 49%)")
    page.get_by_text("Difference ×20").click()
    expect_loaded(page.get_by_alt_text("The amplified difference"))
    expect(marked).to_be_hidden()
    expect(fact(page, "PSNR")).to_be_hidden()
    page.get_by_text("Statistics").click()
    expect(fact(page, "PSNR")).to_be_visible()

    press(page, "harbour.png")
    press(page, "Make more copies")
    page.get_by_text("Take them from a spreadsheet").click()
    from_excel = "sep=;\r\nName;City\r\nSüdblatt;Köln\r\n".encode("cp1252")
    page.get_by_label("CSV file").set_input_files(file("clients.csv", from_excel))
    expect_text(page, "1 recipient: “Südblatt”.")
    press(page, "Make copies")
    expect_title(page, "1 of 1 picture marked")
    press(page, "harbour.png")
    expect(page.get_by_role("row", name="Südblatt")).to_contain_text("Robust")

    press(page, "List publicly")
    expect_text(page, "This asset is now listed.")
    listed = Asset.objects.filter(owner=member.user, listed=True)
    assert [asset.name for asset in listed] == ["harbour.png"]

    press(page, "Discard the original")
    expect_title(page, "Discard the original of harbour.png?")
    press(page, "Discard the original")
    expect(fact(page, "Original")).to_contain_text("Not kept")
    leaked = stripped(files["harbour - Globe.png"])
    assert member.lookup(leaked)["verdict"] == "attributed"

    press(page, "Delete the asset")
    expect_text(page, "Its 3 copies can never be traced")
    page.get_by_label("I understand").check()
    press(page, "Delete for good")
    expect(page.locator(".gallery strong")).to_have_text(["quay.png"])
    assert member.lookup(leaked)["verdict"] == "no_match"


def test_a_folder_of_two_hundred_goes_up_three_at_a_time_and_ends_in_a_zip(
    visit, member, new_picture, tmp_path
):
    """Most of the files are no pictures, which the registry says at once."""
    (tmp_path / "inner").mkdir()
    (tmp_path / ".DS_Store").write_text("Hidden files are passed over.")
    for number in range(197):
        (tmp_path / f"note{number}.jpg").write_text("Not a picture.")
    (tmp_path / "cut.jpg").write_bytes(encode(opened(new_picture()), "JPEG")[:3000])
    (tmp_path / "first.png").write_bytes(new_picture())
    (tmp_path / "inner" / "second.png").write_bytes(new_picture())
    page = visit(member, "/", failing=["400"])
    page.route(UPLOADS, lambda held: None)

    drop(page, tmp_path)
    press(page, "Mark 200 pictures")
    expect(page.get_by_text("Uploading", exact=True)).to_have_count(3)
    expect(page.get_by_text("Waiting to upload")).to_have_count(197)
    page.unroute(UPLOADS)

    expect_text(page, "2 of 200 pictures marked")
    expect(page.get_by_text("The file is not a picture.")).to_have_count(197)
    expect(page.get_by_role("listitem").filter(has_text="cut.jpg")).to_contain_text("cut short")
    files = unzipped(download(page, "Download all as a zip"))
    assert set(files) == {"first - marked.png", "second - marked.png", "copies.csv"}


def test_a_picture_whose_answer_is_lost_is_retried_and_marked_once(visit, member, new_picture):
    page = visit(member, "/", failing=["ERR_FAILED"])
    # The registry gets the first upload, but the page is told that the connection broke.
    page.evaluate(
        """() => {
            const { send } = XMLHttpRequest.prototype;
            XMLHttpRequest.prototype.send = function (body) {
                XMLHttpRequest.prototype.send = send;
                Object.defineProperties(this, {status: {value: 0}, response: {value: null}});
                send.call(this, body);
            };
        }"""
    )
    page.route("**/api/v1/jobs/*/", lambda route: route.abort(), times=1)
    pictures = [file("lost.png", new_picture()), file("fine.png", new_picture())]
    page.get_by_label("Choose pictures").set_input_files(pictures)
    press(page, "Mark 2 pictures")
    expect_text(page, "1 of 2 pictures marked")
    expect(page.get_by_role("listitem").first).to_contain_text("Check your connection")

    press(page, "Try the failed ones again")

    expect_text(page, "2 of 2 pictures marked")
    assert member.user.jobs.count() == 2


def test_pictures_chosen_before_the_script_arrives_are_kept(visit, member, new_picture):
    page, held = visit(member, "/"), []
    page.route("**/js/mark*.js", lambda route: held.append(route))
    with page.expect_request("**/js/mark*.js"):
        page.reload(wait_until="commit")
    page.get_by_label("Choose pictures").set_input_files(file("early.png", new_picture()))

    held[0].continue_()

    expect_text(page, "1 picture chosen")


def test_every_option_reaches_the_copy(visit, member, new_picture):
    keys.add(None, member.user, "Newer")
    page = visit(member, "/")
    page.get_by_label("Choose pictures").set_input_files(file("a.png", new_picture(512, 512)))
    page.get_by_text("Credit and declarations").click()
    page.get_by_text("Files and privacy").click()
    page.get_by_label("Use of AI").select_option("Edited by AI")
    fill(page, Credit="The desk", AI_system="Retoucher")
    page.get_by_label("File format").select_option("TIFF")
    page.get_by_label("Key", exact=True).select_option(str(member.key.id))
    for label in ("not used to train", "List publicly", "Keep the GPS position"):
        page.get_by_label(label).check()
    page.get_by_label("Keep the original").uncheck()
    expect(page.get_by_role("radio", name="Subtle")).to_be_disabled()

    fill(page, Recipients="One; Two; Three")
    press(page, "Mark 1 picture")
    expect_text(page, "Put each recipient on a line of its own")
    assert not member.user.jobs.exists()
    fill(page, Recipients="")
    press(page, "Mark 1 picture")
    expect_text(page, "1 of 1 picture marked")

    asset = member.user.assets.get()
    assert (asset.listed, asset.copies.get().key) == (True, member.key)
    chosen = {"keep_reference": False, "format": "tiff", "keep_gps": True, "do_not_train": True}
    declared = {"ai": "edited", "ai_system": "Retoucher", "credit": "The desk"}
    assert asset.options.items() >= (chosen | declared).items()
    page.goto(f"/library/{asset.id}/")
    expect_text(page, "No picture is kept")
