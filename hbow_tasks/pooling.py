"""Max pooling in a spatial pyramid, and the compact signature that it gives."""

import math
from collections.abc import Sequence

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.compiled import kernel

LOWEST = -(2.0**31)  # what a cell holds before any position falls in it
SIGNATURE_STEPS = 127  # such a byte is the same signed or unsigned, as the Gram product needs


def finest_cells(rows: int, columns: int, grids: Sequence[int]) -> np.ndarray:
    """For each position, its cell in the grid that every level of the pyramid is made of."""
    side = math.lcm(*grids)
    y, x = ((2 * np.arange(n) + 1) * side // (2 * n) for n in (rows, columns))
    return (y[:, None] * side + x).ravel()


def max_into(pooled: Array, cells: Array, values: Array) -> None:
    """Raise pooled[cells[i]] to values[i], for each row i."""
    if isinstance(pooled, np.ndarray):
        _max_into(pooled, cells, values)
    else:
        namespace(pooled).maximum.at(pooled, cells, values.astype(pooled.dtype, copy=False))


@kernel
def _max_into(pooled: np.ndarray, cells: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(cells)):
        best, new = pooled[cells[row]], values[row]
        for word in range(len(best)):
            best[word] = max(best[word], np.float32(new[word]))


def pyramid(finest: Array, grids: Sequence[int]) -> Array:
    """(images, finest cells, codewords) -> (images, cells of all levels x codewords)."""
    side, (images, _, words) = math.lcm(*grids), finest.shape
    levels = [
        finest.reshape(images, grid, side // grid, grid, side // grid, words).max(axis=(2, 4))
        for grid in grids
    ]
    return namespace(finest).concatenate([level.reshape(images, -1) for level in levels], axis=1)


def compact(pooled: Array) -> Array:
    """Scale each row into bytes. Only its direction matters, as it is l2-normalised for use."""
    xp = namespace(pooled)
    largest = xp.maximum(pooled.max(axis=1, keepdims=True), 1e-30)
    return (pooled / largest * SIGNATURE_STEPS + 0.5).astype(xp.uint8)


def lengths(signatures: np.ndarray) -> np.ndarray:
    """Exact, and 1 for a signature of zeros."""
    squares = [np.square(row, dtype=np.uint16).sum(dtype=np.int64) for row in signatures]
    return np.sqrt(np.maximum(squares, 1))


def normalised(signatures: np.ndarray) -> np.ndarray:
    """Compact signatures -> float32 rows of unit length."""
    return signatures * (1 / lengths(signatures)[:, None]).astype(np.float32)
