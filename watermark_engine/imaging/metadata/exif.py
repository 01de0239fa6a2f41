"""EXIF, without the pictures and places that it can hold."""

from watermark_engine.imaging.metadata import dropped, tags
from watermark_engine.imaging.metadata.tags import Tags, Value

PREFIX = b"Exif\0\0"
DESCRIPTION, ORIENTATION, ARTIST, COPYRIGHT = 270, 274, 315, 33432
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
XMP, IPTC, PHOTOSHOP, ICC = 700, 33723, 34377, 34675
_PIXEL_WIDTH, _PIXEL_HEIGHT = 40962, 40963
# Tags that point at image data, or hold it. The last is a C2PA manifest store, which the next
# manifest takes in.
_LEFT_OUT = {
    **dict.fromkeys((273, 279, 288, 289, 324, 325, 347, 400, 59932, 59933, 52545)),
    330: dropped.EXTRA_IMAGES,
    513: dropped.EXIF_THUMBNAIL,
    514: dropped.EXIF_THUMBNAIL,
    20507: dropped.EXIF_THUMBNAIL,
    # These hold previews and places in each maker's own layout, and break when moved.
    37500: dropped.MAKER_NOTES,
    50740: dropped.MAKER_NOTES,
    37724: dropped.LAYERS,
    50828: dropped.EXTRA_IMAGES,
}


def cleaned(source: Tags, keep_gps: bool, lost: set[str]) -> Tags:
    kept: Tags = {}
    for tag, value in source.items():
        if tag in _LEFT_OUT:
            lost.update(filter(None, [_LEFT_OUT[tag]]))
        elif tag == tags.GPS and not keep_gps:
            # Cameras write the directory with only its version when they have no fix.
            if isinstance(value, dict) and value.keys() - {0}:
                lost.add(dropped.GPS)
        elif isinstance(value, dict):
            if child := cleaned(value, keep_gps, lost):
                kept[tag] = child
        elif dropped.holds_picture(value.data):
            lost.add(dropped.EXIF_THUMBNAIL)
        else:
            kept[tag] = value
    return kept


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
