"""Judging a copy against its original: in true colours, and pixel for pixel."""

import numpy as np
import pytest
import pyvips
from playwright.sync_api import expect

from registry.models import Job
from tests.browser.support import expect_loaded, press
from tests.engine.imaging.test_colour import managed
from tests.pictures import photo
from tests.registry.support import encode, eventually, finish, opened

WIDTH, HEIGHT = 2400, 1200


def compared(visit, person, copy, **options):
    page = visit(person, f"/copies/{copy['id']}/", **options)
    press(page, "Compare with the original")
    expect_loaded(page.get_by_alt_text("The marked copy"))
    return page


def pixels(data):
    return np.asarray(opened(data).convert("RGB"), int)


def test_a_cmyk_original_and_its_rgb_copy_look_alike(visit, member, new_picture):
    inks = opened(new_picture(320, 700)).convert("CMYK")
    upload = encode(inks, "JPEG", quality=95, icc_profile=pyvips.Image.profile_load("cmyk"))
    (copy,) = member.mark(upload, format="png")["copies"]
    page = compared(visit, member, copy)

    before, after, difference = (
        pixels(page.request.get(page.get_by_alt_text(name).get_attribute("src")).body())
        for name in ("The original", "The marked copy", "The amplified difference")
    )

    boxes = [page.get_by_alt_text(name).bounding_box() for name in ("The original", "The marked")]
    assert boxes[0] == pytest.approx(boxes[1], abs=0.1)
    assert np.abs(before - managed(upload)).max() <= 1
    assert np.array_equal(after, pixels(member.download(copy)))
    assert np.array_equal(difference, np.clip(128 + 20 * (after - managed(upload)), 0, 255))


@pytest.fixture(scope="module")
def large(new_person):
    person, original = new_person(), photo(4242, WIDTH, HEIGHT)
    (copy,) = person.mark(encode(original))["copies"]
    return person, copy, original.astype(int), pixels(person.download(copy))


def scrolled(pane):
    return np.array(pane.evaluate("pane => [pane.scrollLeft, pane.scrollTop]"))


def shows(page, whole, columns, density=1):
    """Whether these columns of the pane's lower part are exactly the picture's own pixels."""
    pane = page.get_by_role("group", name="The picture")
    seen = pixels(pane.screenshot())
    patch = seen[-100:-40, columns]
    left, top = np.add(scrolled(pane) * density, (columns.start, len(seen) - 100)).astype(int)
    # The pane may start between two pixels of the screen.
    near = range(-2 * density, 2 * density + 1)
    height, width = patch.shape[:2]
    return any(
        np.array_equal(patch, whole[top + down :, left + across :][:height, :width])
        for down in near
        for across in near
    )


def test_a_large_picture_is_explored_pixel_for_pixel_by_mouse_and_keyboard(visit, large):
    person, copy, original, marked = large
    page = compared(visit, person, copy)
    pane, left, right = (
        page.get_by_role("group", name="The picture"),
        slice(10, 200),
        slice(450, 600),
    )
    page.get_by_role("radio", name="Fit").press("ArrowRight")
    eventually(lambda: shows(page, original, left) and shows(page, marked, right))

    start = scrolled(pane)
    page.keyboard.press("Tab")
    expect(pane).to_be_focused()
    page.keyboard.press("ArrowLeft")
    eventually(lambda: scrolled(pane)[0] == start[0] - 40)
    box = pane.bounding_box()
    page.mouse.move(box["x"] + 600, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 100, box["y"] + 100, steps=4)
    page.mouse.up()
    assert list(scrolled(pane) - start) == [460, 100]
    eventually(lambda: shows(page, original, left) and shows(page, marked, right))

    page.locator(".handle").drag_to(pane, target_position={"x": 650, "y": 200})
    eventually(lambda: shows(page, original, right))
    page.get_by_text("Difference ×20").click()
    eventually(lambda: shows(page, np.clip(128 + 20 * (marked - original), 0, 255), slice(10, 600)))


def test_a_phone_shows_its_own_pixels_and_moves_by_touch(visit, large):
    person, copy, original, _ = large
    phone = {"viewport": {"width": 390, "height": 800}, "device_scale_factor": 2}
    page = compared(visit, person, copy, **phone, is_mobile=True, has_touch=True)
    pane = page.get_by_role("group", name="The picture")
    page.get_by_text("100%").tap()
    pane.scroll_into_view_if_needed()
    start, box, session = scrolled(pane), pane.bounding_box(), page.context.new_cdp_session(page)
    for step, across in (("touchStart", 20), ("touchMove", 80), ("touchMove", 140)):
        finger = {"x": box["x"] + across, "y": box["y"] + box["height"] / 4}
        session.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": [finger]})
    eventually(lambda: scrolled(pane)[0] < start[0] - 50)
    session.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})

    eventually(lambda: shows(page, original, slice(10, 200), density=2))
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".tiles.before img").count() < 6


def test_a_failed_comparison_is_drawn_afresh(member, new_picture):
    (copy,) = member.mark(new_picture())["copies"]
    address = f"copies/{copy['id']}/comparison/"
    first = finish(member.api, member.api.post(address))
    assert finish(member.api, member.api.post(address))["id"] == first["id"]
    Job.objects.filter(id=first["id"]).update(status=Job.Status.FAILED)
    second = finish(member.api, member.api.post(address))
    assert (second["status"], second["id"] != first["id"]) == ("succeeded", True)
