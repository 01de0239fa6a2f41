"""Reading and checking the manifest inside a file, with no network."""

import io
import json

import c2pa

from registry.credentials import certificates
from registry.credentials.manifests import Credentials, Json, Trust
from registry.credentials.reasons import FILE_HASH_CODES, explain, failed_codes
from registry.credentials.summary import summarise
from watermark_engine.imaging import formats

REMOTE = "The file points to a manifest on another server, which this registry does not fetch."
UNREADABLE = "The manifest cannot be read: it is damaged, or in a form unknown to this registry."
# Every manifest store begins with a box that has this label.
_STORE_LABEL = b"jumdc2pa"


def context(signers: tuple[str, ...] = (), anchors: str = "") -> c2pa.Context:
    """The library's settings, trusting the leaves of the `signers` chains, and the `anchors`.

    By default it would fetch any address that a file names, and embed a thumbnail of the upload.
    """
    kinds = ("manifest", "tsa") if anchors else ()
    trusted = [{"trust_kind": kind, "trust_anchors": anchors} for kind in kinds]
    if signers:
        # By leaf and not by root, since an operator's authority has other customers too.
        leaves = certificates.pem(*map(certificates.leaf, signers))
        trusted.append({"trust_kind": "manifest", "trust_anchors": "", "allowed_list": leaves})
    return c2pa.Context.from_dict(
        {
            "verify": {
                "remote_manifest_fetch": False,
                "ocsp_fetch": False,
                "verify_after_sign": False,
                # Else every file whose time-stamp server is not an anchor, ours among them, would
                # turn invalid when its certificate expires.
                "verify_timestamp_trust": bool(anchors and not signers),
            },
            "core": {"decode_identity_assertions": False, "allowed_network_hosts": []},
            "builder": {"thumbnail": {"enabled": False}},
            "trust": {"anchors": trusted},
        }
    )


def media_type(data: bytes) -> str | None:
    name = formats.sniff(data)
    return formats.FORMATS[name].media_type if name and name != "bmp" else None


def read_store(data: bytes, kind: str, settings: c2pa.Context) -> Json:
    with c2pa.Reader(kind, io.BytesIO(data), context=settings) as reader:
        return dict(json.loads(reader.json()))


def read_credentials(data: bytes, trust: Trust) -> Credentials:
    """A bad file gives a state and its reasons, never an error."""
    kind = media_type(data)
    if kind is None:
        return Credentials("none")
    settings = context(signers=trust.ours)
    try:
        store = read_store(data, kind, settings)
    except c2pa.C2paError.ManifestNotFound:
        return Credentials("none")
    except c2pa.C2paError as error:
        if _STORE_LABEL in data:
            return Credentials("invalid", (UNREADABLE,))
        return Credentials("none", (REMOTE,) if "remote" in str(error).lower() else ())
    if not store.get("active_manifest"):
        return Credentials("invalid", (UNREADABLE,))

    passed = {status["code"] for status in _active(store).get("success", ())}
    signed_here = {"signingCredential.trusted", "claimSignature.validated"} <= passed
    summary = summarise(store)
    if store.get("validation_state") not in ("Valid", "Trusted"):
        is_untouched = signed_here and set(failed_codes(store)) <= set(FILE_HASH_CODES)
        reasons = tuple(explain(store, store["manifests"], data)) or (UNREADABLE,)
        return Credentials("invalid", reasons, is_untouched, summary)
    if signed_here:
        return Credentials("ours", (), True, summary)
    is_trusted = trust.anchors and (
        read_store(data, kind, context(anchors=trust.anchors))["validation_state"] == "Trusted"
    )
    return Credentials("trusted" if is_trusted else "untrusted", (), False, summary)


def _active(store: Json) -> Json:
    return dict(store.get("validation_results", {}).get("activeManifest", {}))
