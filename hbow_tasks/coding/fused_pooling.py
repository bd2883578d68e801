"""A small product, its rough codes and their pooling, a few positions at a time.

An image's sums would overflow a core's own cache, and a call for each block costs more than that.
"""

import numpy as np

from hbow_tasks.coding import dot_tile
from hbow_tasks.coding.activation import max_of_powers_into, powers
from hbow_tasks.coding.byte_product import ByteProduct
from hbow_tasks.coding.dot_tile import multiply_into
from hbow_tasks.compiled import kernel

ROWS = 8 * dot_tile.TILE_ROWS


def max_of_rough_codes_into(
    pooled: np.ndarray,
    cells: np.ndarray,
    inputs: np.ndarray,
    product: ByteProduct,
    scale: np.ndarray,
    bias: np.ndarray,
) -> None:
    """`max_of_codes_into` for the sums of a tiled `product` of `inputs`."""
    panels, narrow = product.weights, product.narrow
    room, sums = dot_tile.room_for(ROWS, panels, narrow)
    factors = dot_tile.factors(inputs, narrow)
    _in_blocks(pooled, cells, factors, panels, narrow, room, sums, *powers(scale, bias, True))


@kernel
def _in_blocks(
    pooled: np.ndarray,
    cells: np.ndarray,
    factors: np.ndarray,
    panels: np.ndarray,
    narrow: bool,
    room: np.ndarray,
    sums: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
) -> None:
    for start in range(0, len(factors), ROWS):
        block = factors[start : start + ROWS]
        multiply_into(block, panels, room, narrow)
        max_of_powers_into(pooled, cells[start:], sums[: len(block)], scale, bias, True)
