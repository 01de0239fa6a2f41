"""Signing the copies of one upload."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import c2pa
from PIL import Image

from registry.credentials import certificates, reading
from registry.credentials.definition import PARENT, assertion, define
from registry.credentials.history import survey
from registry.credentials.manifests import (
    PARENT_RECORD,
    Credentials,
    Declarations,
    Json,
    Trust,
    new_binding,
)
from registry.credentials.reasons import failed_codes
from registry.credentials.summary import summarise
from registry.errors import CredentialsError


@dataclass(frozen=True)
class Signed:
    data: bytes = field(repr=False)
    # The manifest store, as served with the type application/c2pa.
    manifest: bytes = field(repr=False)
    manifest_id: str
    summary: Json
    notes: tuple[str, ...]


class Key(Protocol):
    """An identity, or something that can have it sign."""

    @property
    def chain(self) -> str: ...

    def sign(self, data: bytes) -> bytes: ...


class Signer:
    """Make it in the process that uses it: the library's state does not survive a fork."""

    def __init__(
        self,
        key: Key,
        trust: Trust,
        upload: bytes,
        declarations: Declarations,
        timestamp_url: str | None = None,
        keep_gps: bool = False,
    ) -> None:
        certificates.check_dates(key.chain)
        self._key, self._upload, self._declarations = key, upload, declarations
        self._timestamp_url = timestamp_url or None
        self._kind = reading.media_type(upload) or "application/octet-stream"
        self._settings = reading.context((*trust.ours, key.chain), trust.anchors)
        self.parent: Credentials = reading.read_credentials(upload, trust)
        self._notes: list[str] = []
        self._redactions: tuple[str, ...] = ()
        self._record: Json | None = None
        self._has_history = self.parent.state != "none"
        if self._has_history:
            self._plan_history(keep_gps)
        elif self.parent.reasons:
            self._notes.append("The upload's manifest is on another server, and was not fetched.")

    def sign(self, data: bytes, media_type: str, binding: str) -> Signed:
        try:
            signed, manifest = self._build(
                self._key, data, media_type, binding, self._timestamp_url
            )
        except c2pa.C2paError as error:
            hint = " Check that the time-stamp server answers." if self._timestamp_url else ""
            raise CredentialsError(f"Signing failed: {error}.{hint}") from error
        summary = summarise(reading.read_store(manifest, "application/c2pa", self._settings))
        return Signed(signed, manifest, summary["id"], summary, tuple(self._notes))

    def _plan_history(self, keep_gps: bool) -> None:
        if self.parent.state == "invalid":
            self._notes.append(
                f"The upload's Content Credentials are invalid. {' '.join(self.parent.reasons)}"
            )
        # Some damaged manifests can be read but not taken in, and nothing tells but trying.
        with suppress(c2pa.C2paError):
            found = survey(self._upload, self._kind, self._settings)
            places = () if keep_gps else found.places
            self._redactions = found.pictures + found.private + places
            if self._rehearse(keep_gps):
                if found.pictures:
                    self._notes.append(
                        "Thumbnails were redacted from the upload's earlier manifests."
                    )
                if found.private:
                    self._notes.append(
                        "Private data, such as a camera's serial number or owner, was redacted "
                        "from the upload's earlier manifests."
                    )
                if places:
                    self._notes.append(
                        "A GPS position was redacted from the upload's earlier manifests."
                    )
                return
        self._has_history, self._redactions, self._record = False, (), self._parent_record()
        self._notes.append(
            "The upload's earlier manifests could not be carried over safely. "
            "Only the upload's hash and its validation result are recorded."
        )

    def _rehearse(self, keep_gps: bool) -> bool:
        """Whether a copy that carries the history would be valid, and would give nothing away."""
        blank = io.BytesIO()
        Image.new("L", (1, 1)).save(blank, "PNG")
        # With a key made for this, so that the real one signs once for each copy and no more.
        key = certificates.create_identity()
        signed, manifest = self._build(key, blank.getvalue(), "image/png", new_binding(), None)
        if reading.read_credentials(signed, Trust((key.chain,))).state != "ours":
            return False
        left = survey(signed, "image/png", self._settings)
        has_place = left.places and not keep_gps
        return not (left.pictures or left.private or has_place or left.finds_picture_in(manifest))

    def _parent_record(self) -> Json:
        codes = ["claim.malformed"]
        with suppress(c2pa.C2paError):
            store = reading.read_store(self._upload, self._kind, self._settings)
            codes = failed_codes(store)
        digest = hashlib.sha256(self._upload).hexdigest()
        return {"alg": "sha256", "hash": digest, "state": self.parent.state, "failures": codes}

    def _build(
        self, key: Key, data: bytes, media_type: str, binding: str, timestamp_url: str | None
    ) -> tuple[bytes, bytes]:
        definition = define(binding, self._declarations, self._redactions)
        if self._record:
            definition["assertions"].append(assertion(PARENT_RECORD, self._record))
        if not self._has_history:
            definition["ingredients"] = [PARENT | {"format": self._kind}]
        chain, output = certificates.without_root(key.chain), io.BytesIO()
        algorithm = c2pa.C2paSigningAlg[certificates.algorithm(chain)]
        with (
            c2pa.Signer.from_callback(key.sign, algorithm, chain, timestamp_url) as signer,
            c2pa.Builder(definition, context=self._settings) as builder,
        ):
            if self._has_history:
                builder.add_ingredient(PARENT, self._kind, io.BytesIO(self._upload))
            manifest = builder.sign(signer, media_type, io.BytesIO(data), output)
        return output.getvalue(), manifest
