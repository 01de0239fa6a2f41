"""XMP, without the pictures and places that it can hold."""

import hashlib
from collections.abc import Iterator, Sequence

from lxml import etree

from watermark_engine.imaging.metadata import dropped

Element = etree._Element
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DESCRIPTION = _RDF + "Description"
_ORIENTATION = "{http://ns.adobe.com/tiff/1.0/}Orientation"
_NOTE = "http://ns.adobe.com/xmp/note/"
_HAS_EXTENSION = f"{{{_NOTE}}}HasExtendedXMP"
_GOOGLE = "{http://ns.google.com/photos/"
# Properties to leave out, by how their full names begin. None marks a pointer to something that
# is gone, or that is listed under its own name.
_LEFT_OUT = {
    "{http://ns.adobe.com/xap/1.0/}Thumbnails": dropped.XMP_THUMBNAIL,
    "{http://ns.adobe.com/xap/1.0/}PageInfo": dropped.XMP_THUMBNAIL,
    "{http://ns.adobe.com/xap/1.0/g/img/}": dropped.XMP_THUMBNAIL,
    _GOOGLE + "1.0/image/}": dropped.EXTRA_IMAGES,
    _GOOGLE + "1.0/depthmap/}": dropped.DEPTH_MAP,
    _GOOGLE + "dd/1.0/": dropped.DEPTH_MAP,
    _GOOGLE + "1.0/camera/}HdrPlusMakernote": dropped.MAKER_NOTES,
    _GOOGLE + "1.0/camera/}hdrp_makernote": dropped.MAKER_NOTES,
    "{http://ns.adobe.com/hdr-gain-map/1.0/}": dropped.GAIN_MAP,
    "{http://ns.apple.com/HDRGainMap/1.0/}": dropped.GAIN_MAP,
    _GOOGLE + "1.0/container/": None,
    _GOOGLE + "1.0/camera/}MotionPhoto": None,
    _GOOGLE + "1.0/camera/}MicroVideo": None,
    "{http://purl.org/dc/terms/}provenance": None,
    _HAS_EXTENSION: None,
}
_PLACE_WORDS = ("gps", "latitude", "longitude", "longtitude", "absolutealtitude")


def cleaned(packets: Sequence[bytes], keep_gps: bool, upright: bool, lost: set[str]) -> bytes:
    """The packets as one. A packet that needs no change is returned byte for byte."""
    parsed = [_parse(packet) for packet in packets]
    roots = [root for root, _ in parsed if root is not None]
    if len(roots) < len(packets):
        lost.add(dropped.UNREADABLE)
    if not roots:
        return b""
    root, before = roots[0], etree.tostring(roots[0])
    for other in roots[1:]:
        _graph(root).extend(_graph(other))
    for owner, name, child in list(_properties(root)):
        value = str(owner.get(name) if child is None else child.text or "")
        if _is_unwanted(name, value, keep_gps, lost) or (upright and name == _ORIENTATION):
            _remove(owner, name, child)
    is_intact = len(parsed) == 1 and parsed[0][1]
    return packets[0] if is_intact and etree.tostring(root) == before else _packet(root)


def split(packet: bytes, room: int) -> tuple[bytes, bytes]:
    """A main packet of at most `room` bytes, and the extension that takes the rest (JPEG's way)."""
    root = _parse(packet)[0] if len(packet) > room else None
    if root is None:
        return packet, b""
    if len(unpadded := _packet(root)) <= room:
        return unpadded, b""
    main, extension = _empty_description(), _empty_description()
    descriptions = _graph(root).findall(_DESCRIPTION)
    properties = [child for description in descriptions for child in description]
    for description in descriptions:
        for name, value in description.attrib.items():
            if not str(name).startswith(_RDF):
                properties.append(etree.SubElement(description, name))
                properties[-1].text = str(value)
    spare = room - 1000
    for child in sorted(properties, key=lambda child: len(etree.tostring(child))):
        spare -= len(etree.tostring(child))
        (main if spare > 0 else extension).append(child)
    rest = etree.tostring(extension.getroottree(), encoding="utf-8")
    etree.SubElement(main, _HAS_EXTENSION, nsmap={"xmpNote": _NOTE}).text = digest(rest).decode()
    return _packet(main.getroottree().getroot()), rest


def digest(extension: bytes) -> bytes:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()


def _parse(packet: bytes) -> tuple[Element | None, bool]:
    """As much of the packet as makes sense, and whether that is all of it."""
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    try:
        root = etree.fromstring(packet.strip(b"\0 \r\n"), parser)
    except etree.XMLSyntaxError:
        return None, False
    if root is None or next(root.iter(_RDF + "RDF"), None) is None:
        return None, False
    # Comments and entities could carry anything past the checks.
    asides = list(root.iter(etree.Comment, etree.Entity))
    etree.strip_elements(root, etree.Comment, etree.Entity, with_tail=False)
    return root, not (asides or parser.error_log or b"<!" in packet)


def _graph(root: Element) -> Element:
    return next(root.iter(_RDF + "RDF"))


def _empty_description() -> Element:
    root = etree.Element("{adobe:ns:meta/}xmpmeta", nsmap={"x": "adobe:ns:meta/"})
    graph = etree.SubElement(root, _RDF + "RDF", nsmap={"rdf": _RDF[1:-1]})
    return etree.SubElement(graph, _DESCRIPTION, {_RDF + "about": ""})


def _properties(root: Element) -> Iterator[tuple[Element, str, Element | None]]:
    """Every property's owner and name, and its element unless it is written as an attribute."""
    for owner in root.iter(etree.Element):
        yield from ((owner, str(name), None) for name in owner.attrib)
        yield from ((owner, child.tag, child) for child in owner.iterchildren(etree.Element))


def _is_unwanted(name: str, value: str, keep_gps: bool, lost: set[str]) -> bool:
    for start, label in _LEFT_OUT.items():
        if name.startswith(start):
            lost.update(filter(None, [label]))
            return True
    local_name = name.rpartition("}")[2].lower()
    if not keep_gps and any(word in local_name for word in _PLACE_WORDS):
        lost.add(dropped.GPS)
        return True
    if dropped.holds_picture(value.encode()):
        lost.add(dropped.XMP_THUMBNAIL)
        return True
    return False


def _remove(owner: Element, name: str, child: Element | None) -> None:
    if child is None:
        del owner.attrib[name]
    else:
        owner.remove(child)


def _packet(root: Element) -> bytes:
    etree.cleanup_namespaces(root)
    begin = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'.encode()
    return begin + etree.tostring(root, encoding="utf-8") + b'<?xpacket end="w"?>'
