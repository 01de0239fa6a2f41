"""Content Credentials as the registry issues and reports them."""

import io
import ssl

from django.test import override_settings
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from registry.credentials.certificates import import_identity
from registry.models import Blob
from registry.services.custody import blobs
from registry.services.lookups import lookups
from registry.services.marks import marking
from registry.services.site import site
from tests.registry.credentials.support import Authority, listening, sign
from tests.registry.in_process import left_waiting, run_here
from tests.registry.support import encode, eventually, nullguard, opened, stripped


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


def test_an_operator_signs_with_their_own_chain(member, new_picture, tmp_path):
    chain, key = Authority().issue()
    (tmp_path / "chain.pem").write_bytes(chain)
    (tmp_path / "key.pem").write_bytes(key)
    (tmp_path / "other.pem").write_bytes(Authority().issue()[1])

    mismatched = nullguard("certificate", "import", "chain.pem", "other.pem", cwd=tmp_path)
    imported = nullguard("certificate", "import", "chain.pem", "key.pem", cwd=tmp_path)
    (copy,) = member.mark(new_picture())["copies"]
    site.roll_certificate()

    assert (mismatched.returncode, imported.returncode) == (1, 0)
    assert "Traceback" not in mismatched.stderr
    credentials = member.lookup(member.download(copy))["credentials"]
    assert credentials["state"] == "ours" and "Example Press" in credentials["manifest"]["signer"]


def run_with(submit, **settings):
    """Run a job in this process, where settings can differ from the shared worker's."""
    with left_waiting():
        job = submit()
    with override_settings(**settings):
        return run_here(job)


def test_an_operators_anchors_make_a_signer_trusted(member, tmp_path):
    authority = Authority()
    (tmp_path / "anchors.pem").write_text(authority.root)
    suspect = blobs.File("theirs.jpg", sign(identity=import_identity(*authority.issue())).data)

    job = run_with(
        lambda: lookups.look_up(member.user, suspect), TRUST_ANCHORS=str(tmp_path / "anchors.pem")
    )

    assert member.get(f"jobs/{job.id}/")["result"]["credentials"]["state"] == "trusted"
    assert member.lookup(suspect.data)["credentials"]["state"] == "untrusted"


def test_a_broken_time_stamp_server_fails_the_job_and_records_nothing(member, new_picture):
    upload = blobs.File("picture.png", new_picture())
    before = list(Blob.objects.values_list("id", flat=True))

    with listening() as (url, requests):
        job = run_with(
            lambda: marking.mark(member.user, upload, marking.Options()), TIMESTAMP_URL=url
        )

    assert (job.status, job.error_code) == ("failed", "misconfigured")
    assert requests and "time-stamp server" in job.error_detail
    assert not member.user.assets.exists()
    eventually(lambda: not Blob.objects.exclude(id__in=before).exists())
