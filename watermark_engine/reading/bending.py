"""Dense alignment: the optical flow that is left when a homography has done what it can.

The flow is a thin-plate spline on a mesh. Each node is held by the detail around it, as firmly as
that detail agrees, so plain places and straight edges take their flow from their neighbours.
"""

from functools import cache

import cv2
import numpy as np
from scipy import linalg, sparse

from watermark_engine.reading import align
from watermark_engine.signal import grid
from watermark_engine.signal.geometry import centres, is_plausible, overlap

NODES = 43
# The sizes of the Gauss-Newton steps that follow the first, coarse estimate.
STEP_SIZES = (256, 256, 256, 512)
# Detail is divided by its local contrast, in levels, or by this where that is less.
FAINT = 1.5
# The least error that is expected of evened detail, as a variance.
LEAST_ERROR = 0.03
# Band-passed noise has one independent value in about so many pixels.
PIXELS_PER_VALUE = 12
# The curvature that a flow is expected to have, in canvas pixels per node squared. Less cannot
# follow a ripple, and more follows noise.
CURVATURE = 2.5
# A block is off its place if it would move by this many pixels and so lose this share of its
# error. One that correlates by less than this counts as half so.
BLOCKS, BENT_PIXELS, BENT_SHARE, BENT_CORRELATION = 16, 0.1, 0.2, 0.55
# A suspect seems bent if this share of its detail is off its place.
BENT_AREA = 0.12
# A lens or a curved page gives a flow that is close to a polynomial of this degree.
DEGREE = 5


def _pool(plane: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(plane, (size, size), interpolation=cv2.INTER_AREA)


def _nearby(plane: np.ndarray) -> np.ndarray:
    """The mean over a neighbourhood of about one node."""
    return cv2.resize(align.blur(_pool(plane, grid.CELLS), 1), plane.shape)


def _evened(expected: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    floor = min(FAINT, float(expected.std())) ** 2 + 1e-3
    found = found * (expected.std() / (found.std() + 1e-3))
    return expected / np.sqrt(_nearby(expected**2) + floor), found / np.sqrt(
        _nearby(found**2) + floor
    )


def _normal_equations(
    expected: np.ndarray, found: np.ndarray, weight: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade's structure tensor, (size, size, 2, 2), and its right-hand side, in pixels."""
    dy, dx = np.gradient(expected)
    error, across, down = expected - found, dx * weight, dy * weight
    products = across * dx, across * dy, down * dy, across * error, down * error
    xx, xy, yy, x, y = (_pool(product, size) for product in products)
    return np.stack([xx, xy, xy, yy], -1).reshape(size, size, 2, 2), np.stack([x, y], -1)


def seems_bent(reference: np.ndarray, suspect: np.ndarray, placement: np.ndarray) -> bool:
    """A quick look at whether much of the picture lies beside its place, or does not fit at all."""
    expected, found, seen = align.details(reference, suspect, placement, align.FINE)
    expected, found = _evened(expected, found)
    tensor, pull = _normal_equations(expected, found, seen, BLOCKS)
    products = expected**2, found**2, expected * found
    power, other, shared = (_pool(product, BLOCKS) for product in products)
    step = np.linalg.solve(tensor + 1e-3 * np.eye(2), pull[..., None])[..., 0]
    explained = (step * pull).sum(-1) / (power + other - 2 * shared + 1e-3)
    is_off = (np.linalg.norm(step, axis=-1) > BENT_PIXELS) & (explained > BENT_SHARE)
    is_unlike = shared < BENT_CORRELATION * np.sqrt(power * other)
    return bool(np.vdot(is_off + is_unlike / 2, power) > BENT_AREA * power.sum())


def _curvature() -> sparse.csr_array:
    """The second differences of a flattened flow."""
    same = sparse.eye_array(NODES)
    first, second = (sparse.csr_array(np.diff(np.eye(NODES), n, axis=0)) for n in (1, 2))
    kinds = sparse.kron(same, second), sparse.kron(second, same), 2**0.5 * sparse.kron(first, first)
    return sparse.kron(sparse.vstack(kinds), sparse.eye_array(2), "csr")


@cache
def _bending_energy() -> np.ndarray:
    """The thin plate's matrix, as its diagonal and those below."""
    curvature = _curvature()
    matrix = curvature.T @ curvature / CURVATURE**2
    return np.stack([np.pad(matrix.diagonal(-n), (0, n)) for n in range(4 * NODES + 1)])


def _spline(tensor: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The flow, in canvas pixels, that best meets each node's equations for how little it bends."""
    bands = _bending_energy().copy()
    # The slight pull towards no flow settles what nothing else does.
    bands[0] += tensor[..., [0, 1], [0, 1]].ravel() + 1e-4
    bands[1, ::2] += tensor[..., 0, 1].ravel()
    return linalg.solveh_banded(bands, pull.ravel(), True, lower=True, check_finite=False)


def estimate(reference: np.ndarray, suspect: np.ndarray, placement: np.ndarray) -> np.ndarray:
    """OpenCV's dense inverse search, which reaches far but is rough."""
    expected, found, _ = align.details(reference, suspect, placement, align.FINE)
    first, second = (
        (128 + 40 * plane.clip(-3, 3)).astype(np.uint8) for plane in _evened(expected, found)
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setVariationalRefinementIterations(2)
    return _pool(search.calc(first, second, np.empty(0)), NODES) / align.FINE


def refine(
    reference: np.ndarray, suspect: np.ndarray, placement: np.ndarray, flow: np.ndarray
) -> np.ndarray:
    """The flow that lays the grey suspect on the grey reference, from an estimate of it."""
    for size in STEP_SIZES:
        expected, found, seen = align.details(reference, suspect, placement, size, flow)
        expected, found = _evened(expected, found)
        error, shared = _nearby((expected - found) ** 2), _nearby(expected * found).clip(0)
        # A place that does not agree is either something else or out of reach, and has no say.
        weight = cv2.erode(seen, np.ones((5, 5))) * (shared / (shared + error + 1e-3)) ** 2
        weight *= (size / NODES) ** 2 / PIXELS_PER_VALUE / (error + LEAST_ERROR)
        tensor, pull = _normal_equations(expected, found, weight, NODES)
        scale = size / grid.CANVAS
        tensor, pull = tensor.astype(float) * scale**2, pull * scale
        solved = _spline(tensor, pull + (tensor @ flow[..., None])[..., 0] * grid.CANVAS)
        flow = solved.reshape(flow.shape).astype(np.float32) / grid.CANVAS
    return flow


def straightened(placement: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The homography that does most nearly what these two do together."""
    nodes = centres(NODES, NODES)
    shown = overlap(placement, NODES, flow) > 0
    if shown.sum() < NODES:
        return placement
    change, _ = cv2.findHomography(nodes[shown], (nodes + flow)[shown], cv2.LMEDS)
    return (
        placement @ change if change is not None and is_plausible(placement @ change) else placement
    )


def irregularity(flow: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How far each cell's flow is, in canvas pixels, from what a lens or a curved page would give.

    `weight` says, by cell, where there is detail enough for the flow to be known.
    """
    x, y = (2 * centres(grid.CELLS, grid.CELLS).astype(float) - 1).reshape(-1, 2).T
    terms = np.stack([x**i * y**j for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)], 1)
    pixels = grid.resize(flow, grid.CELLS, grid.CELLS).reshape(-1, 2) * grid.CANVAS
    trust = weight.reshape(-1, 1)
    for _ in range(3):
        mix = np.linalg.lstsq(terms * trust, pixels * trust)[0]
        beyond = np.linalg.norm(pixels - terms @ mix, axis=1, keepdims=True)
        trust = weight.reshape(-1, 1) / (1 + beyond)
    return beyond.reshape(weight.shape)
