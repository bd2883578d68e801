"""Cosines between signatures, from exact integer products."""

import numpy as np

from hbow.tasks.kernels import CPU
from hbow.tasks.signatures import ChannelLayout, lengths

COLUMNS = 8160  # keeps sums inside int32; rows a power of two apart would clash in the cache
SMALLEST_HALF = 192


def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(m, length) and (n, length) compact signatures -> (m, n) float64, exact."""
    total, signed = np.zeros((len(left), len(right))), left.dtype == np.int8
    for start in range(0, left.shape[1], COLUMNS):
        part = slice(start, start + COLUMNS)
        unsigned = left[:, part].view(np.uint8) ^ 128 if signed else left[:, part]  # adds 128
        total += CPU.byte_product(right[:, part].view(np.int8))(unsigned)
    return total - 128 * right.sum(axis=1, dtype=np.int32).astype(float) if signed else total


def cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (dots(left, right) / np.outer(lengths(left), lengths(right))).astype(np.float32)


def cosines_among(rows: np.ndarray) -> np.ndarray:
    """`cosines(rows, rows)` for three quarters of the work."""
    half = len(rows) // 2
    if half < SMALLEST_HALF:
        return cosines(rows, rows)
    lower = cosines(rows[half:], rows)
    return np.vstack([np.hstack([cosines_among(rows[:half]), lower[:, :half].T]), lower])


def joint_cosines(joined: np.ndarray, layout: ChannelLayout) -> np.ndarray:
    """Among the rows of joined signatures."""
    parts = (
        share * cosines(joined[:, p], joined[:, p])
        for p, share in zip(*layout, strict=True)
        if share
    )
    return np.asarray(sum(parts))
