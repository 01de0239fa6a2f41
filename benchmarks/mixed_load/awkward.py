"""Small files that ask a great deal of whoever decodes them."""

import io
import struct
import zlib

from PIL import Image, PngImagePlugin

SHORT, LONG = 3, 4


def many_channels(side: int = 2000, channels: int = 700) -> bytes:
    """A TIFF whose strips, one for each row, all point to the same few bytes."""
    row = zlib.compress(bytes(side * channels), 9)
    offsets_at = 8 + len(row) + len(row) % 2
    counts_at, tags_at = offsets_at + 4 * side, offsets_at + 8 * side
    tags = [
        *((256, LONG, 1, side), (257, LONG, 1, side), (258, SHORT, 1, 8), (259, SHORT, 1, 8)),
        *((262, SHORT, 1, 1), (273, LONG, side, offsets_at), (277, SHORT, 1, channels)),
        *((278, LONG, 1, 1), (279, LONG, side, counts_at)),
    ]
    return b"".join(
        [
            (b"II*\0" + struct.pack("<I", tags_at) + row).ljust(offsets_at, b"\0"),
            struct.pack("<I", 8) * side + struct.pack("<I", len(row)) * side,
            struct.pack("<H", len(tags)),
            *(struct.pack("<HHII", *tag) for tag in tags),
            bytes(4),
        ]
    )


def swollen_metadata(picture: bytes, size: int = 60_000_000) -> bytes:
    """A PNG with this much XMP, compressed."""
    keyword = "<rdf:li>harbour</rdf:li>"
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag>'
        f"{keyword * (size // len(keyword))}"
        "</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    Image.open(io.BytesIO(picture)).save(file := io.BytesIO(), "PNG", pnginfo=info)
    return file.getvalue()


def ribbon(picture: bytes) -> bytes:
    Image.open(io.BytesIO(picture)).resize((100_000, 16)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
