"""What people do in a browser."""

import base64
import io
import zipfile
from pathlib import Path

from django.test import Client
from playwright.sync_api import expect


def client_for(person):
    client = Client(SERVER_NAME="localhost")
    client.force_login(person.user)
    return client


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def press(scope, name):
    """Click the button or the link with this name."""
    button, link = (scope.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
    button.or_(link).click()
    # A new page shows its heading before its scripts have run.
    getattr(scope, "page", scope).wait_for_load_state()


def fill(page, **by_label):
    for label, value in by_label.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(value)


def sign_in(page, username, password):
    fill(page, Username=username, Password=password)
    press(page, "Sign in")


def expect_title(page, text):
    expect(page.get_by_role("heading", level=1)).to_contain_text(text)


def expect_text(page, text):
    expect(page.get_by_role("main")).to_contain_text(text, use_inner_text=True)


def expect_loaded(picture):
    picture.scroll_into_view_if_needed()
    expect(picture).not_to_have_js_property("naturalWidth", 0)


def fact(page, term):
    return page.locator(f'dt:text-is("{term}") + dd').first


def download(scope, name):
    with getattr(scope, "page", scope).expect_download() as started:
        press(scope, name)
    return Path(started.value.path()).read_bytes()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def drop(page, *paths, on=None):
    """Drag files or folders in from the desktop."""
    box = on.bounding_box() if on else {"x": 290, "y": 290}
    place = {"x": box["x"] + 10, "y": box["y"] + 10}
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **place, "data": data})


def paste(page, png):
    page.evaluate(
        """encoded => {
            const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
            const picture = new Blob([bytes], {type: "image/png"});
            return navigator.clipboard.write([new ClipboardItem({"image/png": picture})]);
        }""",
        base64.b64encode(png).decode(),
    )
    page.keyboard.press("ControlOrMeta+V")
