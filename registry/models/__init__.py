from registry.models.assets import Asset, Copy, IndexEntry, Parent
from registry.models.audit import Action, AuditEvent, Checkpoint
from registry.models.batches import BatchFile
from registry.models.blobs import Blob
from registry.models.jobs import Draft, Job, Tally, Worker
from registry.models.people import ApiToken, Invitation, Key, Role, Scope, User
from registry.models.shares import Share
from registry.models.site import Allowance, Certificate, Profile, Site
