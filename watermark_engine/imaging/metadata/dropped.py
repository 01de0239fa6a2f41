"""The names under which a result lists what was left out of a delivered file."""

import re

from watermark_engine.imaging.metadata.allowed import holds_picture

GPS = "GPS position"
SERIALS = "serial numbers"
OWNER = "camera owner"
IDS = "unique ids"
HISTORY = "editing history"
FILE_NAMES = "file names"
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
OVERSIZED = "oversized metadata"
OTHER_EXIF = "other EXIF fields"
OTHER_XMP = "other XMP fields"
OTHER_IPTC = "other IPTC fields"
OTHER_PHOTOSHOP = "other Photoshop resources"
OTHER_TEXT = "other text fields"
OTHER_ICC = "other colour profile tags"
# These are lost only to an output format that has no place for them.
OVERSIZED_EXIF = "oversized EXIF fields"
IPTC = "IPTC"
COMMENTS = "comments"
TRANSPARENCY = "transparency"
EXTRA_CHANNELS = "extra channels"
BIT_DEPTH = "bit depth above 8"
CMYK = "CMYK colour"

# What a field is, by a part of its name or of its XMP namespace. The first match counts. These
# only name what the allow-list has left out.
_BY_NAME = {
    MAKER_NOTES: "makernote|dngprivate",
    EXTRA_IMAGES: "subifds|originalrawfiledata|photos/1.0/image/",
    DEPTH_MAP: "depthmap|photos/dd/",
    GAIN_MAP: "gain-?map",
    LAYERS: "imagesourcedata|textlayers",
    SERIALS: r"serial|\}(camera|drone|device)(id|sn)$",
    OWNER: "ownername",
    HISTORY: "history|derivedfrom|ancestors|ingredients|pantry|camera-raw-|darktable",
    IDS: "uniqueid|documentid|instanceid|uuid|imagenumber",
    FILE_NAMES: "filename|filepath|documentname|soundfile|hostcomputer",
    GPS: "gps|latitude|longt?itude|absolutealtitude|geotiff",
}


def by_name(field: str) -> str | None:
    """What a field that is not on the allow-list holds, if its name tells."""
    return next((kind for kind, sign in _BY_NAME.items() if re.search(sign, field.lower())), None)


def trailer(data: bytes) -> set[str]:
    """What the bytes after the end of a picture are."""
    if b"ftyp" in data:
        return {VIDEO}
    if holds_picture(data):
        return {EXTRA_IMAGES}
    return {TRAILING_DATA} if data.strip(b"\0\xff\r\n ") else set()
