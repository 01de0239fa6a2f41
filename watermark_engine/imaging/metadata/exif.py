"""The EXIF and TIFF tags that may be delivered."""

from PIL import ExifTags

from watermark_engine.imaging.metadata import allowed, dropped, tags
from watermark_engine.imaging.metadata.tags import Tags, Value

PREFIX = b"Exif\0\0"
DESCRIPTION, ORIENTATION, ARTIST, COPYRIGHT = 270, 274, 315, 33432
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
XMP, IPTC, PHOTOSHOP, ICC = 700, 33723, 34377, 34675
_PIXEL_WIDTH, _PIXEL_HEIGHT = 40962, 40963
# A manifest store is left out, but not lost: the next manifest takes it in.
_C2PA = 52545
_NAMES = ExifTags.TAGS | {
    2: "InteropVersion",
    37396: "SubjectArea",
    37724: "ImageSourceData",
    42038: "ImageTitle",
    42039: "Photographer",
    42040: "ImageEditor",
    42041: "CameraFirmware",
    42042: "RAWDevelopingSoftware",
    42043: "ImageEditingSoftware",
    42044: "MetadataEditingSoftware",
    **dict.fromkeys((513, 514, 20507), "Thumbnail"),
    **dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737), "GeoTIFF"),
}
# The most bytes in each kind of value. UTF-16 gets few, since raw pixels can pass for it.
_LONGEST = {"numbers": 48, "short": 128, "utf16": 4096, "place": 512}


def cleaned(source: Tags, keep_gps: bool, lost: set[str], is_gps: bool = False) -> Tags:
    """The allowed tags of a directory and of its children. The rest are named in `lost`."""
    kept: Tags = {}
    for tag, value in source.items():
        if isinstance(value, dict):
            if child := cleaned(value, keep_gps, lost, is_gps=tag == tags.GPS):
                kept[tag] = child
            continue
        name = (
            "GPS" if is_gps and tag in ExifTags.GPSTAGS else "" if is_gps else _NAMES.get(tag, "")
        )
        kind = allowed.EXIF.get(name)
        label = None if kind else dropped.by_name(name)
        if label == dropped.GPS and keep_gps:
            kind, label = "place", None
        if kind and (fitting := _fitting(value, kind, name)):
            kept[tag] = fitting
            value = Value(value.type, value.data[len(fitting.data) :])
        # Cameras write blank fields, and a GPS directory with only its version if they have no fix.
        if value.data.strip(b"\0 ") and tag != _C2PA and not (is_gps and tag == 0):
            is_picture = name == "Thumbnail" or allowed.holds_picture(value.data)
            lost.add(label or (dropped.EXIF_THUMBNAIL if is_picture else dropped.OTHER_EXIF))
    return kept


def _fitting(value: Value, kind: str, name: str) -> Value | None:
    """The value, less anything behind the end of a string; or None if it is not of its kind."""
    data = value.data
    if name == "UserComment" and data.startswith(b"UNICODE\0"):
        kind, data = "utf16", data[8:]
    elif value.type == tags.ASCII and kind in ("short", "text") and name != "UserComment":
        # A copyright notice is two strings: the photographer's, then the editor's.
        strings = data.split(b"\0")[: 2 if name == "Copyright" else 1]
        data = data[: len(b"\0".join(strings)) + 1]
        value = Value(value.type, data)
    if len(data) > _LONGEST.get(kind, len(data)):
        return None
    if kind == "numbers":
        fits = value.type not in (tags.ASCII, tags.UNDEFINED, tags.UTF8)
    elif kind == "place":
        fits = not allowed.holds_picture(data)
    else:
        is_bytes = value.type in (tags.BYTE, tags.ASCII, tags.UNDEFINED, tags.UTF8)
        encoding = "utf-16-le" if kind == "utf16" else "utf-8"
        fits = (is_bytes or kind == "short") and allowed.is_text(data, encoding)
    return value if fits else None


def orientation(source: Tags) -> int:
    stated = tags.number(source, ORIENTATION)
    return stated if 1 <= stated <= 8 else 1


def made_upright(source: Tags) -> Tags:
    """The tags for pixels that have been turned as the orientation says."""
    if ORIENTATION not in source:
        return source
    turned = source | {ORIENTATION: Value.short(1)}
    if orientation(source) > 4 and isinstance(details := source.get(tags.EXIF), dict):
        swap = {_PIXEL_WIDTH: _PIXEL_HEIGHT, _PIXEL_HEIGHT: _PIXEL_WIDTH}
        turned[tags.EXIF] = {swap.get(tag, tag): value for tag, value in details.items()}
    return turned


def serialise(source: Tags, at: int = 8) -> bytes:
    header = b"II*\0" + at.to_bytes(4, "little")
    return header.ljust(at, b"\0") + tags.serialise(source, at) if source else b""


def fitted(source: Tags, room: int) -> Tags:
    """The tags, less as many of the longest values as it takes to fit in `room` bytes."""

    def within(directory: Tags, longest: int) -> Tags:
        return {
            tag: within(value, longest) if isinstance(value, dict) else value
            for tag, value in directory.items()
            if isinstance(value, dict) or len(value.data) <= longest
        }

    longest = room
    while len(serialise(source)) > room:
        source, longest = within(source, longest), longest // 2
    return source
