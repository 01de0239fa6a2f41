"""The one error of signing."""


class CredentialsError(Exception):
    """The registry's own set-up is at fault, never an upload. The message says how to mend it."""
