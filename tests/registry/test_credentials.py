"""Content Credentials as the registry issues and reports them."""

import io
import ssl

from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from tests.registry.support import encode, nullguard, opened, stripped


def test_the_manifest_holds_declarations_and_no_names(member, new_picture):
    declared = {"ai": "edited", "ai_system": "Painter", "credit": "Desk", "do_not_train": True}
    (copy,) = member.mark(new_picture(), name="embargoed.png", recipient="Acme", **declared)[
        "copies"
    ]
    marked = member.download(copy)

    inside = member.lookup(marked)["credentials"]["manifest"]
    recovered = member.lookup(stripped(marked))["matches"][0]["manifest"]

    assert {name: inside[name] for name in declared} == declared
    assert recovered == inside
    store = member.api.get(f"copies/{copy['id']}/manifest/").content
    assert store in marked
    for secret in ("embargoed", "Acme", member.user.username, copy["key"], copy["id"]):
        assert secret.encode() not in store


def test_gps_is_dropped_and_listed_unless_asked_for(member, new_picture):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    picture = encode(opened(new_picture()), "JPEG", quality=92, exif=exif)

    for keep in (False, True):
        (copy,) = member.mark(picture, keep_gps=keep)["copies"]

        delivered = Image.open(io.BytesIO(member.download(copy))).getexif()
        assert bool(delivered.get_ifd(ExifTags.IFD.GPSInfo)) == keep
        assert any("gps" in item.lower() for item in copy["dropped"]) != keep


def test_files_signed_before_a_roll_are_still_ours(member, anonymous, new_picture):
    (old,) = member.mark(new_picture())["copies"]
    before = anonymous.get("site/certificates/").json()

    rolled = nullguard("certificate", "roll")
    (new,) = member.mark(new_picture())["copies"]

    newest, *earlier = anonymous.get("site/certificates/").json()
    assert earlier == before and newest["fingerprint"] in rolled.stdout
    leaf = ssl.PEM_cert_to_DER_cert(newest["chain"].partition(ssl.PEM_FOOTER)[0] + ssl.PEM_FOOTER)
    assert leaf in member.download(new) and leaf not in member.download(old)
    for copy in (old, new):
        assert member.lookup(member.download(copy))["credentials"]["state"] == "ours"


def test_a_manifest_from_another_copy_is_flagged(member, new_picture):
    framed, leaked = member.mark(new_picture(), recipient=["Framed", "Leaker"])["copies"]
    store = member.api.get(f"copies/{framed['id']}/manifest/").content
    chunks = PngInfo()
    chunks.add(b"caBX", store)

    answer = member.lookup(encode(opened(member.download(leaked)), pnginfo=chunks))

    assert [match["recipient"] for match in answer["matches"]] == ["Leaker"]
    assert answer["credentials"]["state"] == "invalid" and answer["credentials"]["reasons"]
    (warning,) = answer["warnings"]
    assert (warning["code"], warning["copy"]) == ("disagreement", framed["id"])
    assert warning["detail"] == answer["credentials"]["disagreement"]
