"""How often the serial is read with no reference and no descriptors."""

import numpy as np

from benchmarks.common import SERIAL_SECRET, marker_of, on_pictures, print_row
from watermark_engine.evaluation.edits import PLAIN
from watermark_engine.presets import SERIAL_BITS
from watermark_engine.reading.serials import read_turned_serials
from watermark_engine.signal.chips import trial_proof

EDITS = ("clean", "brightness", "blur", "rotation", "jpeg", "noise")


@on_pictures
def main(views: list[np.ndarray]) -> None:
    """The share of copies whose serial is among the readings that a lookup tries."""
    rng = np.random.default_rng(0)
    print_row("Reference", EDITS)
    for keep_reference in (True, False):
        found = []
        for view in views:
            serial, proof = int(rng.integers(2**SERIAL_BITS)), trial_proof(rng)
            copy = marker_of(view, keep_reference=keep_reference).mark(proof, serial).rendition.view
            suspects = (PLAIN[edit](copy, 0) for edit in EDITS)
            readings = (read_turned_serials(suspect, SERIAL_SECRET, "cpu") for suspect in suspects)
            found.append([any(r.serial == serial for r in tried) for tried in readings])
        shares = np.mean(found, axis=0)
        print_row("kept" if keep_reference else "not kept", (f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
