"""The exact product of unsigned bytes with signed bytes, by the fastest route at hand.

Whole numbers make a picture's codes independent of threads, blocking and device.
"""

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding import dot_tile

FLOAT_DEPTH = 512  # float32 holds a sum of this many products of bytes exactly


class ByteProduct:
    """Multiplies by one matrix of (outputs, inputs) int8 weights.

    `narrow` is the promise that every sum, and every two products together, fit 16 bits.
    """

    def __init__(self, weights: Array, narrow: bool = False) -> None:
        self.outputs = len(weights)
        self.tiled = isinstance(weights, np.ndarray) and dot_tile.supported()
        self.narrow = narrow and not dot_tile.VNNI
        pack = dot_tile.pack_narrow if self.narrow else dot_tile.pack
        self.weights = pack(weights) if self.tiled else weights.astype("float32")

    def __call__(self, inputs: Array) -> Array:
        """(rows, inputs) uint8 -> (rows, outputs) int32, or another type that is exact."""
        if self.tiled:
            return dot_tile.multiply(inputs, self.weights, self.narrow)[:, : self.outputs]
        xp = namespace(inputs)
        parts = (
            inputs[:, start : start + FLOAT_DEPTH].astype(xp.float32)
            @ self.weights[:, start : start + FLOAT_DEPTH].T
            for start in range(0, inputs.shape[1], FLOAT_DEPTH)
        )
        if inputs.shape[1] <= FLOAT_DEPTH:
            return next(parts)
        return sum(part.astype(xp.int32) for part in parts)


def quantise(weights: Array, longest: Array = np.inf) -> tuple[Array, Array]:
    """(outputs, inputs) floats -> int8 rows of a bounded length, and the value of their steps."""
    xp = namespace(weights)
    room = longest - weights.shape[1] ** 0.5 / 2  # for what rounding can add
    step = xp.maximum(abs(weights).max(axis=1), 1e-20) / 127
    step = xp.maximum(step, xp.linalg.norm(weights, axis=1) / room).astype(xp.float32)
    return xp.ascontiguousarray(xp.rint(weights / step[:, None]).astype(xp.int8)), step
