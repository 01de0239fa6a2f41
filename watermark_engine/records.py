"""What a lookup needs from whoever keeps the assets and copies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Proof:
    """What one copy's chips are derived from."""

    key: bytes = field(repr=False)
    copy_id: bytes
    profile: int


# The proof of every copy of some assets, by asset and then by copy.
Proofs = Mapping[str, Mapping[str, Proof]]


@dataclass(frozen=True)
class AssetRecord:
    """What is kept of an upload so that its copies can be read. Both parts are secret."""

    descriptors: bytes = field(repr=False)
    # An upright JPEG, or None where the owner keeps no reference.
    reference: bytes | None = field(repr=False)


class Records(Protocol):
    """The registered assets, in an object that holds no key. Unknown ids are left out."""

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        """The record of each of these assets."""

    def assets_with_serials(self, serials: Sequence[int]) -> Mapping[int, str]:
        """The asset of the copy that bears each of these serials."""
