"""Uploaded pictures, and the marked copies made from them."""

from django.db import models
from django.db.models import Q

from registry.models.base import FoldedField, ForeignTextEncoder, Record, newest_by
from registry.models.blobs import Blob
from registry.models.people import Key, User
from registry.models.stored import VersionedJSONField


class Asset(Record):
    owner = models.ForeignKey(User, models.PROTECT, related_name="assets", db_index=False)
    name = models.CharField(max_length=255, blank=True)
    name_folded = FoldedField()
    sha256 = models.CharField(max_length=64, blank=True)
    format = models.CharField(max_length=8)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    keep_reference = models.BooleanField()
    listed = models.BooleanField(default=False)
    # How its first copies were made. Later ones follow suit, declarations included.
    options = VersionedJSONField(version=1)

    original = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    reference = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    descriptors = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    thumbnail = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")

    # A deleted asset stays as a tombstone, so that a re-marker can never seem to be the first.
    deleted_at = models.DateTimeField(null=True)
    # Rises with each registration and deletion, so that a worker's index can catch up.
    revision = models.PositiveBigIntegerField(unique=True)

    class Meta:
        indexes = [
            newest_by("asset", "owner"),
            newest_by("asset", "listed"),
            newest_by("asset", "owner", "listed"),
            newest_by("asset", "sha256"),
            newest_by("asset", "owner", "sha256"),
            # A search reads this narrow index in place of the rows.
            models.Index(fields=["owner", "name_folded", "id"], name="asset_search"),
            models.Index(
                fields=["deleted_at"], condition=Q(deleted_at__isnull=False), name="asset_deleted"
            ),
        ]

    @property
    def is_public(self) -> bool:
        return self.deleted_at is None and (self.listed or self.owner.list_all)


class IndexEntry(models.Model):
    """An asset as the workers' search index holds it. It can be made again from the descriptors."""

    asset = models.OneToOneField(
        Asset, models.CASCADE, primary_key=True, related_name="index_entry"
    )
    sealed = models.BinaryField()


class Copy(Record):
    """One marked, signed file. Its id, with the key, gives its chips."""

    asset = models.ForeignKey(Asset, models.PROTECT, related_name="copies", db_index=False)
    # The asset's, repeated so that one user's copies can be listed from an index.
    owner = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    key = models.ForeignKey(Key, models.PROTECT, related_name="copies", db_index=False)
    job = models.ForeignKey("Job", models.PROTECT, related_name="copies")
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    recipient = models.CharField(max_length=200, blank=True)
    recipient_folded = FoldedField()

    profile = models.PositiveSmallIntegerField()
    preset = models.CharField(max_length=16)
    mode = models.CharField(max_length=16)
    # Only where it was made with another mask than its asset's. One job's copies share the file.
    mask = models.ForeignKey(Blob, models.SET_NULL, null=True, related_name="+")
    serial = models.PositiveBigIntegerField(null=True, unique=True)
    psnr = models.FloatField()
    lpips = models.FloatField()
    meter = models.CharField(max_length=16)
    z = models.FloatField()

    file = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    sha256 = models.CharField(max_length=64, blank=True)
    format = models.CharField(max_length=8)
    media_type = models.CharField(max_length=32)
    extension = models.CharField(max_length=8)
    dropped = models.JSONField(default=list, encoder=ForeignTextEncoder)
    notes = models.JSONField(default=list, encoder=ForeignTextEncoder)

    # What the manifest names. It tells nothing of the id or the serial.
    binding = models.CharField(max_length=32, unique=True)
    manifest_id = models.CharField(max_length=100, unique=True)
    manifest_store = models.OneToOneField(Blob, models.SET_NULL, null=True, related_name="+")
    manifest_summary = VersionedJSONField(version=1)

    class Meta:
        indexes = [
            newest_by("copy", "asset"),
            newest_by("copy", "owner"),
            newest_by("copy", "key"),
            models.Index(fields=["owner", "recipient_folded", "asset"], name="copy_search"),
        ]

    @property
    def downloadable(self) -> bool:
        return self.file is not None and not self.file.expired


class Parent(models.Model):
    """A copy that an asset's upload already was, or seemed to be, and what showed that."""

    class Evidence(models.TextChoices):
        # The copy's proof passed on the upload.
        PROOF = "proof"
        # The upload was the file that this registry had signed, unchanged.
        SIGNATURE = "signature"
        # Either can be put on any picture. They are recorded only if no proof could be tried.
        SERIAL = "serial"
        MANIFEST = "manifest"
        # The first release kept no note of which it was.
        UNRECORDED = "unrecorded"

    asset = models.ForeignKey(Asset, models.CASCADE, related_name="parents")
    copy = models.ForeignKey(Copy, models.CASCADE, related_name="+")
    evidence = models.CharField(max_length=16, choices=Evidence)

    class Meta:
        db_table = "registry_asset_parents"
        unique_together = [("asset", "copy")]

    @property
    def proven(self) -> bool:
        return self.evidence in (self.Evidence.PROOF, self.Evidence.SIGNATURE)
