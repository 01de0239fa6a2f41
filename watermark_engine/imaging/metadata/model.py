"""Metadata as it is found in an upload, and as it is delivered."""

import struct
from dataclasses import dataclass, field

from watermark_engine.imaging.metadata import dropped, exif, icc, photoshop, tags, texts, xmp
from watermark_engine.imaging.metadata.photoshop import Resources
from watermark_engine.imaging.metadata.tags import Tags, Value
from watermark_engine.imaging.metadata.texts import Text

# Colour primaries and transfer curve, by their ITU-T H.273 numbers.
Cicp = tuple[int, int]


@dataclass
class Metadata:
    exif: Tags = field(default_factory=dict)
    xmp: list[bytes] = field(default_factory=list)
    photoshop: Resources = field(default_factory=dict)
    icc: bytes = b""
    cicp: Cicp | None = None
    dpi: tuple[float, float] | None = None
    texts: list[Text] = field(default_factory=list)
    # Other segments or chunks that only the upload's format has, in their stored form, by type.
    native: dict[bytes, bytes] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)

    def add_exif(self, data: bytes) -> None:
        try:
            found, has_thumbnail = tags.parse(data.removeprefix(exif.PREFIX))
        except ValueError:
            self.dropped.add(dropped.UNREADABLE)
            return
        if has_thumbnail:
            self.dropped.add(dropped.EXIF_THUMBNAIL)
        self.add_tags(found)

    def add_tags(self, found: Tags) -> None:
        """Take in a tag directory, and the other kinds of metadata that it wraps."""

        def take(tag: int) -> bytes:
            value = found.pop(tag, None)
            return value.data if isinstance(value, Value) else b""

        packet, record, resources = map(take, (exif.XMP, exif.IPTC, exif.PHOTOSHOP))
        profile = take(exif.ICC)
        self.exif = found | self.exif
        self.icc = self.icc or profile
        self.add_xmp(packet)
        if record:
            self.photoshop |= photoshop.wrap_iptc(record)
        self.add_photoshop(resources)

    def add_xmp(self, packet: bytes) -> None:
        if not packet or packet in self.xmp:
            return
        if len(self.xmp) < xmp.MOST_PACKETS:
            self.xmp.append(packet)
        else:
            self.dropped.add(dropped.OVERSIZED)

    def add_photoshop(self, data: bytes) -> None:
        found = photoshop.parse(data, self.dropped)
        if not self.xmp and photoshop.XMP in found:
            self.add_xmp(found.pop(photoshop.XMP)[1])
        self.photoshop = found | self.photoshop

    def cleaned(self, keep_gps: bool, upright: bool) -> "Metadata":
        """What may be delivered. `upright` says that the pixels have been turned."""
        lost = set(self.dropped)
        kept = exif.cleaned(self.exif, keep_gps, lost)
        packet = xmp.cleaned(self.xmp, keep_gps, upright, lost)
        return Metadata(
            exif=exif.made_upright(kept) if upright else kept,
            xmp=[packet] if packet else [],
            photoshop=photoshop.cleaned(self.photoshop, lost),
            icc=icc.cleaned(self.icc, lost),
            cicp=self.cicp,
            dpi=self.dpi,
            texts=texts.cleaned(self.texts, keep_gps, lost),
            native=self.native,
            dropped=lost,
        )

    def leave_own_format(self, keeps_iptc: bool) -> None:
        """Move into EXIF the credits and the resolution that another format has no place for."""
        credits = {
            texts.CREDITS[t.keyword]: t.value for t in self.texts if t.keyword in texts.CREDITS
        }
        if any(text.keyword not in texts.CREDITS for text in self.texts):
            self.dropped.add(dropped.COMMENTS)
        if not keeps_iptc and photoshop.IPTC in self.photoshop:
            self.dropped.add(dropped.IPTC)
            credits |= photoshop.credits(self.photoshop)
        moved: Tags = {tag: Value(tags.ASCII, text + b"\0") for tag, text in credits.items()}
        if self.dpi and exif.X_RESOLUTION not in self.exif:
            for tag, dots in zip((exif.X_RESOLUTION, exif.Y_RESOLUTION), self.dpi, strict=True):
                moved[tag] = Value(tags.RATIONAL, struct.pack("<II", round(dots), 1))
            self.exif[exif.RESOLUTION_UNIT] = Value.short(2)
        self.exif = moved | self.exif
        self.texts, self.native = [], {}

    def stored_parts(self) -> list[bytes]:
        """The segments or chunks that go into a file of the upload's format as they are."""
        return [*self.native.values(), *(text.stored for text in self.texts)]
