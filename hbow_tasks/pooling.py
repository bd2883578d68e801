"""Pooling over cells of a picture: a spatial pyramid, or Gaussian windows that overlap.

Positions are first pooled in one fine grid, and every cell is made from that grid's cells.
"""

import math
from functools import lru_cache

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.compiled import kernel, larger
from hbow_tasks.config import Pooling

LOWEST = -(2.0**31)  # what a cell holds before any position falls in it
FINE_CELLS_A_WINDOW = 3


def finest_side(settings: Pooling) -> int:
    grids = settings.grids
    return FINE_CELLS_A_WINDOW * max(grids) if settings.overlap else math.lcm(*grids)


@lru_cache(maxsize=256)
def finest_cells(rows: int, columns: int, side: int) -> np.ndarray:
    """For each position, its cell of the fine grid."""
    return (_cell_of(rows, side)[:, None] * side + _cell_of(columns, side)).ravel()


@lru_cache(maxsize=4096)
def finest_boxes(rows: int, columns: int, side: int) -> np.ndarray:
    """The same cells as (top, left, bottom, right) in positions; some may be empty."""
    y, x = (np.searchsorted(_cell_of(n, side), np.arange(side + 1)) for n in (rows, columns))
    corners = y[:-1, None], x[:-1], y[1:, None], x[1:]
    return np.stack(np.broadcast_arrays(*corners), axis=2).reshape(-1, 4)


def _cell_of(positions: int, side: int) -> np.ndarray:
    return (2 * np.arange(positions) + 1) * side // (2 * positions)


def profiles(settings: Pooling) -> list[np.ndarray]:
    """For each level, (its cells, fine cells) weights along one axis."""
    side = finest_side(settings)
    offsets = [
        (np.arange(side) + 0.5) * grid / side - np.arange(grid)[:, None] - 0.5
        for grid in settings.grids
    ]
    if not settings.overlap:
        return [(abs(offset) < 0.5).astype(np.float32) for offset in offsets]
    bells = (np.exp(-0.5 * (offset / settings.overlap) ** 2) for offset in offsets)
    return [np.where(bell < 1e-3, 0, bell).astype(np.float32) for bell in bells]


def windows(settings: Pooling) -> np.ndarray:
    """(cells of all levels, fine cells) weights."""
    return np.concatenate([np.kron(profile, profile) for profile in profiles(settings)])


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
            best[word] = larger(best[word], np.float32(new[word]))


@kernel
def winners(codes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """For each codeword, the first position inside the window with the largest weighted code."""
    best, won = np.full(codes.shape[1], -1, np.float32), np.zeros(codes.shape[1], np.int32)
    for position in np.flatnonzero(window):
        for word in range(len(best)):
            new = window[position] * codes[position, word]
            won[word] = position if new > best[word] else won[word]
            best[word] = larger(best[word], new)
    return won


def pyramid(finest: Array, levels: list[np.ndarray]) -> Array:
    """(images, fine cells, codewords) -> (images, cells x codewords): each cell's weighted max."""
    images, side = len(finest), levels[0].shape[1]
    pooled = []
    for profile in levels:
        down = weighted_max(finest.reshape(images, side, -1), profile)
        across = weighted_max(down.reshape(images * len(profile), side, -1), profile)
        pooled.append(across.reshape(images, -1))
    return namespace(finest).concatenate(pooled, axis=1)


def weighted_max_plainly(values: Array, weights: np.ndarray) -> Array:
    """(a, n, b) non-negative values and (m, n) weights -> (a, m, b)."""
    xp = namespace(values)
    return xp.stack([(values * row[:, None]).max(axis=1) for row in xp.asarray(weights)], axis=1)


def weighted_max(values: Array, weights: np.ndarray) -> Array:
    if not isinstance(values, np.ndarray):
        return weighted_max_plainly(values, weights)
    pooled = np.zeros((len(values), len(weights), values.shape[2]), np.float32)
    _weighted_max(values, weights, pooled)
    return pooled


@kernel
def _weighted_max(values: np.ndarray, weights: np.ndarray, pooled: np.ndarray) -> None:
    for outer in range(len(values)):
        for cell in range(len(weights)):
            for fine in range(weights.shape[1]):
                best, new, weight = pooled[outer, cell], values[outer, fine], weights[cell, fine]
                if weight:
                    for word in range(len(best)):
                        best[word] = larger(best[word], weight * new[word])
