"""Ways in for whoever runs the server."""

import click

from registry.cli.bootstrap import explained, open_registry
from registry.cli.up import DEFAULT_PORT


@click.command("admin-token")
@click.argument("name")
@click.option("--days", default=365, show_default=True, help="How long the token lasts.")
def admin_token(name: str, days: int) -> None:
    """Print a full API token for the admin NAME, who is created if need be."""
    open_registry()
    from registry.models import Scope
    from registry.services.accounts import tokens, users

    with explained():
        click.echo(tokens.create(users.ensure_admin(name), "admin-token", Scope.values, days)[1])


@click.command("sign-in-link")
@click.argument("name")
def sign_in_link(name: str) -> None:
    """Print a one-time link that resets NAME's sign-in.

    Using it replaces their password, removes their second factor and revokes their tokens.
    """
    open_registry()
    from django.conf import settings

    from registry.models import Site
    from registry.services.accounts import invitations, users

    with explained():
        user = users.named(name)
        _, path = invitations.create(None, user.role, "", user)
    address = settings.SITE_URL or Site.objects.get().address
    click.echo(f"{address or f'http://127.0.0.1:{DEFAULT_PORT}'}{path}")
