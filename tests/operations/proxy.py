"""nginx, as deploy/ configures it."""

import socket
import ssl
from pathlib import Path

import httpx

from tests.services import Service, program

DEPLOY = Path(__file__).parents[2] / "deploy"


class Proxy(Service):
    """nginx with deploy/nginx.conf, in which only the addresses and paths are changed."""

    def __init__(self, web_port):
        self.web_port = web_port

    def prepare(self):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
            " -out chain.pem -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
        )
        assert self.spawn(["openssl", *request.split()]).wait() == 0
        servers = (DEPLOY / "nginx.conf").read_text()
        for old, new in {
            "listen 80": f"listen 127.0.0.1:{self.other_ports[0]}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/nginx/tls": str(self.folder),
            "web:8000": f"127.0.0.1:{self.web_port}",
        }.items():
            servers = servers.replace(old, new)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {self.folder}/{kind};" for kind in kinds)
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {self.folder}/pid; events {{}}"
            f" http {{ {temporary} {servers} }}"
        )

    def command(self):
        return [program("nginx", "/usr/sbin"), "-e", "stderr", "-c", self.folder / "nginx.conf"]

    def answer(self):
        socket.create_connection(("127.0.0.1", self.port)).close()

    def client(self, source="127.0.0.1", **options):
        trust = ssl.create_default_context(cafile=self.folder / "chain.pem")
        transport = httpx.HTTPTransport(verify=trust, local_address=source)
        url = f"https://127.0.0.1:{self.port}/api/v1/"
        return httpx.Client(
            base_url=url, transport=transport, timeout=120, trust_env=False, **options
        )
