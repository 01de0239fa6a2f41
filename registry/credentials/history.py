"""What must be taken out of an upload's earlier manifests before they are delivered again."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import c2pa

from watermark_engine.imaging.metadata.dropped import holds_picture

_PLACE = re.compile(r'"[^"]*(?:latitude|longitude)[^"]*":', re.IGNORECASE)
# How the library's report shows an assertion that is binary data.
_BINARY = "<omitted>"
# A signer's logo is a picture, but not of the upload. A larger one might be.
_LARGEST_ICON = 32_000


@dataclass(frozen=True)
class Survey:
    # The addresses of the parts that hold a picture or a position.
    pictures: tuple[str, ...]
    places: tuple[str, ...]
    icons: tuple[bytes, ...]

    def finds_picture_in(self, store: bytes) -> bool:
        """A check on the bytes themselves, for pictures in parts that the report does not show."""
        for icon in self.icons:
            store = store.replace(icon, b"")
        return holds_picture(store)


def survey(data: bytes, kind: str, settings: c2pa.Context) -> Survey:
    pictures, places, icons = [], [], []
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
    return Survey(tuple(dict.fromkeys(pictures)), tuple(places), tuple(small))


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
