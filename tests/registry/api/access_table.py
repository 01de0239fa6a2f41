"""The rows of the access table, and the records that they are about."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from registry.credentials.manifests import BINDING_ALG
from registry.models import Copy, Job, Scope
from registry.services.accounts import invitations, keys, tokens, users
from tests.registry.support import finish, result_of

VIEWERS = ("anonymous", "outsider", "owner", "investigator", "admin")

# A status for each viewer. OK is any success or redirect, but 401 is a redirect to sign in.
OK = "ok"
EVERYONE = (OK, OK, OK, OK, OK)
SIGNED_IN = (401, OK, OK, OK, OK)
ADMINS = (401, 403, 403, 403, OK)
OWNER_ALONE = (401, 404, OK, 404, 404)
OWNER_AND_ADMINS = (401, 404, OK, 404, OK)
SEES_THE_ASSET = (401, 404, OK, OK, OK)
CONTROLS_THE_ASSET = (401, 404, OK, 403, OK)
ADMINS_ON_OWNERS_KEY = (401, 404, 403, 404, OK)


@dataclass(frozen=True)
class Row:
    """`args` and the values of `data` that start with "@" name attributes of `World`."""

    name: str
    method: str
    expected: tuple
    args: tuple = ()
    data: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.method} {self.name}"


class World:
    """The owner's records, none of them listed. A `spare_` one is remade after it is changed."""

    def __init__(self, owner, admin, anonymous, new_picture):
        self.owner, self.admin, self.anonymous = owner, admin, anonymous
        self.picture, self.new_picture = new_picture(), new_picture
        self.user, self.key, self.batch = owner.id, str(owner.key.id), str(uuid.uuid4())
        job = owner.job("marks/", self.picture, recipient="Acme", batch=self.batch)
        (copy,) = result_of(job)["copies"]
        self.mark_job, self.asset, self.copy = job["id"], copy["asset"], copy["id"]
        self.marked = owner.download(copy)
        self.lookup_job = owner.job("lookups/", self.marked)["id"]
        row = Copy.objects.get(id=self.copy)
        self.binding, self.manifest_id = row.binding, row.manifest_id

    def request(self, row):
        url = reverse(row.name, args=[self.resolve(value) for value in row.args])
        return url, {name: self.resolve(value) for name, value in row.data.items()}

    def resolve(self, value):
        named = isinstance(value, str) and value.startswith("@")
        return getattr(self, value[1:]) if named else value

    def forget_spares(self):
        for name in [name for name in vars(self) if name.startswith("spare_")]:
            delattr(self, name)

    @property
    def image(self):
        return SimpleUploadedFile("picture.png", self.marked)

    @property
    def new_username(self):
        return f"user{uuid.uuid4().hex}"

    @cached_property
    def comparison_job(self):
        return finish(self.owner.api, self.owner.api.post(f"copies/{self.copy}/comparison/"))["id"]

    @cached_property
    def overlay_job(self):
        sent = self.owner.api.post(
            f"lookups/{self.lookup_job}/overlay/", json={"asset": self.asset}
        )
        return finish(self.owner.api, sent)["id"]

    @cached_property
    def public_job(self):
        sent = self.anonymous.post("public/lookups/", files={"image": self.marked})
        return finish(self.anonymous, sent)["id"]

    @cached_property
    def spare_asset(self):
        return self.owner.mark(self.new_picture())["asset"]

    @cached_property
    def spare_job(self):
        return Job.objects.create(kind="mark", queue="none", user=self.owner.user).id

    @cached_property
    def spare_key(self):
        return keys.add(None, self.owner.user).id

    @cached_property
    def spare_user(self):
        return users.add(None, self.new_username, "member").id

    @cached_property
    def spare_token(self):
        return tokens.create(self.owner.user, "spare", [Scope.READ])[0].id

    @cached_property
    def spare_invitation(self):
        return invitations.invite(self.admin.user)[0].id

    @cached_property
    def spare_invitation_token(self):
        return invitations.invite(self.admin.user)[1].strip("/").rpartition("/")[2]


API_ROWS = [
    Row("healthz", "GET", EVERYONE),
    Row("metrics", "GET", ADMINS),
    Row("api:schema", "GET", EVERYONE),
    Row("api:docs", "GET", EVERYONE),
    Row("api:mark-list", "POST", (401, 400, OK, 400, OK), data={"image": "@image", "key": "@key"}),
    Row("api:lookup-list", "POST", SIGNED_IN, data={"image": "@image"}),
    Row("api:lookup-list", "POST", SEES_THE_ASSET, data={"image": "@image", "asset": "@asset"}),
    Row("api:lookup-report", "GET", OWNER_AND_ADMINS, ("@lookup_job",)),
    Row("api:lookup-report-pdf", "GET", OWNER_AND_ADMINS, ("@lookup_job",)),
    Row("api:lookup-suspect", "GET", OWNER_AND_ADMINS, ("@lookup_job",)),
    Row("api:lookup-overlay", "POST", OWNER_AND_ADMINS, ("@lookup_job",), {"asset": "@asset"}),
    Row("api:job-list", "GET", SIGNED_IN),
    Row("api:job-detail", "GET", OWNER_AND_ADMINS, ("@mark_job",)),
    Row("api:job-detail", "GET", (401, 404, 404, 404, 404), ("@public_job",)),
    Row("api:job-detail", "DELETE", OWNER_AND_ADMINS, ("@spare_job",)),
    Row("api:job-cancel", "POST", (401, 403, OK, 403, OK), data={"all": True, "user": "@user"}),
    Row("api:job-picture", "GET", OWNER_AND_ADMINS, ("@lookup_job", "suspect")),
    Row("api:job-picture", "GET", OWNER_AND_ADMINS, ("@comparison_job", "before")),
    Row("api:job-picture", "GET", OWNER_AND_ADMINS, ("@overlay_job", "before")),
    Row("api:public-lookup-list", "POST", EVERYONE, data={"image": "@image"}),
    Row("api:public-lookup-detail", "GET", EVERYONE, ("@public_job",)),
    Row("api:public-lookup-detail", "GET", (404,) * 5, ("@lookup_job",)),
    Row("api:public-lookup-report", "GET", EVERYONE, ("@public_job",)),
    Row("api:public-lookup-report", "GET", (404,) * 5, ("@lookup_job",)),
    Row("api:c2pa-algorithms", "GET", EVERYONE),
    Row("api:c2pa-by-binding", "GET", EVERYONE, data={"alg": BINDING_ALG, "value": "@binding"}),
    Row("api:c2pa-by-binding", "POST", EVERYONE, data={"alg": BINDING_ALG, "value": "@binding"}),
    Row("api:c2pa-by-content", "POST", (415,) * 5),
    Row("api:c2pa-manifest", "GET", (404, 404, OK, OK, OK), ("@manifest_id",)),
    Row("api:asset-list", "GET", SIGNED_IN),
    Row("api:asset-detail", "GET", SEES_THE_ASSET, ("@asset",)),
    Row("api:asset-detail", "PATCH", CONTROLS_THE_ASSET, ("@asset",), {"listed": False}),
    Row("api:asset-detail", "DELETE", CONTROLS_THE_ASSET, ("@spare_asset",)),
    Row("api:asset-copies", "POST", CONTROLS_THE_ASSET, ("@asset",)),
    Row("api:asset-original", "GET", CONTROLS_THE_ASSET, ("@asset",)),
    Row("api:asset-original", "DELETE", CONTROLS_THE_ASSET, ("@spare_asset",)),
    Row("api:asset-reference", "GET", SEES_THE_ASSET, ("@asset",)),
    Row("api:asset-thumbnail", "GET", SEES_THE_ASSET, ("@asset",)),
    Row("api:copy-list", "GET", SIGNED_IN),
    Row("api:copy-archive", "GET", OWNER_AND_ADMINS, data={"asset": "@asset"}),
    Row("api:copy-detail", "GET", SEES_THE_ASSET, ("@copy",)),
    Row("api:copy-download", "GET", CONTROLS_THE_ASSET, ("@copy",)),
    Row("api:copy-manifest", "GET", SEES_THE_ASSET, ("@copy",)),
    Row("api:copy-comparison", "POST", CONTROLS_THE_ASSET, ("@copy",)),
    Row("api:user-list", "GET", ADMINS),
    Row("api:user-list", "POST", ADMINS, data={"username": "@new_username"}),
    Row("api:user-me", "GET", SIGNED_IN),
    Row("api:user-me", "PATCH", SIGNED_IN, data={"list_all": False}),
    Row("api:user-detail", "GET", ADMINS, ("@user",)),
    Row("api:user-detail", "PATCH", ADMINS, ("@spare_user",), {"role": "investigator"}),
    Row("api:user-detail", "DELETE", ADMINS, ("@spare_user",)),
    Row("api:invitation-list", "GET", ADMINS),
    Row("api:invitation-list", "POST", ADMINS, data={"role": "admin"}),
    Row("api:invitation-detail", "DELETE", ADMINS, ("@spare_invitation",)),
    Row("api:key-list", "GET", SIGNED_IN),
    Row("api:key-list", "POST", ADMINS, data={"user": "@user"}),
    Row("api:key-detail", "GET", OWNER_AND_ADMINS, ("@key",)),
    Row("api:key-retire", "POST", ADMINS_ON_OWNERS_KEY, ("@spare_key",)),
    Row("api:key-revoke", "POST", ADMINS_ON_OWNERS_KEY, ("@spare_key",)),
    Row("api:key-rotate", "POST", ADMINS_ON_OWNERS_KEY, ("@spare_key",)),
    Row("api:token-list", "GET", SIGNED_IN),
    Row("api:token-list", "GET", (401, 403, OK, 403, OK), data={"user": "@user"}),
    Row("api:token-list", "POST", SIGNED_IN, data={"name": "new", "scopes": ["read"]}),
    Row("api:token-detail", "DELETE", OWNER_AND_ADMINS, ("@spare_token",)),
    Row("api:audit-list", "GET", ADMINS),
    Row("api:audit-export", "GET", ADMINS),
    Row("api:site-switches", "GET", ADMINS),
    Row("api:site-switches", "PATCH", ADMINS, data={"public_lookups": True}),
    Row("api:site-queue", "GET", ADMINS),
    Row("api:site-usage", "GET", ADMINS),
    Row("api:site-certificates", "GET", EVERYONE),
]
