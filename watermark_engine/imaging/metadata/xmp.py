"""The XMP properties that may be delivered."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lxml import etree

from watermark_engine.imaging.metadata import allowed, dropped

Element = etree._Element
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DESCRIPTION = _RDF + "Description"
_ORIENTATION = "{http://ns.adobe.com/tiff/1.0/}Orientation"
_NOTE = "http://ns.adobe.com/xmp/note/"
_HAS_EXTENSION = f"{{{_NOTE}}}HasExtendedXMP"
_LISTS = {_RDF + name for name in ("Seq", "Bag", "Alt")}
_WRAPPERS = {_RDF + "RDF", _DESCRIPTION}
# The elements and attributes that give a packet its structure.
_SYNTAX = {
    *_LISTS,
    *_WRAPPERS,
    *(_RDF + name for name in ("li", "value", "parseType", "resource", "datatype")),
    "{http://www.w3.org/XML/1998/namespace}lang",
    "{adobe:ns:meta/}xmptk",
    "{adobe:ns:meta/}xaptk",
}
_ABOUT = (_RDF + "about", "about")
# These only point at other parts of the upload, which are named in their own right if they go.
_POINTER = re.compile(
    r"HasExtendedXMP$|dc/terms/\}provenance|photos/1.0/(container/|camera/\}(MotionPhoto|MicroVideo))"
)
# A packet's own XML, between the processing instructions that may wrap it.
_ENVELOPE = re.compile(rb"(?:<\?x[^>]{0,99}>\s*){0,2}(<.*?>)\s*(?:<\?xpacket end=.[rw].\?>)?", re.S)
# The standards' structures nest about half as deep.
_DEEPEST = 24
# Each element or attribute takes far more memory and time than its bytes.
MOST_PACKETS, _MOST_NODES = 32, 200_000
# The most that a copy carries.
_LONGEST_PACKET = 1_000_000


def cleaned(packets: Sequence[bytes], keep_gps: bool, upright: bool, lost: set[str]) -> bytes:
    """The packets' allowed properties, as one packet. The rest are named in `lost`.

    A packet that needs no change is returned byte for byte.
    """
    parsed = [_parse(packet) for packet in _within_limits(packets, lost)]
    roots = [root for root, _ in parsed if root is not None]
    if len(roots) < len(parsed):
        lost.add(dropped.UNREADABLE)
    if not roots:
        return b""
    root, before = roots[0], etree.tostring(roots[0])
    for other in roots[1:]:
        _graph(root).extend(_graph(other))
    try:
        _Pruner(keep_gps, upright, lost).prune(root)
        is_intact = len(packets) == 1 and parsed[0][1]
        packet = packets[0] if is_intact and etree.tostring(root) == before else _packet(root)
        return packet if len(packet) <= _LONGEST_PACKET else _shortened(root, lost)
    except (KeyError, ValueError):
        # The parser recovers some names that lxml then cannot address, so they cannot be taken out.
        lost.add(dropped.UNREADABLE)
        return b""


def _within_limits(packets: Sequence[bytes], lost: set[str]) -> Iterator[bytes]:
    room, nodes = allowed.MOST_READ_BYTES, _MOST_NODES
    for packet in packets:
        own_nodes = packet.count(b"<") + packet.count(b"=")
        if len(packet) > room or own_nodes > nodes:
            lost.add(dropped.OVERSIZED)
        else:
            room, nodes = room - len(packet), nodes - own_nodes
            yield packet


def _shortened(root: Element, lost: set[str]) -> bytes:
    """A packet of as many of the shortest properties as fit, with no spacing between them."""
    for element in root.iter():
        element.text, element.tail = None if len(element) else element.text, None
    description, room = _empty_description(), _LONGEST_PACKET
    for child, length in _properties(root):
        room -= length
        if room < 0:
            lost.add(dropped.OVERSIZED)
            break
        description.append(child)
    return _packet(description.getroottree().getroot())


def _properties(root: Element) -> list[tuple[Element, int]]:
    """Every property as an element, with its length, from the shortest to the longest."""
    descriptions = _graph(root).findall(_DESCRIPTION)
    properties = [child for description in descriptions for child in description]
    for description in descriptions:
        for name, value in description.attrib.items():
            if not str(name).startswith(_RDF):
                properties.append(etree.SubElement(description, name))
                properties[-1].text = str(value)
    measured = ((child, len(etree.tostring(child))) for child in properties)
    return sorted(measured, key=lambda pair: pair[1])


@dataclass(frozen=True)
class _Pruner:
    keep_gps: bool
    upright: bool
    lost: set[str]

    def prune(self, element: Element, depth: int = 0) -> None:
        """Take out of an element, at every depth, whatever is not allowed."""
        for name, value in element.attrib.items():
            if name in _ABOUT:
                self.lost.update([dropped.IDS] if value else [])
                element.set(name, "")
            elif not (self._is_listed(str(name)) and _is_text(str(value))):
                self._name(str(name), str(value))
                del element.attrib[name]
        # Only an element with no children has a value. Text elsewhere is no part of XMP.
        if (len(element) or element.tag in _WRAPPERS) and (element.text or "").strip():
            self._name("", element.text or "")
            element.text = None
        for child in list(element):
            if (child.tail or "").strip():
                self._name("", child.tail or "")
                child.tail = None
            if not self._keeps(child, depth + 1):
                element.remove(child)

    def _keeps(self, element: Element, depth: int) -> bool:
        if not self._is_listed(element.tag) or depth > _DEEPEST:
            self._name(element.tag, _content(element))
            inner = (name for each in element.iter() for name in (each.tag, *each.attrib))
            kinds = {dropped.by_name(str(name)) for name in set(inner)}
            # A private structure is also named for the sensitive fields inside it.
            sensitive = [dropped.SERIALS, dropped.OWNER] + ([] if self.keep_gps else [dropped.GPS])
            self.lost.update(kind for kind in sensitive if kind in kinds)
            return False
        had_children = len(element) > 0
        self.prune(element, depth)
        # A list's items are judged together too, or data could be spread over them.
        parts = element if element.tag in _LISTS else [element]
        value = " ".join(part.text or "" for part in parts)
        if not _is_text(value):
            self._name("", value)
            return False
        return element.tag in _WRAPPERS or len(element) > 0 or not had_children

    def _is_listed(self, name: str) -> bool:
        if name in _SYNTAX or name in allowed.XMP:
            return not (self.upright and name == _ORIENTATION)
        return self.keep_gps and dropped.by_name(name) == dropped.GPS

    def _name(self, name: str, value: str) -> None:
        """Record what a property was, unless nothing is lost with it."""
        if not value.strip() or name == _ORIENTATION or _POINTER.search(name):
            return
        label = None if self._is_listed(name) else dropped.by_name(name)
        is_picture = name.endswith("}Thumbnails") or allowed.holds_picture(value.encode())
        self.lost.add(label or (dropped.XMP_THUMBNAIL if is_picture else dropped.OTHER_XMP))


def _is_text(value: str) -> bool:
    return allowed.is_text(value.encode())


def _content(element: Element) -> str:
    """Every value in an element, at any depth."""
    values = (value for each in element.iter() for value in (each.text, *each.attrib.values()))
    return " ".join(str(value) for value in values if value)


def split(packet: bytes, room: int) -> tuple[bytes, bytes]:
    """A main packet of at most `room` bytes, and the extension that takes the rest (JPEG's way)."""
    root = _parse(packet)[0] if len(packet) > room else None
    if root is None:
        return packet, b""
    if len(unpadded := _packet(root)) <= room:
        return unpadded, b""
    main, extension = _empty_description(), _empty_description()
    spare = room - 1000
    for child, length in _properties(root):
        spare -= length
        (main if spare > 0 else extension).append(child)
    rest = etree.tostring(extension.getroottree(), encoding="utf-8")
    etree.SubElement(main, _HAS_EXTENSION, nsmap={"xmpNote": _NOTE}).text = digest(rest).decode()
    return _packet(main.getroottree().getroot()), rest


def digest(extension: bytes) -> bytes:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()


def _parse(packet: bytes) -> tuple[Element | None, bool]:
    """As much of the packet as makes sense, and whether its bytes hold nothing besides."""
    packet = packet.strip(b"\0 \r\n")
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    try:
        root = etree.fromstring(packet, parser)
    except etree.XMLSyntaxError:
        return None, False
    if root is None or next(root.iter(_RDF + "RDF"), None) is None:
        return None, False
    # Comments, entities, instructions and unused namespaces could carry anything past the checks.
    etree.strip_elements(root, etree.Comment, etree.Entity, etree.PI, with_tail=False)
    inner = _ENVELOPE.fullmatch(packet)
    has_asides = inner is None or b"<!" in inner[1] or b"<?" in inner[1]
    declared = dict.fromkeys(pair for _, pair in etree.iterwalk(root, ["start-ns"]))
    namespaces = " ".join(f"{prefix} {address}" for prefix, address in declared)
    is_intact = not (has_asides or parser.error_log) and _is_text(namespaces)
    return root, is_intact


def _graph(root: Element) -> Element:
    return next(root.iter(_RDF + "RDF"))


def _empty_description() -> Element:
    root = etree.Element("{adobe:ns:meta/}xmpmeta", nsmap={"x": "adobe:ns:meta/"})
    graph = etree.SubElement(root, _RDF + "RDF", nsmap={"rdf": _RDF[1:-1]})
    return etree.SubElement(graph, _DESCRIPTION, {_RDF + "about": ""})


def _packet(root: Element) -> bytes:
    etree.cleanup_namespaces(root)
    begin = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'.encode()
    return begin + etree.tostring(root, encoding="utf-8") + b'<?xpacket end="w"?>'
