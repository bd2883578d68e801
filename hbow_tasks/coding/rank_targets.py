"""Sparse and selective targets (Goh et al., Eq. 13): p = rank ** (1 / mu - 1).

Ranking is most of an epoch's work beside the products. So each value carries its own index in
its low bits, which lets a plain integer sort stand in for an argsort, and only the few values
whose target is not negligible are sorted at all.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from hbow_tasks.backend import Array, namespace, to_device
from hbow_tasks.coding.gpu_kernels import fused
from hbow_tasks.compiled import kernel

NEGLIGIBLE = 1e-3
MOST_INSERTED = 64  # with more targets than this in a column, sorting is faster
COLUMNS = 256  # their best few stay in the first cache


@cache
def power_law(length: int, mean: float) -> np.ndarray:
    """The targets of the highest ranks, ascending, without the negligible ones."""
    targets = np.linspace(1, 0, length)[::-1] ** (1 / mean - 1)
    return targets[targets >= NEGLIGIBLE].astype(np.float32)


class Ranking:
    """Across rows of `length` values, of which this core holds those from `first` on."""

    def __init__(self, length: int, mean: float, first: int = 0) -> None:
        self.law, self.first = power_law(length, mean), first
        self.index_bits = np.int32(_index_bits(length))

    def leaders(self, values: np.ndarray) -> np.ndarray:
        """The keys of the values in each row that may have a target, in any order."""
        bits = np.ascontiguousarray(values, np.float32).view(np.int32)
        return _highest(bits, self.index_bits, self.first, min(len(self.law), bits.shape[1]))

    def add_targets(self, total: np.ndarray, leaders: Sequence[np.ndarray], weight: float) -> None:
        """`leaders` are those of all parts of the rows."""
        keys = np.hstack(leaders)
        keys.sort(axis=1)
        _add_by_rank(total, keys, self.index_bits, self.first, self.law * np.float32(weight))


def sparse_targets(activations: Array, sparsity: float) -> Array:
    """(samples, codewords), non-negative: few codewords answer each sample."""
    if not isinstance(activations, np.ndarray):
        return _on_gpu(activations, 1, sparsity)
    ranking = Ranking(activations.shape[1], sparsity)
    targets = np.zeros(activations.shape, activations.dtype)
    ranking.add_targets(targets, [ranking.leaders(activations)], 1)
    return targets


def selective_targets(activations: Array, selectivity: float) -> Array:
    """(samples, codewords), non-negative: each codeword answers few samples."""
    return _add_selective(namespace(activations).zeros_like(activations), activations, selectivity)


def joint_targets(activations: Array, sparsity: float, selectivity: float) -> Array:
    """Selective, then sparse."""
    return sparse_targets(selective_order(activations, selectivity), sparsity)


def selective_order(activations: Array, selectivity: float) -> Array:
    """Selective targets, whose many ties the activation breaks."""
    return _add_selective(activations * NEGLIGIBLE, activations, selectivity)


def _add_selective(total: Array, activations: Array, selectivity: float) -> Array:
    law = power_law(len(activations), selectivity)
    if not isinstance(activations, np.ndarray):
        total += _on_gpu(activations, 0, selectivity)
    elif len(law) > MOST_INSERTED:
        total += sparse_targets(activations.T, selectivity).T
    else:
        bits = np.ascontiguousarray(activations, np.float32).view(np.int32)
        _add_by_insertion(bits, np.int32(_index_bits(len(bits))), law, total)
    return total


def _index_bits(length: int) -> int:
    return (1 << (length - 1).bit_length()) - 1


@kernel
def _highest(bits: np.ndarray, index_bits: np.int32, first: int, count: int) -> np.ndarray:
    """Bisects for each row's threshold: counting vectorises, and partitioning does not."""
    keys, kept = np.empty(bits.shape[1], np.int32), np.empty(count + 1, np.int32)
    highest = np.empty((len(bits), count), np.int32)
    for row in range(len(bits)):
        for x in range(len(keys)):
            keys[x] = bits[row, x] & ~index_bits | np.int32(first + x)
        low, high, reached = -(2**31), 2**31, len(keys)
        while reached > count:  # the keys differ, so it ends
            middle, above = np.int32((low + high) >> 1), np.int32(0)
            for x in range(len(keys)):
                above = np.int32(above + (keys[x] >= middle))
            if above >= count:
                low, reached = int(middle), int(above)
            else:
                high = int(middle)
        found = np.uint64(0)
        for key in keys:
            kept[found] = key
            found += np.uint64(key >= low)
        for x in range(count):
            highest[row, x] = kept[x]
    return highest


@kernel
def _add_by_rank(
    total: np.ndarray, keys: np.ndarray, index_bits: np.int32, first: int, law: np.ndarray
) -> None:
    for row in range(len(keys)):
        for rank, key in enumerate(keys[row, -len(law) :]):
            column = (key & index_bits) - first
            held = min(max(column, 0), total.shape[1] - 1)  # a branch would be a coin toss
            total[row, held] += law[rank] * np.float32(held == column)


@kernel
def _add_by_insertion(
    bits: np.ndarray, index_bits: np.int32, law: np.ndarray, total: np.ndarray
) -> None:
    """Each row sinks through every column's best few at once, which needs no transpose."""
    for start in range(0, bits.shape[1], COLUMNS):
        width = min(COLUMNS, bits.shape[1] - start)
        best, sinking = np.full((len(law), width), -1, np.int32), np.empty(width, np.int32)
        for row in range(len(bits)):
            source = bits[row, start:]
            for x in range(width):
                sinking[x] = source[x] & ~index_bits | np.int32(row)
            for rank in range(len(law)):
                for x in range(width):
                    held, new = best[rank, x], sinking[x]
                    best[rank, x], sinking[x] = max(held, new), min(held, new)
        for rank in range(len(law)):
            for x in range(width):
                total[best[rank, x] & index_bits, start + x] += law[len(law) - 1 - rank]


def _on_gpu(activations: Array, axis: int, mean: float) -> Array:
    xp, length = namespace(activations), activations.shape[axis]
    values, law = xp.ascontiguousarray(activations, xp.float32), _law_on_gpu(length, mean)
    stride = 1 if axis else values.shape[1]
    return fused("rank_targets")(values, length, stride, law, len(law), xp.empty_like(values))


@cache
def _law_on_gpu(length: int, mean: float) -> Array:
    return to_device(power_law(length, mean), "gpu")
