"""The steps that a device may speed up, as plain array code. Tests hold each kernel to these."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any  # a numpy or a cupy array
Factors = list[tuple[Array, Array]]  # terms of a sum of outer products: (rows, a) and (rows, b)

FLOAT_DEPTH = 512  # float32 holds a sum of this many products of bytes exactly


class Device:
    torch_name = "cpu"
    accelerator = False  # it takes one job at a time, on a worker of its own

    @property
    def xp(self) -> Any:
        return np

    def to_host(self, array: Array) -> np.ndarray:
        return array

    def rows_at_once(self, row_bytes: int) -> int:
        """Rows in a working block; on a CPU, what its cache holds."""
        return max(1536 * 1024 // row_bytes, 48)

    def pictures_at_once(self, picture_bytes: int) -> int:
        return 1

    def byte_product(self, weights: Array) -> Callable[[Array], Array]:
        """For (outputs, n) int8 weights, a function from (rows, n) uint8 to (rows, outputs) sums.

        The sums are exact, so a picture's codes do not depend on threads, blocks or the device.
        """
        floats, depth = weights.astype(np.float32), weights.shape[1]
        parts = [slice(start, start + FLOAT_DEPTH) for start in range(0, depth, FLOAT_DEPTH)]
        return lambda rows: sum(
            (rows[:, part].astype(np.float32) @ floats[:, part].T).astype(np.int32)
            for part in parts
        )

    def sigmoid(self, logits: Array) -> Array:
        """The floor keeps later products clear of slow subnormal numbers."""
        return 1 / (1 + self.xp.exp(self.xp.minimum(-logits, 30)))

    def unit_rows(self, rows: Array) -> Array:
        return rows / (self.xp.linalg.norm(rows, axis=1, keepdims=True) + 1e-20)

    def activate(self, sums: Array, scale: Array, bias: Array, competition: bool) -> Array:
        """(rows, units) float32 sigmoids of scale × sums + bias; competition gives unit rows."""
        codes = self.sigmoid(sums.astype(np.float32) * scale + bias)
        return self.unit_rows(codes) if competition else codes

    def max_into(self, pooled: Array, cells: Array, values: Array) -> None:
        """Raise pooled[cells[i]] to values[i], for each row i."""
        self.xp.maximum.at(pooled, cells, values.astype(pooled.dtype, copy=False))

    def max_of_codes_into(
        self, pooled: Array, cells: Array, sums: Array, scale: Array, bias: Array
    ) -> None:
        self.max_into(pooled, cells, self.activate(sums, scale, bias, competition=True))

    def weighted_max(self, values: Array, weights: np.ndarray) -> Array:
        """(a, n, b) non-negative values and (m, n) weights -> (a, m, b)."""
        rows = self.xp.asarray(weights)
        return self.xp.stack([(values * row[:, None]).max(axis=1) for row in rows], axis=1)

    def box_sums(self, terms: Factors, columns: int, boxes: np.ndarray) -> Array:
        """(boxes, a × b): the sum of the outer products in each box of a grid of positions."""
        y, x = np.divmod(np.arange(len(terms[0][0])), columns)
        top, left, bottom, right = boxes.T[:, :, None]
        inside = self.xp.asarray((top <= y) & (y < bottom) & (left <= x) & (x < right))
        sums = self.xp.stack([(inside[:, None] * first.T) @ second for first, second in terms])
        return sums.sum(axis=0).reshape(len(boxes), -1)

    def add_by_rank(self, total: Array, values: Array, targets: np.ndarray, axis: int) -> None:
        """Add the ascending `targets` to `total` where `values` are highest along an axis."""
        ranks = values.argsort(axis, kind="stable").argsort(axis)
        total += np.pad(targets, (values.shape[axis] - len(targets), 0))[ranks]

    def mix(self, start: Array, end: Array, share: float) -> Array:
        """start + share × (end - start)."""
        mixed = end - start
        mixed *= share
        mixed += start
        return mixed

    def ascend(
        self, part: Array, velocity: Array, gradient: Array, rate: float, momentum: float
    ) -> None:
        """One step with momentum, in place. Overwrites `gradient`."""
        gradient *= rate
        velocity *= momentum
        velocity += gradient
        part += velocity
