"""The pages' rows of the access table. See tests/registry/access_table.py."""

from tests.registry.access_table import EVERYONE, OWNER_AND_ADMINS, SIGNED_IN, Row

PAGE_ROWS = [
    Row("mark", "GET", SIGNED_IN),
    Row("lookup", "GET", SIGNED_IN),
    Row("job", "GET", OWNER_AND_ADMINS, ("@mark_job",)),
    Row("keys", "GET", SIGNED_IN),
    Row("join", "GET", EVERYONE, ("@spare_invitation_token",)),
    Row("account_login", "GET", EVERYONE),
    Row("account_logout", "GET", EVERYONE),
    Row("account_inactive", "GET", EVERYONE),
    Row("account_reauthenticate", "GET", SIGNED_IN),
    Row("account_change_password", "GET", SIGNED_IN),
]
