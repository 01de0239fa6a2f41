"""Write the vectors that pin a new profile: `python -m tests.engine.make_vectors`.

A released profile's vectors are never written again. Every later release must read them.
"""

import hashlib
import json
import random
from pathlib import Path

from tests.engine.desk import SERIAL_SECRET, png, random_proof
from tests.pictures import chart, photo
from watermark_engine.imaging.decoding import decode
from watermark_engine.imaging.formats import Delivery
from watermark_engine.marking.marker import Marker
from watermark_engine.presets import PRESETS, PROFILE
from watermark_engine.retrieval.descriptors import encode_jpeg
from watermark_engine.signal.chips import packed_chips

CASES = {
    "subtle": (photo(11, 256, 192), "subtle", True, "png"),
    "standard": (photo(12, 320, 240), "standard", True, "jpeg"),
    "robust": (chart(13, 320, 320), "robust", True, "png"),
    "no-reference": (photo(14, 384, 384), "standard", False, "jpeg"),
    "layered": (photo(15, 9600, 200), "standard", True, "jpeg"),
}


def main():
    folder = Path(__file__).parent / "vectors" / str(PROFILE)
    folder.mkdir(parents=True)
    rng, copies = random.Random(PROFILE), []
    for name, (pixels, preset, keep_reference, output) in CASES.items():
        upload = encode_jpeg(pixels, 80) if name == "layered" else png(pixels)
        marker = Marker(decode(upload), preset, keep_reference, SERIAL_SECRET, Delivery(output))
        proof = random_proof(rng)
        # So long a strip cannot show its serial without the reference.
        has_serial = PRESETS[preset].carries_serial and name != "layered"
        serial = rng.getrandbits(32) if has_serial else None
        marked = marker.mark(proof, serial)
        file = f"{name}.{marked.rendition.extension}"
        (folder / file).write_bytes(marked.rendition.data)
        (folder / f"{name}.descriptors").write_bytes(marker.record.descriptors)
        if keep_reference:
            (folder / f"{name}.reference").write_bytes(marker.record.reference)
        if name == "layered":
            (folder / f"{name}.original").write_bytes(upload)
        chips = packed_chips(proof)
        copies.append(
            {
                "file": file,
                "key": proof.key.hex(),
                "copy_id": proof.copy_id.hex(),
                "chips_start": chips[:16].hex(),
                "chips_sha256": hashlib.sha256(chips).hexdigest(),
                "serial": serial,
                "z": round(marked.z, 1),
            }
        )
    listing = {"serial_secret": SERIAL_SECRET.hex(), "copies": copies}
    (folder / "copies.json").write_text(json.dumps(listing, indent=2) + "\n")


if __name__ == "__main__":
    main()
