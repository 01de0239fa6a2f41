"""The PNG text chunks and JPEG comments that may be delivered."""

from collections import defaultdict
from dataclasses import dataclass

from watermark_engine.imaging.metadata import allowed, dropped, exif

# The EXIF tags that mean the same as these keywords.
CREDITS = {"Author": exif.ARTIST, "Copyright": exif.COPYRIGHT, "Description": exif.DESCRIPTION}


@dataclass(frozen=True)
class Text:
    keyword: str
    value: bytes
    # The whole chunk or segment, as the upload has it.
    stored: bytes


def cleaned(texts: list[Text], keep_gps: bool, lost: set[str]) -> list[Text]:
    """The allowed texts. The rest are named in `lost`."""
    # The repeats of a keyword are judged together, or data could be spread over them.
    repeats = defaultdict(list)
    for text in texts:
        repeats[text.keyword].append(text.value)
    kept = set()
    for keyword, values in repeats.items():
        name = keyword.lower().replace(" ", "")
        # ImageMagick repeats EXIF tags as text, under this prefix.
        is_listed = name in allowed.PNG or keyword.removeprefix("exif:") in allowed.EXIF
        label = None if is_listed else dropped.by_name(name)
        if label == dropped.GPS and keep_gps:
            is_listed, label = True, None
        if is_listed and allowed.is_text(b" ".join(values)):
            kept.add(keyword)
        else:
            is_picture = allowed.holds_picture(b"".join(values))
            lost.add(label or (dropped.THUMBNAIL if is_picture else dropped.OTHER_TEXT))
    return [text for text in texts if text.keyword in kept]
