"""Real PostgreSQL, PgBouncer, Redis, RabbitMQ and S3 servers, on loopback, in temporary folders."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

START_S = 400


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def program(name, *folders):
    places = [*folders, os.environ["PATH"], Path(sys.prefix, "tools", "bin")]
    found = shutil.which(name, path=os.pathsep.join(map(str, places)))
    assert found, f"{name} is not installed. .ci/run shows what these tests need."
    return found


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Service:
    """A subclass gives `command`, and `answer`, which raises until the server is ready."""

    account = None
    process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nullguard-service-"))
        # Some servers refuse to run as root.
        self.user = self.account if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port, *self.other_ports = free_ports(10)
        self.password = secrets.token_hex(8)
        self.environment = {}
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def certify(self):
        """A certificate for the name localhost and no address, which is its own authority."""
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
            " -out certificate.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost"
        )
        assert self.spawn(["openssl", *request.split()]).wait() == 0
        self.certificate, self.key = self.folder / "certificate.pem", self.folder / "key.pem"

    def spawn(self, command):
        with (self.folder / "log.txt").open("a") as log:
            return subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
                env=os.environ | {"HOME": str(self.folder)} | self.environment,
            )

    def start(self):
        self.process = self.spawn(self.command())
        deadline = time.monotonic() + START_S
        while True:
            try:
                return self.answer()
            except Exception:
                alive = self.process.poll() is None and time.monotonic() < deadline
                assert alive, (self.folder / "log.txt").read_text()[-3000:]
                time.sleep(0.2)

    def kill(self):
        if self.process and self.process.poll() is None:
            kill_tree(self.process.pid)
            self.process.wait()


class Postgres(Service):
    account = "postgres"

    def binary(self, name):
        return program(name, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))

    def prepare(self):
        self.certify()
        (self.folder / "password").write_text(self.password)
        options = "-D data -U nullguard --pwfile password -A scram-sha-256 -E UTF8 --no-sync"
        assert self.spawn([self.binary("initdb"), *options.split(), "--locale=C.UTF-8"]).wait() == 0

    def command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -k {self.folder} -N 300"
        options += f" -l -c ssl_cert_file={self.certificate} -c ssl_key_file={self.key}"
        return [self.binary("postgres"), *options.split()]

    def url(self, database):
        return f"postgresql://nullguard:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def answer(self):
        self.execute("SELECT 1")

    def new_database(self, locale="C.UTF-8"):
        """In the locale C, as in SQLite, only ASCII letters have a case."""
        name = f"registry_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE '{locale}'")
        return {"NULLGUARD_DATABASE_URL": self.url(name)}

    def kill(self):
        """With no checkpoint, so that the next start recovers as after a crash."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


class PgBouncer(Service):
    """In transaction mode, and forgetting all of a session's state after each transaction."""

    account = "postgres"

    def __init__(self, postgres):
        self.postgres = postgres

    def prepare(self):
        (self.folder / "users").write_text(f'"nullguard" "{self.postgres.password}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 3\nserver_reset_query_always = 1\n"
        )

    def command(self):
        return [program("pgbouncer", "/usr/sbin"), "pgbouncer.ini"]

    def answer(self):
        socket.create_connection(("127.0.0.1", self.port)).close()

    def new_database(self):
        direct = self.postgres.new_database()["NULLGUARD_DATABASE_URL"]
        return {
            "NULLGUARD_DATABASE_URL": direct.replace(f":{self.postgres.port}/", f":{self.port}/")
        }


class Redis(Service):
    """It saves nothing, so a restart empties it."""

    def prepare(self):
        self.certify()

    def tls_url(self, host):
        return f"rediss://:{self.password}@{host}:{self.other_ports[0]}/0"

    def command(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {self.password}"
        options += f" --tls-port {self.other_ports[0]} --tls-auth-clients no"
        options += f" --tls-cert-file {self.certificate} --tls-key-file {self.key}"
        return [program("redis-server"), *options.split(), "--save", ""]

    @property
    def variables(self):
        return {"NULLGUARD_BROKER_URL": f"redis://:{self.password}@127.0.0.1:{self.port}/0"}

    def answer(self):
        self.empty()

    def empty(self):
        import redis

        with redis.from_url(self.variables["NULLGUARD_BROKER_URL"]) as client:
            client.flushall()


class RabbitMQ(Service):
    def prepare(self):
        self.certify()
        (self.folder / "plugins").write_text("[].")
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndefault_pass = {self.password}\n"
            "distribution.listener.interface = 127.0.0.1\n"
            f"listeners.ssl.1 = 127.0.0.1:{self.other_ports[2]}\n"
            f"ssl_options.certfile = {self.certificate}\nssl_options.keyfile = {self.key}\n"
        )
        self.environment = {
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            # By default Erlang spins while it waits, which a busy machine cannot spare.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_DIST_PORT": str(self.other_ports[0]),
            "ERL_EPMD_PORT": str(self.other_ports[1]),
        }
        # Otherwise Erlang starts its port mapper as a daemon, which would outlive the tests.
        self.mapper = self.spawn([program("epmd"), "-address", "127.0.0.1"])

    def __exit__(self, *_):
        self.mapper.kill()
        self.mapper.wait()
        super().__exit__()

    def command(self):
        return [program("rabbitmq-server", "/usr/lib/rabbitmq/bin")]

    def tls_url(self, host):
        return f"amqps://guest:{self.password}@{host}:{self.other_ports[2]}//"

    @property
    def variables(self):
        return {"NULLGUARD_BROKER_URL": f"amqp://guest:{self.password}@127.0.0.1:{self.port}//"}

    def answer(self):
        import kombu

        with kombu.Connection(self.variables["NULLGUARD_BROKER_URL"]) as connection:
            connection.connect()


class S3(Service):
    """SeaweedFS."""

    bucket = "nullguard"

    def prepare(self):
        credentials = [{"accessKey": "nullguard", "secretKey": self.password}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        names = [
            f"-{part}.port{protocol}"
            for part in ("s3", "master", "volume", "filer")
            for protocol in ("", ".grpc")
        ]
        ports = [
            f"{name}={port}"
            for name, port in zip(names, [self.port, *self.other_ports], strict=False)
        ]
        options = (
            "server -dir=. -ip=127.0.0.1 -s3 -s3.config=s3.json -s3.port.iceberg=0"
            " -master.telemetry=false -master.volumeSizeLimitMB=200 -volume.max=20"
        )
        return [program("weed"), *options.split(), *ports]

    def answer(self):
        import boto3
        from botocore.config import Config

        socket.create_connection(("127.0.0.1", self.port)).close()
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            region_name="us-east-1",
            aws_access_key_id="nullguard",
            aws_secret_access_key=self.password,
            config=Config(retries={"total_max_attempts": 1}),
        )
        if not self.client.list_buckets()["Buckets"]:
            self.client.create_bucket(Bucket=self.bucket)
        self.client.put_object(Bucket=self.bucket, Key="ready", Body=os.urandom(100_000))

    def new_folder(self):
        return {
            "NULLGUARD_S3_BUCKET": f"{self.bucket}/{secrets.token_hex(4)}",
            "NULLGUARD_S3_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "NULLGUARD_S3_REGION": "us-east-1",
            "NULLGUARD_S3_ACCESS_KEY": "nullguard",
            "NULLGUARD_S3_SECRET_KEY": self.password,
        }
