"""Copies and records made under each shipped profile, which every release must still read."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path

import pytest
from PIL import Image

from watermark_engine.imaging.decoding import decode_original, decode_suspect
from watermark_engine.judging.lookup import look_up
from watermark_engine.judging.memory import MemoryCatalogue
from watermark_engine.judging.significance import z_scores
from watermark_engine.presets import PROFILE
from watermark_engine.reading.gathering import gather
from watermark_engine.reading.serials import read_turned_serials
from watermark_engine.reading.suspect import SUSPECT_PIXELS, Suspect
from watermark_engine.records import AssetRecord, Original, Proof
from watermark_engine.signal.chips import packed_chips

PROFILES = range(1, PROFILE + 1)


def vectors():
    for profile in PROFILES:
        folder = Path(__file__).parent / "vectors" / str(profile)
        listing = json.loads((folder / "copies.json").read_text())
        for copy in listing["copies"]:
            proof = Proof(bytes.fromhex(copy["key"]), bytes.fromhex(copy["copy_id"]), profile)
            secret = bytes.fromhex(listing["serial_secret"])
            yield pytest.param(
                folder / copy["file"], copy, proof, secret, id=f"{profile}/{copy['file']}"
            )


def held_for(path, proof):
    reference, original = path.with_suffix(".reference"), path.with_suffix(".original")
    record = AssetRecord(
        path.with_suffix(".descriptors").read_bytes(),
        reference.read_bytes() if reference.exists() else None,
        Original(*Image.open(original).size, original.read_bytes, decode_original)
        if original.exists()
        else None,
    )
    catalogue = MemoryCatalogue()
    catalogue.add_asset("asset", record)
    catalogue.add_copy("asset", "copy", proof)
    return catalogue.index, catalogue.records, catalogue.proofs


@pytest.mark.parametrize(("path", "copy", "proof", "secret"), list(vectors()))
def test_a_pinned_copy_is_still_read(path, copy, proof, secret):
    chips = packed_chips(proof)
    assert chips[:16].hex() == copy["chips_start"]
    assert hashlib.sha256(chips).hexdigest() == copy["chips_sha256"]

    held = held_for(path, proof)
    view = decode_suspect(path.read_bytes(), SUSPECT_PIXELS)
    (whole,) = look_up(Suspect(view, secret), *held).matches
    assert whole.z > 0.9 * copy["z"]
    # A crop is found only through the stored features.
    assert look_up(Suspect(view[50:, 70:].copy(), secret), *held).matches
    if copy["serial"] is not None:
        assert read_turned_serials(view, secret, "cpu")[0].serial == copy["serial"]


@pytest.mark.parametrize(
    ("path", "copy", "proof", "secret"), [case for case in vectors() if "layered" in case.id]
)
def test_each_pinned_layer_is_still_read(path, copy, proof, secret):
    index, records, _ = held_for(path, proof)
    scrap = decode_suspect(path.read_bytes(), SUSPECT_PIXELS)[:, 5000:6000].copy()
    trace = gather(Suspect(scrap, secret), index, records)[0]
    assert [read.layer.pitch for read in trace.layers] == [6, 24]
    for read in trace.layers:
        assert z_scores(0 * trace.residual, trace.mask, [proof], [read])[0] > 6


@pytest.mark.parametrize("profile", PROFILES)
def test_a_shipped_basis_is_the_one_on_its_card(profile):
    shipped = files("watermark_engine.profiles")
    card = json.loads((shipped / f"{profile}.json").read_text())
    basis = (shipped / f"{profile}.safetensors").read_bytes()
    assert hashlib.sha256(basis).hexdigest() == card["sha256"]
