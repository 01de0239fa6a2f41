"""The commands that run the service: all of it, or one part on each machine."""

import os
import signal
import socket
import sys
import threading
from urllib.parse import urlsplit

import click

from registry.cli.bootstrap import explained, open_registry
from registry.infra.queue import GPU_QUEUE, QUEUES

DEFAULT_PORT = 8000
# A server that listens on every address is reached on loopback.
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}

port_option = click.option(
    "--port", default=DEFAULT_PORT, type=click.IntRange(0, 65535), show_default=True
)
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)
workers_option = click.option(
    "--workers",
    "count",
    default=1,
    type=click.IntRange(1),
    envvar="NULLGUARD_WORKERS",
    show_envvar=True,
    show_default=True,
    help="How many jobs run at once. The cores are shared out among them.",
)


@click.command()
@port_option
@host_option
@workers_option
def up(port: int, host: str, count: int) -> None:
    """Run the web server, the workers and the sweeper, until interrupted.

    On first run it creates its master key and its database in NULLGUARD_DATA_DIR.
    """
    _serve(host, port, processes=1, worker_count=count)


@click.command()
@port_option
@host_option
@click.option("--processes", default=2, type=click.IntRange(1), show_default=True)
def web(port: int, host: str, processes: int) -> None:
    """Run the web server and a sweeper, until interrupted. Jobs need `nullguard worker`."""
    _serve(host, port, processes, worker_count=0)


@click.command()
@workers_option
@click.option("--device", help="Such as cpu or cuda:1. By default, a GPU if there is one.")
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(QUEUES),
    help="Take only these queues' jobs. By default, it chooses by its device.",
)
def worker(count: int, device: str | None, queues: tuple[str, ...]) -> None:
    """Run workers and a sweeper, until interrupted."""
    if device:
        os.environ["NULLGUARD_DEVICE"] = device
    open_registry()
    from registry.runtime.children import workers
    from registry.runtime.supervisor import Supervisor
    from registry.services.marks import modes

    if GPU_QUEUE in queues and not modes.diffusion_installed():
        raise click.ClickException('The gpu queue needs an extra: pip install ".[diffusion]".')
    _exit_on_signals()
    with Supervisor(workers(count, queues)) as supervisor:
        supervisor.wait_until_ready()
        click.echo("The worker is ready.")
        threading.Event().wait()


def _serve(host: str, port: int, processes: int, worker_count: int) -> None:
    open_registry()
    from django.conf import settings

    from registry.models import Site
    from registry.runtime.children import Child, workers
    from registry.runtime.supervisor import Supervisor
    from registry.services.accounts import invitations

    listener = _listen(host, port)
    url = settings.SITE_URL or _address_of(listener)
    if urlsplit(url).hostname not in [name.strip("[]") for name in settings.ALLOWED_HOSTS]:
        click.echo(
            f"Requests for {url} are turned away until NULLGUARD_SITE_URL names it.", err=True
        )
    with explained():
        Site.objects.update(address=url)
    arguments = [str(listener.fileno()), str(processes)]
    children = [Child("registry.runtime.server", arguments, descriptors=[listener.fileno()])]
    children += workers(worker_count) if worker_count else []
    _exit_on_signals()
    with listener, Supervisor(children) as supervisor:
        first_admin = invitations.invite_first_admin()
        if worker_count:
            supervisor.wait_until_ready()
        click.echo(f"NullGuard is running at {url}")
        if not (settings.DATABASE_URL and settings.S3_BUCKET):
            click.echo(f"Its data is in {settings.DATA_DIR}")
        if first_admin:
            click.echo(f"Create the first admin with this one-time link: {url}{first_admin}")
        threading.Event().wait()


def _address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = LOOPBACK_FOR.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _exit_on_signals() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        detail = f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        raise click.ClickException(detail) from None
