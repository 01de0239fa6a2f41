"""Files that hide the unmarked picture, and a position, in every place that real files do."""

import base64
import hashlib
import struct
import zlib

import pyvips
from PIL import Image, PngImagePlugin

from tests.engine.imaging.samples import PHOTO, saved

THUMBNAIL = saved(PHOTO[::4, ::4], "JPEG")
ENCODED = base64.b64encode(THUMBNAIL)
PROFILE = pyvips.Image.profile_load("p3")
COPYRIGHT = "(c) Example Press"
PLACE = b"51,28.6123N"
DATUM = "PLACE-DATUM"


def xmp(properties, attributes=b""):
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"'
        b' xmlns:img="http://ns.adobe.com/xap/1.0/g/img/" xmlns:dc="http://purl.org/dc/elements/1.1/"'
        b' xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:own="urn:example:own"'
        b' xmlns:GImage="http://ns.google.com/photos/1.0/image/" %b>%b'
        b"</rdf:Description></rdf:RDF></x:xmpmeta>"
    ) % (attributes, properties)


XMP = xmp(
    "<dc:title>Café 写真</dc:title>".encode()
    + b'<xmp:Thumbnails><rdf:Alt><rdf:li rdf:parseType="Resource"><img:image>%b</img:image>'
    b"</rdf:li></rdf:Alt></xmp:Thumbnails><own:Preview>%b</own:Preview>" % (ENCODED, ENCODED),
    b'e:GPSLatitude="%b"' % PLACE,
)


def dataset(number, body):
    return struct.pack(">BBBH", 0x1C, 2, number, len(body)) + body


def resource(number, body):
    return b"8BIM" + struct.pack(">HHI", number, 0, len(body)) + body + bytes(len(body) % 2)


IPTC = dataset(80, b"Example By-line") + dataset(202, THUMBNAIL)
PHOTOSHOP = resource(1028, IPTC) + resource(1036, bytes(28) + THUMBNAIL) + resource(2000, b"path")


def exif_tags():
    exif = Image.Exif()
    exif[33432] = COPYRIGHT
    exif.get_ifd(34665).update({36867: "2020:01:02 03:04:05", 37500: b"Maker\0" + THUMBNAIL})
    exif.get_ifd(34853).update({1: "N", 18: DATUM})
    return exif


def exif_block():
    """Big-endian, with a thumbnail in a second directory."""
    block = bytearray(exif_tags().tobytes()[6:])
    struct.pack_into(">I", block, 10 + 12 * int.from_bytes(block[8:10]), len(block))
    entries = (513, 4, 1, len(block) + 30, 514, 4, 1, len(THUMBNAIL))
    return b"Exif\0\0" + block + struct.pack(">HHHIIHHIII", 2, *entries, 0) + THUMBNAIL


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def extended(packet):
    digest = hashlib.md5(packet).hexdigest().upper().encode()
    head = b"http://ns.adobe.com/xmp/extension/\0" + digest + len(packet).to_bytes(4)
    starts = range(0, len(packet), 60_000)
    return b"".join(
        segment(0xE1, head + at.to_bytes(4) + packet[at : at + 60_000]) for at in starts
    )


def with_segments(data, segments):
    return data[:20] + segments + data[20:]


def _files():
    common = {"exif": exif_block(), "xmp": XMP, "icc_profile": PROFILE, "quality": 90}
    segments = (
        segment(0xE0, b"JFXX\0\x10" + THUMBNAIL)
        + extended(xmp(b"", b'GImage:Data="%b"' % ENCODED))
        + segment(0xE2, b"MPF\0")
        + segment(0xE5, b"Vendor\0" + THUMBNAIL)
        + segment(0xED, b"Photoshop 3.0\0" + PHOTOSHOP)
    )
    jpeg = saved(PHOTO, "JPEG", dpi=(300, 300), comment="A comment", **common)
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    chunks.add_text(
        "Raw profile type 8bim", f"\n8bim\n{len(PHOTOSHOP)}\n{PHOTOSHOP.hex()}", zip=True
    )
    chunks.add_text("workflow", f'{{"input": "{ENCODED.decode()}"}}', zip=True)
    chunks.add_text("exif:GPSLatitude", PLACE.decode())
    chunks.add_text("Comment", "A comment")
    chunks.add(b"gAMA", (45455).to_bytes(4))
    chunks.add(b"prVW", zlib.compress(THUMBNAIL))
    tags = exif_tags()
    tags.update({700: XMP, 33723: IPTC, 34377: PHOTOSHOP, 34675: PROFILE, 282: 300, 283: 300})
    tags[37724] = b"Adobe Photoshop Document Data Block\0" + THUMBNAIL
    return {
        "jpeg": with_segments(jpeg, segments) + THUMBNAIL,
        "png": saved(PHOTO, "PNG", pnginfo=chunks, dpi=(300, 300), **common) + THUMBNAIL,
        "webp": saved(PHOTO, "WEBP", **common) + THUMBNAIL,
        "avif": saved(PHOTO, "AVIF", speed=10, **common),
        "tiff": saved(PHOTO, "TIFF", exif=tags.tobytes()),
    }


LADEN = _files()


def inflated(data):
    """The file, followed by whatever each deflate stream in it holds."""
    parts, at = [data], 0
    while (at := data.find(b"\0\x78", at) + 1) > 0:
        try:
            parts.append(zlib.decompressobj().decompress(data[at:]))
        except zlib.error:
            continue
    return b"".join(parts).replace(b"\n", b"")


def holds_thumbnail(data):
    middle = THUMBNAIL[900:960]
    forms = (middle, ENCODED[1200:1280], middle.hex().encode())
    return any(form.replace(b"\n", b"") in inflated(data) for form in forms)
