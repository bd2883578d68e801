"""OpenCV's BRISK and FREAK, on a grid."""

import threading
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from hbow_tasks.config import Descriptor

BORDER = 72  # both drop a keypoint whose pattern would leave the picture
SIZE = 12  # at this size BRISK's pattern has its own scale, 18 pixels across
NO_LONG_PAIRS = 1e4  # BRISK takes its direction from the pairs farther apart than this
BRISK_RINGS = [0.85 * radius for radius in (0, 2.9, 4.9, 7.4, 10.8)], [1, 10, 14, 15, 20]
REDUCED_RADIUS = 4.0

# OpenCV's extractors build their tables on first use, so threads may not share one.
_own = threading.local()


def binary_descriptors(grey: np.ndarray, settings: Descriptor) -> np.ndarray:
    """(height, width) uint8 -> (rows, columns, bits / 8) uint8."""
    rows, columns = (-(-side // settings.step) for side in grey.shape)
    padded = np.pad(grey, BORDER + settings.step, mode="symmetric")
    extractors, name = vars(_own), f"{settings.kind} {settings.upright}"
    if name not in extractors:
        extractors[name] = _extractor(settings)
    _, codes = extractors[name].compute(padded, _grid(*grey.shape, settings.step))
    return np.ascontiguousarray(codes[:, : settings.bits // 8]).reshape(rows, columns, -1)


def _extractor(settings: Descriptor) -> Any:
    features: Any = cv2.xfeatures2d
    cv2.setNumThreads(1)
    if settings.kind == "freak":
        return features.FREAK_create(not settings.upright, False)
    if settings.kind == "brisk16":
        # A centre and a ring of 8: only the 8 spokes and the 8 sides are short pairs.
        long = NO_LONG_PAIRS if settings.upright else 1.5 * REDUCED_RADIUS
        return features.BRISK_create([0, REDUCED_RADIUS], [1, 8], 1.2 * REDUCED_RADIUS, long)
    return features.BRISK_create(*BRISK_RINGS, 5.85, NO_LONG_PAIRS if settings.upright else 8.2)


@lru_cache(maxsize=4)
def _grid(height: int, width: int, step: int) -> list[cv2.KeyPoint]:
    ys, xs = (np.arange((n - 1) % step // 2, n, step) + BORDER + step for n in (height, width))
    return [cv2.KeyPoint(x, y, SIZE) for y in ys.tolist() for x in xs.tolist()]
