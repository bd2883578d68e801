"""The sums of a layer that joins 2 x 2 inputs, for a whole grid, by Winograd's minimal filtering.

Two neighbouring outputs share an input, so three products serve for four:

    a·u + b·v = (a - b)·u + b·(u + v)        b·u + c·v = b·(u + v) + (c - b)·v

Along both axes that is 9 for 16. The differences need 16 bits, so this pays only where the dot
instruction takes 16-bit numbers anyway. The sums stay exact.
"""

from collections.abc import Iterator

import numpy as np

from hbow_tasks.backend import Array
from hbow_tasks.coding import dot_tile
from hbow_tasks.coding.neighbourhood import aggregate, extend
from hbow_tasks.compiled import kernel
from hbow_tasks.config import Layer

BAND = 1200  # positions at a time, which bounds memory


def pays(layer: Layer, weights: Array) -> bool:
    wide = isinstance(weights, np.ndarray) and dot_tile.supported() and not dot_tile.VNNI
    return wide and (layer.span, layer.stride) == (2, 1)


class OverlapProduct:
    def __init__(self, weights: np.ndarray, layer: Layer) -> None:
        self.layer, self.outputs = layer, len(weights)
        upper, lower = (
            weights.astype(np.int16).reshape(len(weights), 2, 2, -1).transpose(1, 2, 0, 3)
        )
        self.panels = [
            dot_tile.pack(part)
            for left, right in (upper, upper + lower, lower)
            for part in (left, left + right, right)
        ]

    def __call__(self, grid: np.ndarray) -> Iterator[np.ndarray]:
        """A uint8 grid -> the (positions, outputs) int32 sums of each band of rows."""
        gap = self.layer.gap
        unjoined = self.layer.model_copy(update={"span": 1})
        pooled = aggregate(extend(grid, self.layer.pool + gap), unjoined)
        height = 2 * gap * max(BAND // (2 * gap * pooled.shape[1]), 1)
        for top in range(0, len(pooled) - gap, height):
            yield self._band(pooled[top : top + height + gap].astype(np.int16))

    def _band(self, band: np.ndarray) -> np.ndarray:
        gap, (rows, columns) = self.layer.gap, (n - self.layer.gap for n in band.shape[:2])
        tops, lefts = (np.flatnonzero(np.arange(n) // gap % 2 == 0) for n in (rows, columns))
        parts = (p for half in _split(band, tops, gap, 0) for p in _split(half, lefts, gap, 1))
        products = tuple(
            dot_tile.multiply(part.reshape(-1, band.shape[2]), panels)
            for part, panels in zip(parts, self.panels, strict=True)
        )
        sums = np.empty((rows, columns, self.outputs), np.int32)
        _join(products, tops, lefts, gap, sums)
        return sums.reshape(-1, self.outputs)


def _split(grid: np.ndarray, firsts: np.ndarray, gap: int, axis: int) -> tuple[np.ndarray, ...]:
    """Where `c` lies past the edge, so does the only output that reads it."""
    a, b, c = (grid.take(firsts + i * gap, axis, mode="clip") for i in range(3))
    return a - b, b, c - b


@kernel
def _join(
    products: tuple[np.ndarray, ...],
    tops: np.ndarray,
    lefts: np.ndarray,
    gap: int,
    sums: np.ndarray,
) -> None:
    for tile in range(len(tops) * len(lefts)):
        for corner in range(4):
            down, across = divmod(corner, 2)
            row = tops[tile // len(lefts)] + down * gap
            column = lefts[tile % len(lefts)] + across * gap
            if row < sums.shape[0] and column < sums.shape[1]:
                first, out = 3 * down + across, sums[row, column]
                a, b = products[first][tile], products[first + 1][tile]
                c, d = products[first + 3][tile], products[first + 4][tile]
                for word in range(len(out)):
                    out[word] = a[word] + b[word] + c[word] + d[word]
