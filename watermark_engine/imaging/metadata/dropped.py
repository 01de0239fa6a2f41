"""The names under which a result lists what was left out of a delivered file."""

import re

GPS = "GPS position"
EXIF_THUMBNAIL = "EXIF thumbnail"
XMP_THUMBNAIL = "XMP thumbnail"
PHOTOSHOP_THUMBNAIL = "Photoshop thumbnail"
THUMBNAIL = "embedded thumbnail"
MAKER_NOTES = "maker notes"
EXTRA_IMAGES = "extra images"
GAIN_MAP = "HDR gain map"
DEPTH_MAP = "depth map"
VIDEO = "motion photo video"
LAYERS = "layers"
TRAILING_DATA = "trailing data"
PRIVATE_DATA = "application data"
UNREADABLE = "unreadable metadata"
OVERSIZED_EXIF = "oversized EXIF fields"
# These are lost only to an output format that has no place for them.
IPTC = "IPTC"
COMMENTS = "comments"
TRANSPARENCY = "transparency"
EXTRA_CHANNELS = "extra channels"
BIT_DEPTH = "bit depth above 8"
CMYK = "CMYK colour"

# How JPEG, PNG, GIF and WebP files begin: as they are, in base64 and in hexadecimal.
_PICTURE = re.compile(
    rb"\xff\xd8\xff(?:[\xe0-\xef][\0-\xff]{2}[A-Za-z]{2}|[\xc0\xc4\xdb\xfe][\0-\2])"
    rb"|\x89PNG\r\n|GIF8[79]a|WEBPVP8"
    rb"|/9j/(?:[4-7][AQgw]|2w|/g)[A-Za-z0-9+/]{16}|iVBORw0KGg|R0lGOD[dl]h|UklGR.{6}XRUJQ"
    rb"|data:image/|(?i:ffd8ff(?:e.|db)00|89504e470d0a)"
)


def holds_picture(data: bytes) -> bool:
    return _PICTURE.search(data) is not None


def trailer(data: bytes) -> set[str]:
    """What the bytes after the end of a picture are."""
    if b"ftyp" in data:
        return {VIDEO}
    if holds_picture(data):
        return {EXTRA_IMAGES}
    return {TRAILING_DATA} if data.strip(b"\0\xff\r\n ") else set()
