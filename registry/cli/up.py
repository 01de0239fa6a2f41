import signal
import socket
import sys
import threading

import click

from registry.cli.bootstrap import open_registry


@click.command()
@click.option("--port", default=8000, type=click.IntRange(0, 65535), show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--workers",
    "count",
    default=1,
    type=click.IntRange(1),
    envvar="NULLGUARD_WORKERS",
    show_default=True,
    help="How many jobs run at once. The cores are shared out among them.",
)
def up(port: int, host: str, count: int) -> None:
    """Run the web server, the workers and the sweeper, until interrupted.

    On first run it creates its secrets and its database in NULLGUARD_DATA_DIR.
    """
    open_registry()
    from django.conf import settings

    from registry.cli.supervisor import Child, Supervisor, workers
    from registry.services import invitations

    listener = _listen(host, port)
    url = settings.SITE_URL or f"http://127.0.0.1:{listener.getsockname()[1]}"
    web = Child("registry.server", [str(listener.fileno())], descriptors=[listener.fileno()])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with listener, Supervisor([web, *workers(count)]) as supervisor:
        first_admin = invitations.invite_first_admin()
        supervisor.wait_until_ready()
        click.echo(f"NullGuard is running at {url}")
        click.echo(f"Its data is in {settings.DATA_DIR}")
        if first_admin:
            click.echo(f"Create the first admin with this one-time link: {url}{first_admin}")
        threading.Event().wait()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        raise click.ClickException(detail) from None
