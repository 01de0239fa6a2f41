"""A whole lookup job, of a crop of an asset that has many copies."""

from uuid import uuid4

from benchmarks.speed.desk import Desk
from benchmarks.speed.inputs import Inputs, decoded, encoded
from benchmarks.speed.sharing import edited
from benchmarks.speed.timing import print_ratio, table, typical
from registry.models import Copy
from registry.services.custody import blobs

COPIES = 10_000
PICTURES, REPEATS = 5, 3


def _sibling(copy: Copy) -> Copy:
    """A row with chips of its own and no file, which costs a lookup as much as a real copy."""
    shared = {f.attname: getattr(copy, f.attname) for f in Copy._meta.fields if not f.unique}
    return Copy(**shared, binding=uuid4().hex, manifest_id=uuid4().hex)


def measure(inputs: Inputs) -> None:
    desk, count = Desk(), round(COPIES * inputs.scale)
    copies = [desk.mark(encoded(pixels, "PNG")).copies.get() for pixels in inputs.small[:PICTURES]]
    crops = edited("cropped to half", [decoded(blobs.read(copy.file)) for copy in copies])
    suspects = [(encoded(crop), str(copy.id)) for crop, copy in zip(crops, copies, strict=True)]

    def look_up(suspect: tuple[bytes, str]) -> None:
        (match,) = desk.look_up(suspect[0])["matches"]
        assert str(match["copy"]) == suspect[1]

    one = typical(look_up, suspects * REPEATS)
    Copy.objects.bulk_create(_sibling(copy) for copy in copies for _ in range(count - 1))
    table("Many copies", ("Work", f"{count:,} copies", "One copy", "Ratio"))
    print_ratio("Look up a crop", typical(look_up, suspects * REPEATS), one)
