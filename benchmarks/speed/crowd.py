"""Distractors as a registry holds them: index entries for all, and records for those looked at."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from benchmarks.distractors import Distractors
from watermark_engine.judging.memory import MemoryCatalogue, MemoryRecords
from watermark_engine.records import AssetRecord
from watermark_engine.retrieval.descriptors import encode_reference, make_record
from watermark_engine.retrieval.entry import Entry
from watermark_engine.signal.chips import CHIP_SHAPE
from watermark_engine.signal.grid import CELLS

CHUNK = 1000
PREFIX = "distractor "
_distractors = cache(Distractors)


def _record(sources: Path, number: int) -> AssetRecord:
    # It has no copies, so its mask is never used to read one.
    mask = torch.ones(CHIP_SHAPE[0], CELLS, CELLS)
    view = _distractors(sources).view(number)
    return make_record(view, mask, encode_reference(view))


def _chunk(sources: Path, folder: Path, first: int) -> Path:
    path = folder / f"{first}.safetensors"
    if not path.exists():
        numbers = range(first, first + CHUNK)
        made = {str(n): Entry.of(_record(sources, n).descriptors).pack() for n in numbers}
        save_file({n: np.frombuffer(entry, np.uint8) for n, entry in made.items()}, path)
    return path


def entries(sources: Path, folder: Path, count: int) -> Iterator[tuple[int, bytes]]:
    """Each distractor's number and packed entry. Making them takes long, so `folder` keeps them."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        paths = list(pool.map(partial(_chunk, sources, folder), range(0, count, CHUNK)))
    for path in paths:
        for number, entry in load_file(path).items():
            if int(number) < count:
                yield int(number), entry.tobytes()


class _CrowdRecords(MemoryRecords):
    """Makes a distractor's record when it is first asked for."""

    def __init__(self, sources: Path) -> None:
        super().__init__()
        self._sources = sources

    def records(self, assets: Collection[str]) -> Mapping[str, AssetRecord]:
        for asset in (asset for asset in assets if asset not in self.by_asset):
            self.by_asset[asset] = _record(self._sources, int(asset.removeprefix(PREFIX)))
        return super().records(assets)


class CrowdedCatalogue(MemoryCatalogue):
    def __init__(self, sources: Path, folder: Path, count: int) -> None:
        super().__init__()
        self.records = _CrowdRecords(sources)
        for number, packed in entries(sources, folder, count):
            if (entry := Entry.unpack(packed)) is None:
                raise ValueError(f"{folder} was filled for another index. Empty it.")
            self.index.add(f"{PREFIX}{number}", entry)
