"""What a few people do in a new registry, and a record of what it tells them."""

import re
from uuid import uuid4

import httpx
import numpy as np
from PIL import Image

from tests.pictures import photo
from tests.released.visitors import (
    PASSWORD,
    Visitor,
    encode,
    one_time_code,
    opened,
    sha256,
    stripped,
)

ROLES = {
    "ada": "admin",
    "ivy": "investigator",
    "alice": "member",
    "bob": "member",
    "dora": "member",
    "tess": "member",
}
SCOPES = ["read", "mark", "lookup", "manage"]
# Whom the deleted asset's copy was for.
FORGOTTEN = "Søren Quillfeather"


def picture(seed, width=256, height=192, format="JPEG"):
    return encode(Image.fromarray(photo(seed, width, height)), format)


def with_mark_of(marked, original, other):
    mark = np.asarray(opened(marked), int) - np.asarray(opened(original))
    moved = np.clip(np.asarray(opened(other)) + 2 * mark, 0, 255).astype(np.uint8)
    return encode(Image.fromarray(moved))


def with_manifest_of(signed, other):
    """A JPEG holds its manifest in APP11 segments."""
    segments, start = b"", 2
    while signed[start + 1] != 0xDA:
        end = start + 2 + int.from_bytes(signed[start + 2 : start + 4])
        segments += signed[start:end] if signed[start + 1] == 0xEB else b""
        start = end
    return other[:2] + segments + other[2:]


def with_sticker(data):
    image = opened(data)
    image.paste((200, 30, 30), (130, 80, 190, 130))
    return encode(image)


class Story:
    def __init__(self, url, operator_token):
        self.url, self.operator = url, Visitor(url, operator_token)
        # By name or label: people's programs, copies' files, and lookups' signed reports.
        self.api, self.files, self.reports = {}, {}, {}
        parts = ("people", "assets", "copies", "lookups", "jobs")
        self.record = {"forgotten": FORGOTTEN} | {part: {} for part in parts}

    def tell(self):
        self.set_up_accounts()
        self.publish()
        self.mark_again_and_forge()
        self.look_things_up()
        self.delete_an_asset()
        self.change_accounts()

    def set_up_accounts(self):
        for name, role in ROLES.items():
            self.join(name, role)
        child = self.api["alice"].create("tokens/", name="made by a token", scopes=["lookup"])
        self.record["people"]["alice"]["child_token"] = child["token"]

        tess, form = Visitor(self.url), "/accounts/2fa/totp/activate/"
        tess.sign_in("tess")
        tess.submit("/accounts/reauthenticate/", password=PASSWORD)
        secret = re.search(r'id="secret">(\w+)', tess.get(form).text)[1]
        assert tess.post(form, data={"code": one_time_code(secret)}).is_redirect
        codes = tess.file("/accounts/2fa/recovery-codes/download/").decode().split()
        self.record["people"]["tess"] |= {"totp_secret": secret, "recovery_codes": codes}

        # 0.1.0 admits both names on SQLite.
        self.join("Élodie", "member")
        if (twin := self.operator.post("users/", json={"username": "élodie"})).is_success:
            self.join("élodie", "member", user=twin.json()["id"])

    def join(self, name, role, **invitation):
        browser, link = Visitor(self.url), self.invite(role=role, **invitation)
        browser.submit(link, username=name, password=PASSWORD, again=PASSWORD)
        scopes = [*SCOPES, "admin"] if role == "admin" else SCOPES
        token = browser.create("tokens/", name="everyday", scopes=scopes)["token"]
        self.api[name] = Visitor(self.url, token)
        id, session = browser.json("users/me/")["id"], browser.cookies["sessionid"]
        self.record["people"][name] = {"id": id, "role": role, "token": token, "session": session}

    def invite(self, **fields):
        return httpx.URL(self.operator.create("invitations/", **fields)["url"]).path

    def publish(self):
        self.record["batch"] = batch = str(uuid4())
        press = {"recipient": ["José Müller", "O’Brien"], "credit": "Harbour Desk", "batch": batch}
        self.mark("standard", "alice", "Quai d’été.jpg", picture(1), **press)
        self.mark("subtle", "alice", "subtle.png", picture(2, 192, 160, "PNG"), preset="subtle")
        listed = {"preset": "robust", "listed": True, "ai": "generated"}
        self.mark("listed", "dora", "listed.jpg", picture(3), **listed)
        self.mark("no reference", "bob", "unkept.jpg", picture(4, 384, 384), keep_reference=False)

        alice, (key,) = self.api["alice"], self.api["alice"].json("keys/")["results"]
        self.operator.post(f"keys/{key['id']}/rotate/").raise_for_status()
        asset = self.record["assets"]["standard"]["id"]
        later = alice.create(f"assets/{asset}/copies/", recipient=["Zoë"])
        self.note_copies("later", "alice", alice.finish(later))

        compared = alice.post(f"copies/{self.record['copies']['subtle']['id']}/comparison/")
        self.record["jobs"]["comparison"] = alice.finish(compared.json())
        self.record["jobs"]["refused"] = alice.run("marks/", "cut short.jpg", picture(5)[:3000])

    def mark_again_and_forge(self):
        self.mark("re-marked", "bob", "found.jpg", self.files["standard"], recipient="Globex")
        moved = with_mark_of(self.files["no reference"], picture(4, 384, 384), picture(6, 384, 384))
        self.look_up("moved mark", "ivy", moved)
        self.mark("moved mark", "alice", "moved.jpg", moved)
        pasted = with_manifest_of(self.files["standard"], picture(7, 160, 128))
        self.mark("pasted manifest", "bob", "pasted.jpg", pasted)

    def look_things_up(self):
        suspects = {
            "attributed": stripped(self.files["standard"]),
            "recognised": picture(1),
            "no_match": picture(8, 128, 128),
        }
        for verdict, suspect in suspects.items():
            for name in ("alice", "ivy", "ada"):
                assert self.look_up(f"{verdict} for {name}", name, suspect) == verdict
        self.look_up("hidden", "bob", suspects["attributed"])
        self.look_up("public", "bob", stripped(self.files["listed"]))
        self.look_up("re-marked", "ivy", self.files["re-marked"])
        self.look_up("part", "ivy", encode(opened(self.files["later"]).crop((30, 16, 230, 170))))
        self.look_up("altered", "ivy", with_sticker(self.files["standard"]))
        self.look_up("expired", "ivy", with_sticker(self.files["later"]))

    def delete_an_asset(self):
        self.mark("deleted", "alice", "embargoed.jpg", picture(9), recipient=FORGOTTEN)
        marked = self.files["deleted"]
        self.mark("outlives its parent", "bob", "kept.jpg", stripped(marked))
        self.look_up("deleted", "alice", marked, f"embargoed - {FORGOTTEN}.jpg")
        asset = self.record["assets"].pop("deleted")["id"]
        self.api["alice"].delete(f"assets/{asset}/").raise_for_status()
        self.record["deleted"] = self.record["copies"].pop("deleted")

    def change_accounts(self):
        people = self.record["people"]
        people["dora"]["reset_link"] = self.invite(user=people["dora"]["id"])
        self.operator.delete(f"users/{people['dora']['id']}/").raise_for_status()
        people["bob"]["reset_link"] = self.invite(user=people["bob"]["id"])
        self.record["invitation"] = self.invite(role="investigator", note="Not yet used")

    def note_what_is_said(self):
        """Answers are worked out when they are read, so they are noted after all else."""
        for label, lookup in self.record["lookups"].items():
            api, id = self.api[lookup["user"]], lookup["id"]
            lookup["answer"] = api.json(f"jobs/{id}/")["result"]
            self.reports[label] = api.file(f"lookups/{id}/report/")
        for asset in self.record["assets"].values():
            path = f"assets/{asset['id']}/"
            asset |= self.operator.json(path)
            kept = ("original", "reference", "thumbnail") if asset["keep_reference"] else ()
            asset["files"] = {name: sha256(self.operator.file(f"{path}{name}/")) for name in kept}
        self.record["keys"] = self.operator.json("keys/")["results"]
        self.record["audit"] = self.operator.json("audit/?page_size=500")["results"]

    def queue_a_mark(self):
        """Call it while no worker runs."""
        self.api["alice"].headers.pop("Prefer")
        options = {"recipient": ["Renée", "Łukasz"], "preset": "robust", "format": "png"}
        job = self.api["alice"].upload("marks/", "waiting.jpg", picture(10, 192, 160), **options)
        self.record["jobs"]["queued"] = job | {"options": options}

    def mark(self, label, user, name, data, **options):
        job = self.api[user].run("marks/", name, data, **options)
        self.note_copies(label, user, job)
        self.record["assets"][label] = {"id": job["result"]["asset"], "user": user}

    def note_copies(self, label, user, job):
        assert job["status"] == "succeeded", (label, job)
        for number, copy in enumerate(job["result"]["copies"], 1):
            name, path = label if number == 1 else f"{label} {number}", f"copies/{copy['id']}/"
            self.files[name] = self.api[user].file(f"{path}download/")
            manifest = sha256(self.api[user].file(f"{path}manifest/"))
            del copy["download_url"], copy["expires_at"]
            self.record["copies"][name] = copy | {"manifest_sha256": manifest}

    def look_up(self, label, user, data, name="suspect.jpg"):
        job = self.api[user].run("lookups/", name, data)
        self.record["lookups"][label] = {"id": job["id"], "user": user, "sha256": sha256(data)}
        return job["result"]["verdict"]
