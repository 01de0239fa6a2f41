"""Finding where registered pictures lie in a suspect.

One picture's record may hold another's chips, since a copy can be uploaded again. So a picture is
only ever placed from a turn of the frame or from its own record, never from another's placement.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from scipy.ndimage import binary_dilation

from watermark_engine.reading.candidate import Candidate
from watermark_engine.reading.placing import LEAST_LIKENESS, Placed, place
from watermark_engine.reading.serials import SerialReading
from watermark_engine.reading.shelf import Shelf
from watermark_engine.reading.suspect import Suspect
from watermark_engine.reading.sweep import sweep
from watermark_engine.retrieval.features import Features, extent
from watermark_engine.retrieval.index import Framing
from watermark_engine.retrieval.matching import Guess, guesses
from watermark_engine.signal.geometry import TURNS, carry, distance, footprint, inside, nearest_turn

# So many pictures are checked in a pass. Each look-alike adds about half a lookup's time.
SHORTLIST = 8
# If a crowd of pictures is found, the right one may have been left out, and a longer list is tried.
CROWD, WIDE_SHORTLIST = 6, 64
# A suspect with so few features gets few votes, and costs little to match with more pictures.
SPARSE, SPARSE_SHORTLIST = 200, 32
# Once all of the suspect is explained, a picture with no more votes than chance gives is left out.
CHANCE_VOTES = 15
# A closer look is taken only when the quick one explains less than this share of the suspect.
EXPLAINED = 0.7
# Nor is it if less than this share has any detail, beyond so many of the sketch's cells around.
BUSY, SURROUND_CELLS = 0.005, 2
# A guess with this much support is always checked. Weaker ones are checked, a few at most, only
# where nothing has been found yet.
STRONG_SUPPORT, WEAK_GUESSES = 5.0, 5
# Where a picture has been found, a guess with less than this share of its best guess's support is
# only that picture resembling itself.
RIVAL_SUPPORT = 0.25
# A picture's best guess is favoured if it has this much support, for so many pictures in a pass.
FAVOURED_SUPPORT, FAVOURITES = 2.0, 3
# A guess with this much support is within a pixel or so.
SURE_SUPPORT = 20.0
# Placements closer than this, as a share of the picture, count as one. With no reference to refine
# against, even a slightly different one is worth its own test, and so is the exact frame.
SAME_PLACE, SAME_BLIND_PLACE, SAME_EXACT_PLACE = 0.004, 0.0005, 0.0001
# A flow takes in every homography that is this near.
SAME_BENT_PLACE = 0.12
# A suspect's features are matched as they are (side 0) and mirrored (side 1).
BOTH_SIDES = (0, 1)


class Search:
    def __init__(self, suspect: Suspect, shelf: Shelf) -> None:
        self.found: list[Placed] = []
        self._suspect, self._shelf, self._index = suspect, shelf, shelf.index
        # What serials nominate: those that were read in the suspect's whole frame, and any.
        self._by_frame: list[Framing] = []
        self._by_any_serial: set[bytes] = set()
        self._named: list[bytes] = []
        self._tried: list[tuple[Candidate, np.ndarray, bool]] = []
        self._has_looked_closely = False

    def run(self, assets: Iterable[str]) -> None:
        """Look for these assets, those that the index suggests, and those a serial nominates."""
        self._named = list(filter(None, map(self._index.picture_with, assets)))
        for picture in self._named:
            self._check_framing(Framing(picture, 0))
        self._look(SHORTLIST)
        # Where one picture explains the suspect, its residual shows any serial better.
        if not (self.is_explained and len({placed.candidate for placed in self.found}) == 1):
            self._by_frame = self._shelf.nominations(self._suspect.readings)
            self._seek(self._by_frame)
            self._named += [framing.picture for framing in self._by_frame]
        self._look_closely(SHORTLIST)

    def follow(self, readings: Sequence[SerialReading], placement: np.ndarray) -> None:
        """Look for the pictures whose serials were read at the placement of a look-alike."""
        turn = nearest_turn(placement)
        framings = [Framing(framing.picture, turn) for framing in self._shelf.nominations(readings)]
        if distance(TURNS[turn], placement) < SAME_PLACE:
            self._by_frame += framings
        self._seek(framings)

    def _seek(self, nominated: Sequence[Framing]) -> None:
        for framing in dict.fromkeys(nominated):
            picture = framing.picture
            self._by_any_serial.add(picture)
            if not self._is_found(picture) and (candidate := self._shelf.candidate(picture)):
                if candidate.recovers_transparency():
                    self._tried = [tried for tried in self._tried if tried[0] is not candidate]
                self._check_framing(framing)
            close = [self._suspect.close_features] if self._has_looked_closely else []
            for features in () if self._is_found(picture) else (self._suspect.features, *close):
                for guess, _ in self._proposals(features, {picture: BOTH_SIDES}):
                    self._check_guess(picture, guess, favoured=False)

    def sweep(self, asset: str) -> None:
        """Try the suspect at every place and size in this asset, if it has not been found there."""
        picture = self._index.picture_with(asset)
        if not (picture and (candidate := self._shelf.candidate(picture))):
            return
        if not candidate.has_reference:
            return
        starts = sweep(candidate, self._suspect.grey)
        while not any(placed.candidate is candidate for placed in self._sure_finds()):
            if (start := next(starts, None)) is None:
                return
            self._check(candidate, start, rough=True, favoured=False)

    def finds(self) -> Iterator[Placed]:
        """Each find, with those that `follow` adds meanwhile.

        Among a crowd of them a longer shortlist is searched too, unless a serial has already led to
        a picture that is there.
        """
        yield from self.found
        count = len(self.found)
        is_crowded = len({placed.candidate for placed in self.found}) >= CROWD
        if is_crowded and not any(map(self._is_found, self._by_any_serial)):
            self._look(WIDE_SHORTLIST)
            self._look_closely(WIDE_SHORTLIST)
            yield from islice(self.found, count, None)

    @property
    def is_explained(self) -> bool:
        """Whether little is left of the suspect, or nothing but a plain surround."""
        covered = self._covered()
        around = binary_dilation(covered, np.ones((3, 3)), SURROUND_CELLS)
        is_plain = covered.any() and (self._suspect.is_busy & ~around).mean() < BUSY
        return bool(covered.mean() >= EXPLAINED or is_plain)

    def absent_nominees(self) -> Iterator[tuple[Candidate, np.ndarray]]:
        """Each picture whose serial the frame bears but which it does not show, with the turn."""
        for framing in dict.fromkeys(self._by_frame):
            candidate = self._shelf.candidate(framing.picture)
            # A transparent picture may be there unseen, lost against what lies behind it.
            if (
                candidate
                and candidate.scene.clearness is None
                and not self._is_found(framing.picture)
            ):
                yield candidate, TURNS[framing.turn]

    def _look(self, count: int) -> None:
        for rank, framing in enumerate(self._index.framings(self._suspect.sketch, count)):
            self._check_framing(framing, favoured=rank == 0 and not self.is_explained)
        self._match(self._suspect.features, count)

    def _look_closely(self, count: int) -> None:
        if not (self._suspect.is_quick or self.is_explained):
            self._has_looked_closely, close = True, self._suspect.close_features
            self._match(close, max(count, SPARSE_SHORTLIST) if len(close) < SPARSE else count)

    def _match(self, features: Features, count: int) -> None:
        """Check the guesses that these features give, until only weak ones are left."""
        named = dict.fromkeys(self._named, BOTH_SIDES)
        least_votes = CHANCE_VOTES if self._covered().all() else 0
        voted = self._index.shortlist(_both_sides(features), count, least_votes)
        # The named pictures come first, and are matched on both sides whatever the votes say.
        wanted = {**named, **voted, **named}
        best_support: dict[bytes, float] = {}
        weak_guesses = 0
        for guess, picture in self._proposals(features, wanted):
            if guess.support < RIVAL_SUPPORT * best_support.setdefault(picture, guess.support):
                own = [
                    p for p in self._sure_finds() if p.candidate is self._shelf.candidate(picture)
                ]
                if _lies_within(guess, own):
                    continue
            if guess.support < STRONG_SUPPORT:
                is_done = self._suspect.is_quick or self._covered().all()
                if is_done or weak_guesses == WEAK_GUESSES:
                    break
                if _lies_within(guess, self._sure_finds()):
                    continue
                weak_guesses += 1
            is_best = guess.support == best_support[picture] >= FAVOURED_SUPPORT
            is_new = not _lies_within(guess, [placed for placed in self.found if placed.is_sure])
            self._check_guess(
                picture, guess, is_best and is_new and len(best_support) <= FAVOURITES
            )

    def _proposals(
        self, features: Features, wanted: Mapping[bytes, Sequence[int]]
    ) -> list[tuple[Guess, bytes]]:
        """Guesses at where each picture lies, on the sides wanted, the best supported first."""
        corner = extent(self._suspect.view.shape)
        corners, proposals = (corner, corner.conjugate()), []
        sides, is_close = _both_sides(features), features is not self._suspect.features
        self._shelf.load(wanted)
        for picture, numbers in wanted.items():
            if candidate := self._shelf.candidate(picture):
                known = candidate.all_features if is_close else candidate.descriptors.features
                registered = known, extent(candidate.descriptors.shape)
                for side in numbers:
                    found = guesses(*registered, sides[side], corners[side])
                    proposals += [(guess, picture) for guess in found]
        return sorted(proposals, key=lambda proposal: -proposal[0].support)

    def _check_guess(self, picture: bytes, guess: Guess, favoured: bool) -> None:
        if (candidate := self._shelf.candidate(picture)) and (
            start := guess.placement()
        ) is not None:
            self._check(candidate, start, guess.support < SURE_SUPPORT, favoured)

    def _check_framing(self, framing: Framing, favoured: bool = False) -> None:
        if candidate := self._shelf.candidate(framing.picture):
            self._check(candidate, TURNS[framing.turn], rough=True, favoured=favoured)
            self._add_exact_frame(candidate, TURNS[framing.turn])

    def _check(self, candidate: Candidate, start: np.ndarray, rough: bool, favoured: bool) -> None:
        """Add to `found` if the picture lies near this placement and was not known to."""
        near = SAME_PLACE if candidate.has_reference else SAME_BLIND_PLACE
        is_tried = any(
            other is candidate and as_favoured >= favoured and distance(start, earlier) < near
            for other, earlier, as_favoured in self._tried
        )
        if is_tried or self._is_known(candidate, start, near):
            return
        self._tried.append((candidate, start, favoured))
        placed = place(candidate, self._suspect.grey_for(start), start, rough, favoured)
        if placed and not self._is_known(candidate, placed.placement, near):
            self.found.append(placed)
            turn = TURNS[nearest_turn(placed.placement)]
            if distance(turn, placed.placement) < SAME_PLACE:
                self._add_exact_frame(candidate, turn)

    def _add_exact_frame(self, candidate: Candidate, turn: np.ndarray) -> None:
        """A plain picture has too little detail to be aligned by, so its frame is tested as is."""
        fills = candidate.fills(self._suspect.sketch, turn)
        if fills and not self._is_known(candidate, turn, SAME_EXACT_PLACE):
            self.found.append(Placed(candidate, candidate.scene, turn, LEAST_LIKENESS))

    def _is_known(self, candidate: Candidate, placement: np.ndarray, near: float) -> bool:
        return any(
            distance(placed.placement, placement)
            < (near if placed.flow is None else SAME_BENT_PLACE)
            for placed in self.found
            if placed.candidate is candidate
        )

    def _is_found(self, picture: bytes) -> bool:
        return any(placed.candidate is self._shelf.candidate(picture) for placed in self.found)

    def _sure_finds(self) -> list[Placed]:
        """The finds that explain everything within their outline."""
        return [placed for placed in self.found if placed.part is None and placed.is_sure]

    def _covered(self) -> np.ndarray:
        """The cells of the suspect's sketch that are explained."""
        covered = np.zeros(self._suspect.sketch.shape, bool)
        for placed in self._sure_finds():
            covered |= footprint(placed.placement, len(covered))
        return covered


def _both_sides(features: Features) -> tuple[Features, Features]:
    return features, features.mirrored()


def _lies_within(guess: Guess, finds: list[Placed]) -> bool:
    """Whether at least half of the guess's features lie inside one of these finds."""
    within = (inside(carry(np.linalg.inv(placed.placement), guess.anchors)) for placed in finds)
    return any(flags.mean() >= 0.5 for flags in within)
