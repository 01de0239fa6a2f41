"""Nothing at rest or in a log gives away a key, a token or an unmarked picture."""

import base64
import logging
import subprocess

import pytest
from django.conf import settings

from registry.errors import SetupError
from registry.infra import home
from registry.infra.logs import RedactingFormatter
from registry.infra.storage import files
from registry.models import Asset, Key
from registry.services.accounts import invitations, keys
from registry.services.custody import blobs, vault
from registry.services.site import site
from tests.registry.support import nullguard
from watermark_engine.retrieval.entry import Entry


def spellings(secret):
    yield from (secret, secret.hex().encode(), secret.hex().upper().encode(), repr(secret).encode())
    # Base64 spells the same bytes in three ways, by where they start.
    for shift in range(3):
        part = secret[shift:][: (len(secret) - shift) // 3 * 3]
        yield from (base64.b64encode(part), base64.urlsafe_b64encode(part))


def middle(data):
    return data[len(data) // 2 :][:48]


def test_the_database_broker_files_and_logs_hold_no_secret(server, member, admin, new_picture):
    picture = new_picture()
    result = member.mark(picture, recipient="A recipient in plain sight")
    marked = member.download(result["copies"][0])
    member.lookup(marked)
    member.lookup(picture)
    _, link = invitations.invite(admin.user)
    member.api.get(server.url + link)
    asset = Asset.objects.get(id=result["asset"])
    secrets = {
        "key": keys.unwrap(member.key),
        "token": member.token.encode(),
        "invitation": link.strip("/").rpartition("/")[2].encode(),
        "password": member.password.encode(),
        "master key": next(iter(home.master_keys().values())),
        "serial secret": site.serial_secret(),
        "signing key": site.identity().private_key[36:68],
        "original": middle(picture),
        "copy": middle(marked),
        "reference": middle(blobs.read(asset.reference)),
        "thumbnail": middle(blobs.read(asset.thumbnail)),
        "descriptors": blobs.read(asset.descriptors)[-4096:],
        "index entry": Entry.of(blobs.read(asset.descriptors)).pack()[-1024:],
    }

    folder = settings.DATA_DIR
    own_files = (asset.original, asset.reference, asset.thumbnail, asset.descriptors)
    paths = [server.log, *folder.glob("*.sqlite3*")]
    # Closing a database file in this process would drop the locks that SQLite holds on it.
    dump = subprocess.run(["cat", *paths], capture_output=True, check=True).stdout
    dump += b"".join(files().read(blob.path) for blob in (*own_files, asset.copies.get().file))

    if settings.DATABASE_URL:
        dump += subprocess.check_output(["pg_dump", settings.DATABASE_URL])
    else:
        assert b"nullguard.run_job" in dump
    assert b"A recipient in plain sight" in dump
    assert [
        name for name, value in secrets.items() if any(s in dump for s in spellings(value))
    ] == []


def test_a_wrapped_key_opens_only_for_its_own_row_and_owner(member, admin):
    for id, user in ((member.key.id, admin.user), (admin.key.id, member.user)):
        with pytest.raises(SetupError, match="does not open"):
            keys.unwrap(Key(id=id, user=user, wrapped=member.key.wrapped))


def test_only_its_owner_can_read_the_master_key_and_the_database():
    for path in (home.master_key_file(), *settings.DATA_DIR.glob("registry.sqlite3")):
        assert path.stat().st_mode & 0o077 == 0


def test_a_missing_master_key_is_never_replaced(tmp_path):
    lost = tmp_path / "master-key.txt"

    run = nullguard("admin-token", "someone", NULLGUARD_MASTER_KEY_FILE=lost)

    assert (run.returncode, run.stdout) == (1, "")
    assert "master key is missing" in run.stderr
    assert not lost.exists()


def test_a_wrong_master_key_stops_the_start():
    run = nullguard("up", "--port", "0", NULLGUARD_MASTER_KEY="22" * 32)

    assert run.returncode == 1
    assert "master key does not open" in run.stderr


def test_a_token_in_a_logged_path_is_hidden():
    token = vault.new_token("ngi_")
    record = logging.makeLogRecord({"msg": "Internal Server Error: /join/%s/", "args": (token,)})

    assert RedactingFormatter().format(record) == "Internal Server Error: /join/ngi_[hidden]/"
