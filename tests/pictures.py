"""Generated pictures for tests: uint8 RGB arrays, the same for the same seed."""

import cv2
import numpy as np


def _clouds(rng, height, width, falloff, channels=1):
    """Noise whose amplitude falls with frequency as a natural scene's does."""
    total = np.zeros((height, width, channels), np.float32)
    for cells in (3, 6, 12, 24, 48, 96, 192):
        noise = rng.standard_normal((cells, cells, channels), np.float32)
        layer = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
        total += layer.reshape(total.shape) / cells**falloff
    return total / total.std()


def photo(seed, width=512, height=512):
    """Like a photograph: soft light, overlapping objects of every size, and patches of texture."""
    rng = np.random.default_rng(seed)
    scene = np.clip(128 + 35 * _clouds(rng, height, width, 1.5, 3), 0, 255).astype(np.uint8)
    side = (width * height) ** 0.5
    for size in sorted(side * 0.008 / rng.uniform(0.04, 1, 260), reverse=True):
        centre = rng.uniform(0, (width, height))
        corners = centre + rng.normal(0, size, (int(rng.integers(3, 7)), 2))
        colour = np.clip(rng.uniform(30, 225) + rng.normal(0, 22, 3), 0, 255).tolist()
        cv2.fillConvexPoly(scene, cv2.convexHull(corners.astype(np.int32)), colour, cv2.LINE_AA)
    roughness = np.clip(_clouds(rng, height, width, 2) + 0.6, 0.1, 2)
    lit = cv2.GaussianBlur(scene, (0, 0), 0.7) + 12 * _clouds(rng, height, width, 1.2)
    textured = lit + 8 * roughness * _clouds(rng, height, width, 0)
    return np.clip(textured, 0, 255).astype(np.uint8)


def chart(seed, width=512, height=512):
    """Bars, a line and labels on white."""
    rng = np.random.default_rng(seed)
    page = np.full((height, width, 3), 255, np.uint8)
    left, right, top, bottom = width // 8, width - 20, height // 6, height - 50

    def write(text, x, y, scale):
        cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, (40,) * 3, 1, cv2.LINE_AA)

    write("".join(rng.choice(list("aeinorstlc  "), 24)), left, top // 2, 0.8)
    for y in np.linspace(top, bottom, 6).astype(int).tolist():
        cv2.line(page, (left, y), (right, y), (215,) * 3)
        write(str(rng.integers(10, 999)), 15, y + 4, 0.45)
    step = (right - left) // 8
    places = range(left + 8, right - step // 2, step)
    for x in places:
        corner = (x, int(rng.integers(top, bottom - 20)))
        cv2.rectangle(
            page, corner, (x + step * 2 // 3, bottom), rng.uniform(40, 220, 3).tolist(), -1
        )
        write(str(rng.integers(1990, 2030)), x, bottom + 22, 0.4)
    line = np.array([(x + step // 3, rng.integers(top, bottom)) for x in places], np.int32)
    cv2.polylines(page, [line], False, (30, 30, 30), 2, cv2.LINE_AA)
    return page


def flat(level=128, width=512, height=512):
    return np.full((height, width, 3), level, np.uint8)
