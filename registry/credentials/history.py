"""What must be taken out of an upload's earlier manifests before they are delivered again."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import c2pa

from registry.credentials.manifests import PARENT_RECORD
from watermark_engine.imaging.metadata import dropped
from watermark_engine.imaging.metadata.allowed import holds_picture, is_text

_PLACE = re.compile(r'"[^"]*(?:latitude|longitude)[^"]*":', re.IGNORECASE)
# The assertions that may be carried over, by how their labels start. The first kind is made of
# hashes and signatures. The second cannot be redacted without losing the history.
_PROOFS = (
    *("c2pa.hash.", "c2pa.soft-binding", "c2pa.time-stamp", "c2pa.certificate-status"),
    *("cawg.identity", PARENT_RECORD),
)
_STEPS = ("c2pa.actions", "c2pa.ingredient")
_DESCRIPTIONS = (
    *("c2pa.metadata", "cawg.metadata", "stds.metadata", "stds.exif", "stds.iptc"),
    *("stds.schema-org.", "c2pa.training-mining", "cawg.training-mining", "c2pa.asset-type"),
    *("c2pa.ai-disclosure", "com.adobe.generative-ai"),
)
# How the library's report shows an assertion that is binary data.
_BINARY = "<omitted>"
# A signer's logo is a picture, but not of the upload. A larger one might be.
_LARGEST_ICON = 32_000


@dataclass(frozen=True)
class Survey:
    # The addresses of the parts that hold a picture, other private data, or just a position.
    pictures: tuple[str, ...]
    private: tuple[str, ...]
    places: tuple[str, ...]
    icons: tuple[bytes, ...]

    def finds_picture_in(self, store: bytes) -> bool:
        """A check on the bytes themselves, for pictures in parts that the report does not show."""
        for icon in self.icons:
            store = store.replace(icon, b"")
        return holds_picture(store)


def survey(data: bytes, kind: str, settings: c2pa.Context) -> Survey:
    pictures, private, places, icons = [], [], [], []
    with c2pa.Reader(kind, io.BytesIO(data), context=settings) as reader:
        for label, manifest in json.loads(reader.detailed_json())["manifests"].items():
            for name, value in manifest.get("assertion_store", {}).items():
                address, text = (
                    f"self#jumbf=/c2pa/{label}/c2pa.assertions/{name}",
                    json.dumps(value),
                )
                if name.startswith("c2pa.icon"):
                    continue
                is_binary = isinstance(value, str) and value.startswith(_BINARY)
                if is_binary or name.startswith("c2pa.depthmap") or holds_picture(text.encode()):
                    pictures.append(address)
                elif _is_private(name, value):
                    private.append(address)
                elif _PLACE.search(text):
                    places.append(address)
        report = json.loads(reader.json())
        pictures += [name for name in _resources(report, "thumbnail") if "c2pa.databoxes" in name]
        for name in _resources(report, "icon"):
            icon = io.BytesIO()
            with suppress(c2pa.C2paError):
                reader.resource_to_stream(name, icon)
            icons.append(icon.getvalue())
    small = (icon for icon in icons if 0 < len(icon) <= _LARGEST_ICON)
    return Survey(tuple(dict.fromkeys(pictures)), tuple(private), tuple(places), tuple(small))


def _is_private(label: str, value: Any) -> bool:
    """Whether an assertion is of an unknown kind, or holds what a copy's own metadata may not."""
    if not label.startswith(_STEPS + _DESCRIPTIONS):
        return not label.startswith(_PROOFS)
    unwanted = {dropped.SERIALS, dropped.OWNER, dropped.MAKER_NOTES}
    if label.startswith(_DESCRIPTIONS):
        unwanted |= {dropped.IDS, dropped.HISTORY, dropped.FILE_NAMES}
    return any(
        dropped.by_name(name) in unwanted or not is_text(text.encode(errors="replace"))
        for name, text in _fields(value)
    )


def _fields(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Every field's name and text, at any depth. A structure's own text is empty."""
    yield name, value if isinstance(value, str) else ""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif isinstance(value, dict):
        for key, item in value.items():
            # The context only declares prefixes, and validators report in words of their own.
            if key not in ("@context", "validationResults", "validationStatus"):
                yield from _fields(item, key)


def _resources(value: Any, role: str) -> Iterator[str]:
    """The address of every resource that plays this role, at any depth."""
    if isinstance(value, dict):
        resource = value.get(role)
        if isinstance(resource, dict) and isinstance(resource.get("identifier"), str):
            yield resource["identifier"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _resources(item, role)
