"""The eight turns and mirrors of a picture, as permutations of its descriptors and codes."""

from functools import cache

import numpy as np

VIEWS = 8  # view v mirrors the picture if v >= 4, and then turns it v times anticlockwise
MIRROR = 4


def viewed(grid: np.ndarray, view: int) -> np.ndarray:
    """The view of an array whose first two axes are rows and columns."""
    return np.rot90(grid[:, ::-1] if view >= MIRROR else grid, view)


def of_square(side: int, inner: np.ndarray) -> np.ndarray:
    """(8, side² × n) permutations of side × side vectors, each with the (8, n) ones `inner`."""
    numbers = np.arange(side**2 * inner.shape[1]).reshape(side, side, -1)
    return np.array([viewed(numbers, view)[:, :, own].ravel() for view, own in enumerate(inner)])


def unmoved(length: int) -> np.ndarray:
    return np.tile(np.arange(length), (VIEWS, 1))


def of_orientations() -> np.ndarray:
    """Of eight bins of a gradient's direction, counted from the right towards the bottom."""
    turned = np.arange(8) + 2 * np.arange(VIEWS)[:, None]
    return np.vstack([turned[:MIRROR], 4 - turned[MIRROR:]]) % 8


@cache
def of_codewords(count: int) -> np.ndarray:
    """(8, count): a view's code is the upright code at these. Word 8s + v is set s in view v."""
    moves = of_square(2, unmoved(1))
    number = {tuple(own): view for view, own in enumerate(moves)}
    within = np.array([[number[tuple(own[view.argsort()])] for own in moves] for view in moves])
    return (np.arange(0, count, VIEWS)[:, None] + within[:, None]).reshape(VIEWS, -1)


def over_views(products: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """An (inputs, inputs) covariance as it would be over all views of its samples."""
    return np.mean([products[np.ix_(own, own)] for own in moves], axis=0)
