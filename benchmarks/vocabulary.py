"""Build the index's vocabulary, by k-means on the features of crops of a folder's pictures."""

from pathlib import Path

import click
import faiss
import numpy as np
from safetensors.numpy import save_file

from benchmarks.distractors import Distractors
from watermark_engine.retrieval.descriptors import FEATURE_PIXELS
from watermark_engine.retrieval.entry import INDEXED_FEATURES
from watermark_engine.retrieval.features import detect, grey_of
from watermark_engine.retrieval.vocabulary import FILE

CROPS = 4000
GROUPS, WORDS = 256, 16384


def _centres(codes: np.ndarray, count: int) -> np.ndarray:
    bits = np.unpackbits(codes, axis=1).astype(np.float32)
    means = faiss.Kmeans(bits.shape[1], count, niter=12, min_points_per_centroid=1)
    means.train(bits)
    return np.packbits(np.asarray(means.centroids) > 0.5, axis=1)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    greys = map(grey_of, map(Distractors(folder).view, range(CROPS)))
    codes = np.concatenate([detect(grey, FEATURE_PIXELS, INDEXED_FEATURES).codes for grey in greys])
    groups = _centres(codes[:: len(codes) // (GROUPS * 256)], GROUPS)
    group_of = faiss.knn_hamming(codes, groups, 1)[1][:, 0]
    members = (codes[group_of == group] for group in np.unique(group_of))
    words = [_centres(own, max(1, round(WORDS * len(own) / len(codes)))) for own in members]
    save_file({"groups": groups, "words": np.unique(np.concatenate(words), axis=0)}, str(FILE))


if __name__ == "__main__":
    main()
