"""The file formats, the limits on them, and the caller's choices. Needs no image library."""

from dataclasses import dataclass

from watermark_engine.errors import Refusal

MAX_BYTES = 300_000_000
# Admits the 16320 x 12240 of a 200-megapixel phone.
MAX_PIXELS = 200_000_000
# Photoshop's own limit on channels, and room for the largest picture in CMYK with transparency.
MAX_CHANNELS, MAX_SAMPLES = 56, 5 * MAX_PIXELS
# Below this too few of the mark's carriers fit in the picture.
MIN_SIDE = 64
MIN_SUSPECT_SIDE = 16
# No delivered file is further than this from the upload.
LOWEST_PSNR = 40.0


@dataclass(frozen=True)
class Format:
    label: str
    media_type: str
    extension: str
    longest_side: int


FORMATS = {
    "jpeg": Format("JPEG", "image/jpeg", "jpg", 65_500),
    "png": Format("PNG", "image/png", "png", 1_000_000),
    "webp": Format("WebP", "image/webp", "webp", 16_383),
    "avif": Format("AVIF", "image/avif", "avif", 16_384),
    "tiff": Format("TIFF", "image/tiff", "tif", 1_000_000),
    "heic": Format("HEIC", "image/heic", "heic", 32_768),
    "gif": Format("GIF", "image/gif", "gif", 65_535),
    "bmp": Format("BMP", "image/bmp", "bmp", 1_000_000),
}
OUTPUT_FORMATS = ("jpeg", "png", "webp", "avif", "tiff")

_SIGNATURES = {
    "jpeg": (b"\xff\xd8\xff",),
    "png": (b"\x89PNG\r\n\x1a\n",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "gif": (b"GIF87a", b"GIF89a"),
}
# What people upload by mistake, by something in its first bytes.
_MISTAKES = (
    (b"<svg", "an SVG drawing"),
    (b"<html", "a web page"),
    (b"<!doctype html", "a web page"),
    (b"%pdf-", "a PDF document"),
    (b"8bps", "a Photoshop document"),
    (b"jxl \r\n", "a JPEG XL picture"),
    (b"jp  \r\n", "a JPEG 2000 picture"),
    (b"ftypcrx ", "a camera raw file"),
    (b"fujifilmccd-raw", "a camera raw file"),
    (b"ftyp", "a video"),
    (b"pk\x03\x04", "a ZIP archive or an office document"),
)


@dataclass(frozen=True)
class Delivery:
    """What the caller asks of the delivered file."""

    # One of OUTPUT_FORMATS, or None for the upload's own.
    format: str | None = None
    keep_gps: bool = False

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in OUTPUT_FORMATS:
            raise Refusal(
                "unsupported_format", f"The output format is one of {', '.join(OUTPUT_FORMATS)}."
            )


def sniff(data: bytes) -> str | None:
    """The format that the first bytes announce."""
    for name, signatures in _SIGNATURES.items():
        if data.startswith(signatures):
            return name
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "webp"
    if data[:2] == b"BM" and data[15:18] == bytes(3):
        return "bmp"
    if {b"avif", b"avis"} & brands(data):
        return "avif"
    if {b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"} & brands(data):
        return "heic"
    return None


def brands(data: bytes) -> set[bytes]:
    """The standards that an ISO media file says it follows."""
    end = min(int.from_bytes(data[:4]), 256) if data[4:8] == b"ftyp" else 0
    return {data[at : at + 4] for at in range(8, end, 4)}


def identify(data: bytes) -> str:
    """The format of a file that is a picture of an acceptable length."""
    if not data:
        raise Refusal("empty", "The file is empty.")
    if len(data) > MAX_BYTES:
        raise Refusal("too_large", f"The file is larger than the limit of {MAX_BYTES // 10**6} MB.")
    if name := sniff(data):
        return name
    head = data[:512].lower()
    kind = next((kind for sign, kind in _MISTAKES if sign in head), "not a picture")
    raise Refusal(
        "not_a_picture", f"The file is {kind}. Send a JPEG, PNG, WebP, AVIF, TIFF or HEIC."
    )


def check_size(name: str, width: int, height: int, min_side: int) -> None:
    size, kind = f"The picture is {width}×{height} pixels", FORMATS[name]
    if width * height > MAX_PIXELS:
        raise Refusal("too_large", f"{size}, over the limit of {MAX_PIXELS // 10**6} megapixels.")
    if max(width, height) > kind.longest_side:
        raise Refusal(
            "too_large", f"{size}; as {kind.label} a side is {kind.longest_side} at most."
        )
    if min(width, height) < min_side:
        raise Refusal("too_small", f"{size}, which is too small: each side needs {min_side}.")


def check_channels(width: int, height: int, channels: int) -> None:
    most = min(MAX_CHANNELS, MAX_SAMPLES // (width * height))
    if channels > most:
        raise Refusal(
            "too_large",
            f"The picture has {channels} channels, over the limit of {most} for its size."
            " Remove its extra channels.",
        )


def cut_short(name: str) -> Refusal:
    return Refusal(
        "cut_short",
        f"The {FORMATS[name].label} file is cut short (truncated). Download or export it again.",
    )


def damaged(name: str) -> Refusal:
    return Refusal(
        "damaged", f"The {FORMATS[name].label} file is damaged or cut short, and cannot be decoded."
    )


def animated(name: str) -> Refusal:
    return Refusal(
        "animated",
        f"The {FORMATS[name].label} file is animated. Only a still picture can be marked.",
    )


def unsupported(kind: str, remedy: str) -> Refusal:
    return Refusal("unsupported_format", f"The file is {kind}, which is not supported. {remedy}")
