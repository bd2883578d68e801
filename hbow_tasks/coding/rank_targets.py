"""Sparse and selective targets (Goh et al., Eq. 13): p = rank ** (1 / mu - 1).

Ranking is most of an epoch's work beside the products. So each value carries its own index in
its low bits, which lets a plain integer sort stand in for an argsort, and only the few values
whose target is not negligible are sorted at all.
"""

from functools import cache

import numpy as np

from hbow_tasks.backend import Array, namespace

NEGLIGIBLE = 1e-3


@cache
def power_law(length: int, mean: float) -> np.ndarray:
    """The targets of the highest ranks, ascending, without the negligible ones."""
    targets = np.linspace(1, 0, length)[::-1] ** (1 / mean - 1)
    return targets[targets >= NEGLIGIBLE].astype(np.float32)


def rank_targets(activations: Array, mean: float) -> Array:
    """Eq. 13 along each row of non-negative activations."""
    xp = namespace(activations)
    rows, length = activations.shape
    law = power_law(length, mean)
    index_bits = (1 << (length - 1).bit_length()) - 1
    keys = activations.astype(xp.float32, order="C").view(xp.int32)
    keys &= ~index_bits
    keys |= xp.arange(length, dtype=xp.int32)
    if xp is np:  # cupy would partition a row at a time
        keys.partition(length - len(law), axis=1)
        keys = keys[:, -len(law) :]
    winners = xp.sort(keys, axis=1)[:, -len(law) :] & index_bits
    targets = xp.zeros(rows * length, activations.dtype)
    targets[winners + length * xp.arange(rows)[:, None]] = xp.asarray(law)
    return targets.reshape(rows, length)


def sparse_targets(activations: Array, sparsity: float) -> Array:
    """(samples, codewords): few codewords answer each sample."""
    return rank_targets(activations, sparsity)


def selective_targets(activations: Array, selectivity: float) -> Array:
    """(samples, codewords): each codeword answers few samples."""
    return rank_targets(activations.T, selectivity).T


def joint_targets(activations: Array, sparsity: float, selectivity: float) -> Array:
    """Selective, then sparse. The first ranking leaves many ties; the activation breaks them."""
    ranked = activations * NEGLIGIBLE
    ranked += selective_targets(activations, selectivity)
    return sparse_targets(ranked, sparsity)
