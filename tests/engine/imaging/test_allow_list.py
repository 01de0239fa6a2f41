"""Only listed fields reach a copy, none of them can carry a preview, and all that goes is named."""

import base64
import hashlib
import io
import struct
import textwrap
import zlib

import numpy as np
import pytest
import pyvips
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from PIL import ExifTags, Image, ImageCms, IptcImagePlugin, PngImagePlugin

from tests.engine.imaging import laden
from tests.engine.imaging.laden import dataset, inflated, resource, segment, with_segments
from tests.engine.imaging.samples import PHOTO, marked, opened, saved
from watermark_engine.imaging.containers.boxes import box
from watermark_engine.imaging.formats import OUTPUT_FORMATS
from watermark_engine.imaging.metadata import allowed, icc, photoshop, xmp

Tag = ExifTags.Base
SMALL = PHOTO[:64, :96]
PLAIN = saved(SMALL, "JPEG")
# Bare pixels, so that no file signature gives the preview away.
PREVIEW = PHOTO[::10, ::10].tobytes()
BASE64 = base64.b64encode(PREVIEW)
NAMESPACES = {
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "mm": "http://ns.adobe.com/xap/1.0/mm/",
    "event": "http://ns.adobe.com/xap/1.0/sType/ResourceEvent#",
    "ps": "http://ns.adobe.com/photoshop/1.0/",
    "rights": "http://ns.adobe.com/xap/1.0/rights/",
    "core": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "pano": "http://ns.google.com/photos/1.0/panorama/",
    "drone": "http://www.dji.com/drone-dji/1.0/",
}


def packet(properties=b"", attributes=b""):
    declared = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in NAMESPACES.items())
    return laden.xmp(properties, declared.encode() + b" " + attributes)


def bag(name, *items):
    listed = b"".join(b"<rdf:li>%b</rdf:li>" % item for item in items)
    return b"<%b><rdf:Bag>%b</rdf:Bag></%b>" % (name, listed, name)


def structure(name, fields):
    return b'<%b rdf:parseType="Resource">%b</%b>' % (name, fields, name)


def exif_of(main=(), details=(), gps=(), interoperability=()):
    fields = Image.Exif()
    fields.update(main)
    if details or interoperability:
        fields[34665] = dict(details) | ({40965: interoperability} if interoperability else {})
    if gps:
        fields[34853] = gps
    return fields.tobytes()


def with_exif(**directories):
    return saved(SMALL, "JPEG", exif=exif_of(**directories))


def with_xmp(properties=b"", attributes=b""):
    return saved(SMALL, "JPEG", xmp=packet(properties, attributes))


def with_resources(resources):
    return with_segments(PLAIN, segment(0xED, b"Photoshop 3.0\0" + resources))


def with_chunks(*chunks):
    info = PngImagePlugin.PngInfo()
    for kind, body in chunks:
        info.add(kind, body)
    return saved(SMALL, "PNG", pnginfo=info)


def tags_of(profile):
    entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * profile[131]])
    return {name: profile[at : at + size] for name, at, size in entries}


def profile_with(tags, after=b""):
    tags = tags_of(laden.PROFILE) | tags
    at, table, body = 132 + 12 * len(tags), b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, at + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    size = (at + len(body + after)).to_bytes(4)
    return size + laden.PROFILE[4:128] + len(tags).to_bytes(4) + table + body + after


def with_profile(tags, after=b""):
    return saved(SMALL, "JPEG", icc_profile=profile_with(tags, after))


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


EXIF, XMP, IPTC = "other EXIF fields", "other XMP fields", "other IPTC fields"
RESOURCE, TEXT = "other Photoshop resources", "other text fields"
PROFILE, PRIVATE = "other colour profile tags", "application data"
WHITE_POINT = tags_of(laden.PROFILE)[b"wtpt"]
HIDING_PLACES = {
    "private EXIF tag": (with_exif(main={65000: PREVIEW}), EXIF),
    "private tag in the EXIF directory": (with_exif(details={65000: PREVIEW}), EXIF),
    "interoperability directory": (with_exif(interoperability={9: PREVIEW}), EXIF),
    "GPS directory": (with_exif(gps={27: PREVIEW, 200: PREVIEW[:300]}), EXIF),
    "EXIF number": (with_exif(details={Tag.SceneType: PREVIEW, Tag.CFAPattern: PREVIEW}), EXIF),
    "EXIF caption": (with_exif(main={Tag.ImageDescription: BASE64.decode()}), EXIF),
    "behind an EXIF string": (with_exif(main={Tag.Artist: "Me\0" + BASE64.decode()}), EXIF),
    "user comment": (with_exif(details={Tag.UserComment: b"ASCII\0\0\0" + PREVIEW}), EXIF),
    "Windows comment": (with_exif(main={Tag.XPComment: PREVIEW}), EXIF),
    "private TIFF tag": (saved(SMALL, "TIFF", tiffinfo={65000: PREVIEW}), EXIF),
    "private XMP property": (with_xmp(b"<own:A>%b</own:A>" % BASE64), XMP),
    "XMP caption": (with_xmp(bag(b"dc:description", BASE64)), XMP),
    "XMP attribute": (with_xmp(b"", b'ps:Credit="%b"' % BASE64), XMP),
    "XMP keywords": (with_xmp(bag(b"dc:subject", *pieces(BASE64, 200))), XMP),
    "nested XMP field": (
        with_xmp(structure(b"core:CreatorContactInfo", b"<own:A>%b</own:A>" % BASE64[:500])),
        XMP,
    ),
    "between XMP properties": (with_xmp(b"<dc:title>Title</dc:title>" + BASE64), XMP),
    "IPTC caption": (with_resources(resource(1028, dataset(120, BASE64))), IPTC),
    "IPTC keywords": (
        with_resources(resource(1028, b"".join(dataset(25, p) for p in pieces(BASE64, 200)))),
        IPTC,
    ),
    "private IPTC dataset": (with_resources(resource(1028, dataset(240, PREVIEW))), IPTC),
    "behind the IPTC record": (
        with_resources(resource(1028, dataset(5, b"Title") + b"\0" + PREVIEW)),
        "unreadable metadata",
    ),
    "plug-in's resource": (with_resources(resource(4000, PREVIEW)), RESOURCE),
    "resolution resource": (with_resources(resource(1005, PREVIEW)), RESOURCE),
    "path": (with_resources(resource(2000, PREVIEW)), RESOURCE),
    "JPEG comment": (with_segments(PLAIN, segment(0xFE, PREVIEW)), TEXT),
    "JPEG comments": (
        with_segments(PLAIN, b"".join(segment(0xFE, p) for p in pieces(BASE64, 200))),
        TEXT,
    ),
    "Save for Web's segment": (with_segments(PLAIN, segment(0xEC, b"Ducky" + PREVIEW)), PRIVATE),
    "Adobe's segment": (with_segments(PLAIN, segment(0xE9, b"Adobe" + PREVIEW)), PRIVATE),
    "private PNG text": (with_chunks((b"tEXt", b"own\0" + BASE64[:500])), TEXT),
    "PNG comment": (with_chunks((b"zTXt", b"Comment\0\0" + zlib.compress(BASE64))), TEXT),
    "behind compressed text": (
        with_chunks((b"zTXt", b"Title\0\0" + zlib.compress(b"Title") + PREVIEW)),
        "unreadable metadata",
    ),
    "PNG's time": (with_chunks((b"tIME", bytes(7) + PREVIEW)), PRIVATE),
    "private ICC tag": (with_profile({b"prev": b"data\0\0\0\0" + PREVIEW}), PROFILE),
    "ICC description": (with_profile({b"dmdd": b"text\0\0\0\0" + BASE64}), PROFILE),
    "ICC measurements": (with_profile({b"targ": b"text\0\0\0\0BEGIN_DATA " + BASE64}), PROFILE),
    "behind an ICC number": (with_profile({b"wtpt": WHITE_POINT + PREVIEW}), PROFILE),
    "behind an ICC profile": (with_profile({}, PREVIEW), PROFILE),
    "in place of a profile": (saved(SMALL, "JPEG", icc_profile=PREVIEW), "unreadable metadata"),
    "AVIF box": (saved(SMALL, "AVIF", speed=10) + box(b"uuid", PREVIEW), PRIVATE),
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_preview_is_left_out_and_named_wherever_it_hides(place):
    upload, name = HIDING_PLACES[place]
    forms = (PREVIEW[100:140], BASE64[120:160])
    assert any(form in inflated(upload) for form in forms)
    rendition = marked(upload, keep_gps=True)
    assert not any(form in inflated(rendition.data) for form in forms)
    assert rendition.dropped == (name,)


@pytest.mark.parametrize("aside", [b"<!--%b-->", b"<?own %b?>", b'<dc:type xmlns:z="urn:%b"/>'])
def test_xml_outside_the_properties_is_left_out(aside):
    delivered = marked(with_xmp(b"<dc:title>Title</dc:title>" + aside % BASE64)).data
    assert b">Title<" in delivered
    assert BASE64[120:160] not in delivered


CAMERA = {Tag.Make: "Maker", Tag.Model: "Model 5", Tag.Artist: "By-line", Tag.Copyright: "(c) Desk"}
EXPOSURE = {
    Tag.FNumber: 2.5,
    Tag.ISOSpeedRatings: 400,
    Tag.LensModel: "24-70mm",
    Tag.DateTimeOriginal: "2020:01:02 03:04:05",
    Tag.OffsetTimeOriginal: "+02:00",
    Tag.UserComment: b"ASCII\0\0\0A note",
}
IDENTITY = {
    Tag.BodySerialNumber: "SECRET-body",
    Tag.LensSerialNumber: "SECRET-lens",
    Tag.CameraOwnerName: "SECRET-owner",
    Tag.ImageUniqueID: "SECRET-id",
}
AGENCY = b"".join(
    (
        bag(b"dc:subject", *(b"keyword %d" % number for number in range(400))),
        bag(b"dc:description", "港の写真。".encode() * 300),
        b"<ps:Credit>Agency</ps:Credit><rights:WebStatement>https://example.com/terms"
        b"</rights:WebStatement><pano:ProjectionType>equirectangular</pano:ProjectionType>"
        b"<ext:DigitalSourceType>trainedAlgorithmicMedia</ext:DigitalSourceType>"
        b"<plus:DataMining>DMI-PROHIBITED</plus:DataMining>",
        structure(b"plus:Licensor", b"<plus:LicensorURL>https://example.com</plus:LicensorURL>"),
        structure(b"core:CreatorContactInfo", b"<core:CiAdrCity>Town</core:CiAdrCity>"),
    )
)
WORKSHOP = b"".join(
    (
        b"<aux:SerialNumber>SECRET</aux:SerialNumber><mm:DocumentID>SECRET</mm:DocumentID>",
        structure(b"mm:History", b"<event:parameters>/home/SECRET/a.psd</event:parameters>"),
        b"<mm:PreservedFileName>SECRET.raw</mm:PreservedFileName><own:Job>SECRET</own:Job>",
    )
)


def values(data):
    return [(each.tag, each.text) for each in etree.fromstring(data).iter() if each.text]


@pytest.mark.parametrize("target", OUTPUT_FORMATS)
def test_an_agencys_fields_stay_and_the_cameras_identity_goes(target):
    exif = exif_of(CAMERA, EXPOSURE | IDENTITY)
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", packet(AGENCY + WORKSHOP).decode())
    upload = saved(SMALL, "PNG", exif=exif, pnginfo=info)

    rendition = marked(upload, format=target)

    image = opened(rendition.data)
    assert b"SECRET" not in inflated(rendition.data)
    assert CAMERA.items() <= dict(image.getexif()).items()
    assert image.getexif().get_ifd(34665) == EXPOSURE
    assert values(image.info["xmp"]) == values(packet(AGENCY))
    named = {"serial numbers", "camera owner", "unique ids", "editing history", "file names", XMP}
    assert set(rendition.dropped) == named


def test_blank_fields_are_not_reported():
    assert (
        marked(with_exif(details={Tag.BodySerialNumber: "  "}, gps={0: b"\2\3\0\0"})).dropped == ()
    )


def test_a_position_follows_the_option_in_a_structure_a_drones_fields_and_a_geotiff():
    shown = b"<ext:City>Town</ext:City><e:GPSLatitude>51,28N</e:GPSLatitude>"
    photo = with_xmp(structure(b"ext:LocationShown", shown), b'drone:GpsLongitude="+7.125"')
    survey = saved(SMALL, "TIFF", tiffinfo={34737: "Datum 84|"})
    for upload, places in ((photo, [b"51,28N", b"+7.125"]), (survey, [b"Datum 84"])):
        without, kept = marked(upload), marked(upload, keep_gps=True)
        assert (without.dropped, kept.dropped) == (("GPS position",), ())
        assert all(place in kept.data and place not in without.data for place in places)
    assert b">Town<" in marked(photo).data


def test_iptc_keeps_any_encoding_and_loses_its_digest_only_if_it_changes():
    caption = ("Гавань на рассвете. " * 90).encode("cp1251")
    record = dataset(120, caption) + dataset(25, b"one") + dataset(25, b"two")
    for added, lost in ((b"", ()), (dataset(187, b"SECRET"), ("unique ids",))):
        digest = resource(1061, hashlib.md5(record + added).digest())
        rendition = marked(with_resources(resource(1028, record + added) + digest))
        image = opened(rendition.data)
        assert IptcImagePlugin.getiptcinfo(image) == {(2, 120): caption, (2, 25): [b"one", b"two"]}
        assert (rendition.dropped, 1061 in image.info["photoshop"]) == (lost, not added)


@pytest.mark.parametrize("name", ["srgb", "p3", "cmyk"])
def test_a_standard_profile_is_kept_byte_for_byte(name):
    profile, lost = pyvips.Image.profile_load(name), set()
    assert (icc.cleaned(profile, lost), lost) == (profile, set())


def test_a_profile_that_lost_a_tag_gives_the_same_colours():
    def colours(profile):
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(Image.fromarray(SMALL), source, srgb))

    delivered = opened(marked(with_profile({b"mmod": b"mmod\0\0\0\0SECRET"})).data)
    assert tags_of(delivered.info["icc_profile"]) == tags_of(laden.PROFILE)
    assert np.array_equal(colours(delivered.info["icc_profile"]), colours(laden.PROFILE))


ENCODINGS = {
    "binary": bytes,
    "base64": base64.b64encode,
    "base64 for addresses": base64.urlsafe_b64encode,
    "base64 in short words": lambda data: b" ".join(pieces(base64.b64encode(data), 8)),
    "base85": base64.b85encode,
    "base32": base64.b32encode,
    "hexadecimal": lambda data: data.hex(" ").encode(),
    "decimal": lambda data: str(list(data)).encode(),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_kilobyte_of_data_is_never_taken_for_text(encode):
    for seed in range(30):
        encoded = encode(np.random.default_rng(seed).bytes(1000))
        assert not allowed.is_text(b"A harbour at dawn. " * 50 + b"\n".join(pieces(encoded, 76)))


@pytest.mark.parametrize(
    "text",
    [
        "No. 10 scores in the 89th minute (2-1), 12/03/2024. REUTERS/Desk, ID:RC2X45A. " * 40,
        ";".join(f"kw{number}" for number in range(2000)),
        "\n".join(textwrap.wrap("Licensed for one use in print and online. " * 500)),
        "https://example.com/licence?signature=" + base64.b64encode(PREVIEW[:256]).decode(),
        "ميناء عند الفجر، बंदरगाह, ท่าเรือ 🌅\x1e" * 10,
    ],
    ids=["caption", "keywords", "licence", "signed address", "scripts"],
)
def test_what_people_write_is_text(text):
    assert allowed.is_text(text.encode())


def _resources(data, lost):
    return photoshop.serialise(photoshop.cleaned(photoshop.parse(data, lost), lost))


def _xmp(data, lost):
    return xmp.cleaned([data] if data else [], False, False, lost)


@pytest.mark.parametrize(
    ("clean", "sound"),
    [
        (icc.cleaned, profile_with({b"prev": PREVIEW[:100]})),
        (_resources, resource(1028, dataset(120, b"Caption") * 3) + resource(2000, bytes(52))),
        (_xmp, packet(WORKSHOP + bag(b"dc:subject", b"one", b"two"))),
    ],
    ids=["ICC", "Photoshop", "XMP"],
)
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data())
def test_what_is_left_of_a_damaged_block_is_clean(clean, sound, data):
    damaged = bytearray(sound)
    changes = st.tuples(st.integers(0, len(sound) - 1), st.integers(0, 255))
    for at, byte in data.draw(st.lists(changes, max_size=4)):
        damaged[at] = byte
    once, lost = clean(bytes(damaged), set()), set()
    assert (clean(once, lost), lost) == (once, set())
