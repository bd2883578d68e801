"""A tied layer's pooled codes, averaged over views of the picture without coding those.

An average is the same at codewords that its views exchange, so only one of each such set is kept.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hbow.tasks.coders.coder import Coder
from hbow.tasks.config.settings import Pooling
from hbow.tasks.kernels import symmetry

AVERAGES = {"none": (0,), "mirror": (0, symmetry.MIRROR), "turns": tuple(range(symmetry.VIEWS))}


class Averages:
    def __init__(self, coder: Coder, settings: Pooling) -> None:
        starts = np.cumsum([0, *(side**2 for side in settings.grids)])
        levels = (symmetry.of_square(side, symmetry.unmoved(1)) for side in settings.grids)
        self.cells = np.hstack([own + start for own, start in zip(levels, starts, strict=False)])
        self.words, self.turns = symmetry.of_codewords(coder.layer.codewords), coder.turns()
        self.shape = starts[-1], coder.layer.codewords, -1

    def average(self, pooled: np.ndarray, name: str) -> np.ndarray:
        """One picture's pooled codes -> their sum over the views of that name."""
        codes, terms = pooled.reshape(self.shape), self._terms(name)
        parts = [codes[place] if turn is None else codes[place] @ turn for place, turn in terms]
        return np.sum(parts, axis=0).ravel()

    def attribute(self, pooled: np.ndarray, name: str, amounts: np.ndarray) -> np.ndarray:
        """Share an amount for each number of that average among the pooled codes that made it."""
        codes = pooled.reshape(self.shape).astype(float)
        sums, rates = self.average(codes, name), np.zeros(codes.shape)
        own = (amounts / np.where(sums, sums, np.inf)).reshape(len(codes), -1, codes.shape[2])
        for place, turn in self._terms(name):
            rates[place] += own if turn is None else own @ turn.T
        return (rates * codes).ravel()

    def _terms(self, name: str) -> Iterator[tuple[Any, np.ndarray | None]]:
        views = AVERAGES[name]
        kept = np.unique(self.words[list(views)].min(axis=0))
        for view in views:
            turn = self.turns[view] if view and self.turns is not None else None
            yield np.ix_(self.cells[view], self.words[view, kept]), turn
