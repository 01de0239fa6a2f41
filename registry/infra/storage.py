"""Where the encrypted files lie: a folder, or an S3 bucket.

A file that is not there raises FileNotFoundError. Any other fault raises `Unavailable`.
"""

import errno
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from django.conf import settings

from registry.errors import StorageFull, StorageUnreachable
from registry.infra import home, reserve

log = logging.getLogger(__name__)

# How MinIO and Ceph say that they are full. Others answer 507.
FULL_CODES = ("XMinioStorageFull", "QuotaExceeded")
# How much of a file is read at a time.
PIECE_BYTES = 2**20
# Trades an upload's memory against its requests to the bucket. S3 takes no less than 5 MiB.
PART_BYTES = 6 * 2**20

Write = Callable[[bytes], None]


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def room(self) -> int | None:
        with self._explained():
            return reserve.room(self.root if self.root.exists() else self.root.parent)

    def require_room(self, size: int) -> None:
        if (self.room() or 0) < size:
            raise StorageFull

    def write(self, name: str, data: bytes) -> None:
        """For a note, which may use the reserve: an upgrade writes one before it can start."""
        with self._opened(name) as write:
            write(data)

    @contextmanager
    def writing(self, name: str) -> Iterator[Write]:
        def write_if_room(data: bytes) -> None:
            self.require_room(len(data))
            write(data)

        with self._opened(name) as write:
            yield write_if_room

    @contextmanager
    def _opened(self, name: str) -> Iterator[Write]:
        """The file is on the disk when the block ends, so a row may then point to it."""
        path = self.root / name

        def write(data: bytes) -> None:
            with self._explained():
                file.write(data)
                file.flush()

        with self._explained():
            if not path.parent.exists():
                self.root.mkdir(0o700, exist_ok=True)
                path.parent.mkdir(0o700, exist_ok=True)
                home.sync_folder(self.root)
            file = path.open("wb")
        try:
            yield write
            with self._explained():
                os.fsync(file.fileno())
                home.sync_folder(path.parent)
        finally:
            with suppress(OSError):
                file.close()

    def pieces(self, name: str) -> Iterator[bytes]:
        with self._explained(), suppress(FileNotFoundError), (self.root / name).open("rb") as file:
            yield from iter(partial(file.read, PIECE_BYTES), b"")
            return
        raise FileNotFoundError(f"The file {name} is missing from {self}.")

    def read(self, name: str) -> bytes:
        with self._explained(), suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        raise FileNotFoundError(f"The file {name} is missing from {self}.")

    def delete(self, name: str, unfinished: bool = False) -> None:
        with self._explained():
            (self.root / name).unlink(missing_ok=True)

    def sizes(self) -> Iterator[tuple[str, int]]:
        """The name and size of each file in a subfolder."""
        with self._explained():
            for path in self.root.glob("[0-9a-f][0-9a-f]/*"):
                with suppress(FileNotFoundError):
                    yield f"{path.parent.name}/{path.name}", path.stat().st_size

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            log.error("The folder %s failed: %s", self, error)
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise (StorageFull if full else StorageUnreachable) from None


class Bucket:
    """On boto3 itself, since django-storages (1.14) would lose three things.

    It reports a missing bucket as a missing file, and deletes from one without complaint, so an
    outage would pass for damage or for erasure. It lists no sizes, so `sizes` would take a request
    for each file. And it sends a HEAD before each read.
    """

    def __init__(self) -> None:
        # Slow to import, and only in the `services` extra.
        import boto3
        from botocore.config import Config

        self.name, _, folder = settings.S3_BUCKET.strip("/").partition("/")
        self.prefix = folder and f"{folder}/"
        self.client = boto3.Session().client(
            "s3",
            endpoint_url=settings.S3_ENDPOINT or None,
            region_name=settings.S3_REGION or None,
            aws_access_key_id=settings.S3_ACCESS_KEY or None,
            aws_secret_access_key=settings.S3_SECRET_KEY or None,
            config=Config(
                connect_timeout=5,
                read_timeout=30,
                retries={"mode": "standard", "total_max_attempts": 3},
                max_pool_connections=64,
                # Many servers lack the newer checksums, and decryption checks every byte.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix}"

    def room(self) -> int | None:
        """None, since a bucket does not say."""
        return None

    def require_room(self, size: int) -> None:
        """Only writing tells."""

    def write(self, name: str, data: bytes) -> None:
        with self._explained():
            self.client.put_object(Bucket=self.name, Key=self.prefix + name, Body=data)

    @contextmanager
    def writing(self, name: str) -> Iterator[Write]:
        """If the block fails, `delete` the file as an `unfinished` one."""
        place, buffer = {"Bucket": self.name, "Key": self.prefix + name}, bytearray()
        parts: list[dict[str, Any]] = []

        def send_part() -> None:
            with self._explained():
                if not parts:
                    place["UploadId"] = self.client.create_multipart_upload(**place)["UploadId"]
                sent = self.client.upload_part(**place, PartNumber=len(parts) + 1, Body=buffer)
            parts.append({"PartNumber": len(parts) + 1, "ETag": sent["ETag"]})
            buffer.clear()

        def write(data: bytes) -> None:
            if len(buffer) >= PART_BYTES:
                send_part()
            buffer.extend(data)

        yield write
        if not parts:
            return self.write(name, bytes(buffer))
        send_part()
        with self._explained():
            self.client.complete_multipart_upload(**place, MultipartUpload={"Parts": parts})

    def pieces(self, name: str) -> Iterator[bytes]:
        with self._explained(), suppress(self.client.exceptions.NoSuchKey):
            body = self.client.get_object(Bucket=self.name, Key=self.prefix + name)["Body"]
            with closing(body):
                yield from body.iter_chunks(PIECE_BYTES)
            return
        raise FileNotFoundError(f"The file {name} is missing from {self}.")

    def read(self, name: str) -> bytes:
        with self._explained(), suppress(self.client.exceptions.NoSuchKey):
            return self.client.get_object(Bucket=self.name, Key=self.prefix + name)["Body"].read()
        raise FileNotFoundError(f"The file {name} is missing from {self}.")

    def delete(self, name: str, unfinished: bool = False) -> None:
        """An `unfinished` file may have left parts, which no listing of the bucket shows."""
        key = self.prefix + name
        with self._explained():
            self.client.delete_object(Bucket=self.name, Key=key)
            if not unfinished:
                return
            # The credentials may not allow it, and that must not stop other files from going.
            with suppress(self.client.exceptions.ClientError):
                begun = self.client.list_multipart_uploads(Bucket=self.name, Prefix=key)
                for id in (upload["UploadId"] for upload in begun.get("Uploads", ())):
                    self.client.abort_multipart_upload(Bucket=self.name, Key=key, UploadId=id)

    def sizes(self) -> Iterator[tuple[str, int]]:
        """The name and size of each file in a subfolder."""
        listing = self.client.get_paginator("list_objects_v2")
        with self._explained():
            for page in listing.paginate(Bucket=self.name, Prefix=self.prefix):
                for entry in page.get("Contents", ()):
                    if (name := entry["Key"].removeprefix(self.prefix)).find("/") == 2:
                        yield name, entry["Size"]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            log.error("The bucket %s failed: %s", self, error)
            answer = error.response if isinstance(error, ClientError) else {}
            status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
            full = status == 507 or answer.get("Error", {}).get("Code") in FULL_CODES
            raise (StorageFull if full else StorageUnreachable) from None


@cache
def files() -> Folder | Bucket:
    return Bucket() if settings.S3_BUCKET else Folder(settings.DATA_DIR / "files")
