"""CD vectors of short binary codes: a table lookup, and a histogram for a whole region."""

import numpy as np

from hbow_tasks.coding import gradients
from hbow_tasks.coding.gradients import GradientRbm
from hbow_tasks.descriptors.grids import every_code

MOST_BITS = 16
MOST_NUMBERS = 2**25  # 134 MB


def fits(bits: int, code_length: int) -> bool:
    return 0 < bits <= MOST_BITS and 2**bits * code_length <= MOST_NUMBERS


def table(layer: GradientRbm, steps: int) -> np.ndarray:
    """(2 ** bits, code length): the CD vector of every code."""
    return gradients.vectors(gradients.cd_factors(layer, every_code(len(layer.weights)), steps))


def box_sums(codes: np.ndarray, vectors: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The sum of `vectors[codes]` in each (top, left, bottom, right) of a grid of codes.

    The integral histogram has only the boxes' own edges, and only the codes that occur.
    """
    occurs = np.bincount(codes.ravel(), minlength=len(vectors)) > 0
    ys, xs = (np.unique([0, n, *boxes[:, axis::2].flat]) for axis, n in enumerate(codes.shape))
    band, strip = (np.repeat(np.arange(1, len(edges)), np.diff(edges)) for edges in (ys, xs))
    integral = np.zeros((len(ys), len(xs), occurs.sum()), np.int32)
    bins = (band[:, None] * len(xs) + strip) * integral.shape[2] + (occurs.cumsum() - 1)[codes]
    np.add.at(integral.reshape(-1), bins.ravel(), np.int32(1))
    for along in (integral, integral.swapaxes(0, 1)):  # cumsum would walk across the memory
        for edge in range(1, len(along)):
            along[edge] += along[edge - 1]
    (top, bottom), (left, right) = ys.searchsorted(boxes.T[::2]), xs.searchsorted(boxes.T[1::2])
    counts = integral[bottom, right] - integral[top, right]
    counts -= integral[bottom, left] - integral[top, left]
    return counts.astype(np.float32) @ vectors[occurs]
