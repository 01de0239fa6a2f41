"""What a lookup needs from whoever keeps the assets and copies."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np

# `imaging.decoding.decode_original`, or something that runs it in another process.
DecodeOriginal = Callable[[bytes, int], "tuple[np.ndarray, np.ndarray | None]"]


@dataclass(frozen=True)
class Proof:
    """What one copy's chips are derived from, and how they were laid on the picture."""

    key: bytes = field(repr=False)
    copy_id: bytes
    profile: int
    # Packed. Only for a copy that was made with another mask than the one in its asset's record.
    mask: bytes | None = field(default=None, repr=False)


# The proof of every copy of some assets, by asset and then by copy.
Proofs = Mapping[str, Mapping[str, Proof]]


@dataclass(frozen=True)
class Original:
    """An upload's own file, which is read only for a suspect that is finer than the reference."""

    # Upright.
    width: int
    height: int
    # Gives None if the file has been lost or discarded.
    read: Callable[[], bytes | None] = field(repr=False)
    decode: DecodeOriginal


@dataclass(frozen=True)
class AssetRecord:
    """What is kept of an upload so that its copies can be read. All of it is secret."""

    descriptors: bytes = field(repr=False)
    # An upright JPEG, on white. None where the owner keeps no reference.
    reference: bytes | None = field(repr=False)
    original: Original | None = None


class Records(Protocol):
    """The registered assets, in an object that holds no key. Unknown ids are left out."""

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        """The record of each of these assets."""

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        """The asset of the copy that bears each of these serials."""
