"""The exact product of unsigned bytes with signed bytes, by the fastest route at hand.

Whole numbers make a picture's codes independent of threads, blocking and device.
"""

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding import dot_tile

FLOAT_DEPTH = 512  # float32 holds a sum of this many products of bytes exactly


class ByteProduct:
    """Multiplies by one matrix of (outputs, inputs) int8 weights."""

    def __init__(self, weights: Array) -> None:
        self.outputs = len(weights)
        self.tiled = isinstance(weights, np.ndarray) and dot_tile.supported()
        self.weights = dot_tile.pack(weights) if self.tiled else weights.astype("float32")

    def __call__(self, inputs: Array) -> Array:
        """(rows, inputs) uint8 -> (rows, outputs) int32, or float32 where that is exact."""
        if self.tiled:
            return dot_tile.multiply(inputs, self.weights)[:, : self.outputs]
        xp = namespace(inputs)
        parts = (
            inputs[:, start : start + FLOAT_DEPTH].astype(xp.float32)
            @ self.weights[:, start : start + FLOAT_DEPTH].T
            for start in range(0, inputs.shape[1], FLOAT_DEPTH)
        )
        if inputs.shape[1] <= FLOAT_DEPTH:
            return next(parts)
        return sum(part.astype(xp.int32) for part in parts)


def quantise(weights: Array) -> tuple[Array, Array]:
    """(outputs, inputs) floats -> int8, and the value of one step in each output."""
    xp = namespace(weights)
    step = (xp.maximum(abs(weights).max(axis=1), 1e-20) / 127).astype(xp.float32)
    return xp.ascontiguousarray(xp.rint(weights / step[:, None]).astype(xp.int8)), step
