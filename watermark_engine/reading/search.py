"""Finding where registered pictures lie in a suspect. No key or chip is in reach here."""

import itertools
from collections.abc import Iterable

import numpy as np

from watermark_engine.reading.candidate import LEAST_LIKENESS, Candidate, Placed
from watermark_engine.reading.suspect import Suspect
from watermark_engine.records import Records
from watermark_engine.retrieval.features import Features, extent
from watermark_engine.retrieval.index import Framing, Index
from watermark_engine.retrieval.matching import Guess, guesses
from watermark_engine.signal.geometry import TURNS, carry, distance, footprint, inside

# Pictures checked in each pass. The wide shortlist is for when so many of them are really there
# that the right one may have been crowded out. Each look-alike adds about half a lookup's time.
SHORTLIST = 8
WIDE_SHORTLIST = 64
CROWD = 6
# A suspect with so few features gets few votes, and costs little to match with more pictures.
SPARSE, SPARSE_SHORTLIST = 200, 32
# A closer look is taken only when the quick one explains less than this share of the suspect.
EXPLAINED = 0.7
# A guess with this much support is always checked. Weaker ones are checked, a few at most, only
# where nothing has been found yet.
STRONG_SUPPORT = 5.0
WEAK_GUESSES = 5
# Where a picture has been found, a guess with less than this share of its best guess's support is
# only that picture resembling itself.
RIVAL_SUPPORT = 0.25
# A guess with this much support is within a pixel or so.
SURE_SUPPORT = 20.0
# Placements closer than this, as a share of the picture, are one. With no reference to refine
# against, even a slightly different one is worth its own test.
SAME_PLACE = 0.004
SAME_BLIND_PLACE = 0.0005
SAME_EXACT_PLACE = 0.0001


class Search:
    def __init__(self, suspect: Suspect, index: Index, records: Records) -> None:
        self.found: list[Placed] = []
        self._suspect = suspect
        self._index = index
        self._records = records
        self._named: list[bytes] = []
        self._candidates: dict[bytes, Candidate | None] = {}

    @property
    def sighted(self) -> set[Candidate]:
        return {placed.candidate for placed in self.found}

    def run(self, nominated: list[Framing]) -> None:
        """Look for the pictures that the index suggests, and those a serial or manifest names."""
        self._named = [framing.picture for framing in nominated]
        for framing in nominated:
            self._check_framing(framing)
        self._search(SHORTLIST)

    def widen(self) -> None:
        """Search again with a longer shortlist, if look-alikes filled the first."""
        if len(self.sighted) >= CROWD:
            self._search(WIDE_SHORTLIST)

    def _search(self, count: int) -> None:
        for framing in self._index.framings(self._suspect.sketch, count):
            self._check_framing(framing)
        self._match(self._suspect.features, count)
        if not self._suspect.is_upload and self._explained() < EXPLAINED:
            close = self._suspect.close_features
            self._match(close, max(count, SPARSE_SHORTLIST) if len(close) < SPARSE else count)

    def candidate(self, picture: bytes) -> Candidate | None:
        self._load([picture])
        return self._candidates[picture]

    def _load(self, pictures: Iterable[bytes]) -> None:
        wanted = {p: self._index.assets_of(p) for p in pictures if p not in self._candidates}
        self._candidates |= dict.fromkeys(wanted)
        # Any asset's record serves, but one may have been deleted a moment ago.
        for place in itertools.count():
            asked = {
                assets[place]: picture
                for picture, assets in wanted.items()
                if place < len(assets) and self._candidates[picture] is None
            }
            if not asked:
                return
            for asset, record in self._records.records(asked).items():
                self._candidates[asked[asset]] = Candidate(record, wanted[asked[asset]])

    def check(self, picture: bytes, guess: np.ndarray, rough: bool = True) -> None:
        """Add a sighting to `found` if the picture is near this placement and was not known."""
        candidate = self.candidate(picture)
        if candidate and not self._is_known(candidate, guess):
            placed = candidate.place(self._suspect.grey, guess, rough)
            if placed and not self._is_known(candidate, placed.placement):
                self.found.append(placed)
                nearest = min(TURNS, key=lambda turn: abs(turn - placed.placement).sum())
                if distance(nearest, placed.placement) < SAME_PLACE:
                    self._add_frame(candidate, nearest)

    def _check_framing(self, framing: Framing) -> None:
        if candidate := self.candidate(framing.picture):
            self.check(framing.picture, TURNS[framing.turn])
            self._add_frame(candidate, TURNS[framing.turn])

    def _add_frame(self, candidate: Candidate, turn: np.ndarray) -> None:
        """Test the frame itself too, as it was when the copy was read back.

        A plain picture has too little detail to be recognised or refined by.
        """
        fills = candidate.fills(self._suspect.sketch, turn)
        if fills and not self._is_known(candidate, turn, exactly=True):
            self.found.append(Placed(candidate, turn, LEAST_LIKENESS))

    def _is_known(self, candidate: Candidate, placement: np.ndarray, exactly: bool = False) -> bool:
        usual = SAME_BLIND_PLACE if candidate.is_blind else SAME_PLACE
        near = SAME_EXACT_PLACE if exactly else usual
        return any(
            placed.candidate is candidate and distance(placed.placement, placement) < near
            for placed in self.found
        )

    def _explained(self) -> float:
        covered = [footprint(p.placement, 32) for p in self._unbroken()]
        return float(np.any(covered, axis=0).mean())

    def _proposals(self, features: Features, count: int) -> list[tuple[Guess, bytes]]:
        """Guesses at where each likely picture lies, the best supported first."""
        corner = extent(self._suspect.grey.shape)
        views, corners = (features, features.mirrored()), (corner, corner.conjugate())
        likely = self._index.shortlist(views, count)
        self._load(likely)
        proposals = []
        for picture in dict.fromkeys([*self._named, *likely]):
            if candidate := self.candidate(picture):
                registered = candidate.descriptors.features, extent(candidate.descriptors.shape)
                for view in range(len(views)) if picture in self._named else likely[picture]:
                    found = guesses(*registered, views[view], corners[view])
                    proposals += [(guess, picture) for guess in found]
        return sorted(proposals, key=lambda proposal: -proposal[0].support)

    def _match(self, features: Features, count: int) -> None:
        best_support: dict[bytes, float] = {}
        weak = 0
        for guess, picture in self._proposals(features, count):
            if guess.support < RIVAL_SUPPORT * best_support.setdefault(picture, guess.support):
                own = [p for p in self._unbroken() if p.candidate is self.candidate(picture)]
                if _lies_within(guess, own):
                    continue
            if guess.support < STRONG_SUPPORT:
                if weak == WEAK_GUESSES or self._suspect.is_upload or self._explained() == 1:
                    break
                if _lies_within(guess, self._unbroken()):
                    continue
                weak += 1
            if (placement := guess.placement()) is not None:
                self.check(picture, placement, rough=guess.support < SURE_SUPPORT)

    def _unbroken(self) -> list[Placed]:
        return [placed for placed in self.found if placed.part is None and placed.is_sure]


def _lies_within(guess: Guess, sightings: list[Placed]) -> bool:
    return any(
        2 * inside(carry(np.linalg.inv(placed.placement), guess.anchors)).sum()
        >= len(guess.anchors)
        for placed in sightings
    )
