from registry.models.assets import Asset, Copy, IndexEntry
from registry.models.audit import AuditEvent, Checkpoint
from registry.models.batches import BatchFile
from registry.models.blobs import Blob
from registry.models.jobs import Job, Tally, Worker
from registry.models.people import ApiToken, Invitation, Key, Role, Scope, User
from registry.models.site import Allowance, Certificate, Profile, Site

__all__ = [
    "Allowance",
    "ApiToken",
    "Asset",
    "AuditEvent",
    "BatchFile",
    "Blob",
    "Certificate",
    "Checkpoint",
    "Copy",
    "IndexEntry",
    "Invitation",
    "Job",
    "Key",
    "Profile",
    "Role",
    "Scope",
    "Site",
    "Tally",
    "User",
    "Worker",
]
