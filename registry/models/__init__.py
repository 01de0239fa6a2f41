from registry.models.assets import Asset, Copy
from registry.models.audit import AuditEvent
from registry.models.blobs import Blob
from registry.models.jobs import Job, Worker
from registry.models.people import ApiToken, Invitation, Key, Role, Scope, User
from registry.models.site import Certificate, Site

__all__ = [
    "ApiToken",
    "Asset",
    "AuditEvent",
    "Blob",
    "Certificate",
    "Copy",
    "Invitation",
    "Job",
    "Key",
    "Role",
    "Scope",
    "Site",
    "User",
    "Worker",
]
