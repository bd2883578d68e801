"""A linear one-against-rest SVM with the squared hinge, by dual coordinate descent.

All classes advance together, a block of images at a time, so the heavy work is matrix products.
One solver reads a Gram matrix; the other keeps primal weights and streams the signatures.

Signatures are centred. With a nearly free bias that leaves the optimum where it was, and it
removes the direction that all signatures share, which would slow the descent a hundredfold.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hbow_tasks.classify.gram import cosines
from hbow_tasks.compiled import kernel
from hbow_tasks.pooling import normalised

Reader = Callable[[np.ndarray], np.ndarray]  # rows -> their compact signatures

BIAS_SQUARED = 0.05  # the square of the constant feature that carries the bias
TOLERANCE = 0.01  # of the largest violation of a margin's optimality condition
STREAM_TOLERANCE = 0.1  # each of its passes reads every signature
MAX_PASSES = 300
BLOCK = 128
STREAM_BLOCK = 512


class Linear(NamedTuple):
    weights: np.ndarray  # (length, classes), or (training images, classes) over cosines
    bias: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weights + self.bias


def fit_gram(gram: np.ndarray, labels: np.ndarray, classes: int, cost: float) -> Linear:
    """Weights over the cosines with each training image. Overwrites `gram`."""
    to_mean = gram.mean(axis=1)
    _centre(gram, to_mean, to_mean.mean())
    signs, duals = _signs(labels, classes), np.zeros((len(labels), classes), np.float32)
    rng = np.random.default_rng(0)
    for _ in range(MAX_PASSES):
        worst = 0.0
        for block in _shuffled_blocks(len(labels), BLOCK, rng):
            scores, own = gram[block] @ duals, gram[block, block].copy()
            order = rng.permutation(len(own))
            worst = max(worst, _descend(own, scores, signs[block], duals[block], cost, order))
        if worst < TOLERANCE:
            break
    weights = duals - duals.mean(axis=0)
    return Linear(weights, BIAS_SQUARED * duals.sum(axis=0) - to_mean @ weights)


def primal(over_cosines: Linear, read: Reader, rows: np.ndarray) -> Linear:
    """The same classifier as weights over a signature."""
    weights = sum(
        normalised(read(rows[block])).T @ over_cosines.weights[block]
        for block in blocks(len(rows), STREAM_BLOCK)
    )
    return Linear(np.asarray(weights), over_cosines.bias)


def fit_stream(
    read: Reader, rows: np.ndarray, labels: np.ndarray, classes: int, cost: float
) -> Linear:
    """Weights over a signature, holding one block of signatures at a time."""
    parts = blocks(len(rows), STREAM_BLOCK)
    mean = sum(normalised(read(rows[block])).sum(axis=0) for block in parts) / np.float32(len(rows))
    signs, duals = _signs(labels, classes), np.zeros((len(labels), classes), np.float32)
    weights, constant = (
        np.zeros((np.size(mean), classes), np.float32),
        np.zeros(classes, np.float32),
    )
    rng = np.random.default_rng(0)
    for _ in range(MAX_PASSES):
        worst = 0.0
        for block in _shuffled_blocks(len(rows), STREAM_BLOCK, rng):
            compact = read(rows[block])
            own, centred = cosines(compact, compact), normalised(compact)
            _centre(own, centred @ mean, np.dot(mean, mean))
            centred -= mean
            scores, before = centred @ weights + constant, duals[block].copy()
            violations = [
                _descend(own, scores, signs[block], duals[block], cost, rng.permutation(len(own)))
                for _ in range(3)
            ]
            worst = max(worst, violations[0])
            weights += centred.T @ (duals[block] - before)
            constant += BIAS_SQUARED * (duals[block] - before).sum(axis=0)
        if worst < STREAM_TOLERANCE:
            break
    return Linear(weights, constant - mean @ weights)


def stream_scores(linear: Linear, read: Reader, rows: np.ndarray) -> np.ndarray:
    scores = np.empty((len(rows), len(linear.bias)), np.float32)
    for block in blocks(len(rows), STREAM_BLOCK):
        scores[block] = linear.scores(normalised(read(rows[block])))
    return scores


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _shuffled_blocks(count: int, size: int, rng: np.random.Generator) -> Iterator[slice]:
    parts = blocks(count, size)
    return (parts[i] for i in rng.permutation(len(parts)))


def _signs(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.where(labels[:, None] == np.arange(classes), 1, -1).astype(np.float32)


def _centre(gram: np.ndarray, to_mean: np.ndarray, mean_squared: float) -> None:
    gram -= to_mean[:, None]
    gram -= to_mean - np.float32(mean_squared + BIAS_SQUARED)


@kernel
def _descend(
    gram: np.ndarray,
    scores: np.ndarray,
    signs: np.ndarray,
    duals: np.ndarray,
    cost: float,
    order: np.ndarray,
) -> float:
    """One sweep over a block's signed duals, keeping its scores up to date."""
    ridge, worst = np.float32(0.5 / cost), np.float32(0)
    change = np.empty(scores.shape[1], np.float32)
    for i in order:
        curvature, moved = gram[i, i] + ridge, np.float32(0)
        for c in range(len(change)):
            wanted = duals[i, c] + (signs[i, c] - scores[i, c] - ridge * duals[i, c]) / curvature
            change[c] = (wanted if wanted * signs[i, c] > 0 else np.float32(0)) - duals[i, c]
            duals[i, c] += change[c]
            moved = max(moved, abs(change[c]))
        worst = max(worst, moved * curvature)
        for j in range(len(scores)):
            weight, row = gram[i, j], scores[j]
            for c in range(len(change)):
                row[c] += weight * change[c]
    return float(worst)
