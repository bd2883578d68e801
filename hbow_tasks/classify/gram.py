"""Cosines between signatures, from exact integer products."""

import numpy as np

from hbow_tasks.coding.byte_product import ByteProduct
from hbow_tasks.pooling import lengths

COLUMNS = 8192  # a slice of this width keeps sums inside int32 and float copies small


def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(m, length) and (n, length) compact signatures -> (m, n) float64, exact."""
    total = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], COLUMNS):
        part = slice(start, start + COLUMNS)
        total += ByteProduct(right[:, part].view(np.int8))(left[:, part])
    return total


def cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (dots(left, right) / np.outer(lengths(left), lengths(right))).astype(np.float32)
