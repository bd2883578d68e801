"""A vote among the training regions nearest to each region of a picture (Sobczak et al.)."""

from typing import NamedTuple

import numpy as np

from hbow_tasks.compiled import kernel
from hbow_tasks.config import Knn

BOX = 4  # a row ends in its region's box
BASIS_ROWS = 20_000
BLOCK = 512  # regions a side of the distances that are held at once
FARTHEST = -1e30


class Exemplars(NamedTuple):
    mean: np.ndarray  # of the CD vectors
    basis: np.ndarray  # (code length, directions), or (0, 0) to keep them as they are
    points: np.ndarray  # (regions, directions + 4) float16
    labels: np.ndarray


def fit(rows: np.ndarray, labels: np.ndarray, settings: Knn) -> Exemplars:
    some = rows[:: -(-len(rows) // BASIS_ROWS), :-BOX].astype(np.float32)
    mean, basis = some.mean(axis=0), np.zeros((0, 0), np.float32)
    if count := settings.whiten:
        some -= mean
        energies, directions = np.linalg.eigh((some.T @ some).astype(float))
        spreads = np.sqrt(energies[-count:] + 1e-7 * energies[-1] + 1e-20)
        basis = (directions[:, -count:] / spreads).astype(np.float32)
    parts = np.array_split(rows, -(-len(rows) // BASIS_ROWS))
    points = np.concatenate([embed(part, mean, basis, settings) for part in parts])
    return Exemplars(mean, basis, points.astype(np.float16), labels.astype(np.int32))


def embed(rows: np.ndarray, mean: np.ndarray, basis: np.ndarray, settings: Knn) -> np.ndarray:
    """Points whose plain distance is the one that the vote uses."""
    vectors, boxes = rows[:, :-BOX] - mean, rows[:, -BOX:].astype(np.float32)
    if basis.size:
        vectors = vectors @ basis
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20
    return np.hstack([vectors, settings.place * boxes])


class Voter:
    def __init__(self, exemplars: Exemplars, settings: Knn, classes: int) -> None:
        self.exemplars, self.settings = exemplars, settings
        points = exemplars.points.astype(np.float32)
        # The nearest p to q has the largest q.p - |p|² / 2.
        self.points = np.hstack([points, -0.5 * np.square(points).sum(axis=1, keepdims=True)])
        # A class with more regions gets more votes by chance.
        sizes = np.maximum(np.bincount(exemplars.labels, minlength=classes), 1)
        self.worth = sizes.mean() / sizes

    def scores(self, pictures: list[np.ndarray]) -> np.ndarray:
        """(pictures, classes): each class's share of the votes of a picture's regions."""
        mean, basis, _, labels = self.exemplars
        counts = [len(rows) for rows in pictures]
        queries = embed(np.concatenate(pictures), mean, basis, self.settings)
        blocks = -(-len(queries) // BLOCK)
        nearest = np.concatenate([self._nearest(q) for q in np.array_split(queries, blocks)])
        votes = np.zeros((len(pictures), len(self.worth)))
        ranks = np.arange(nearest.shape[1])
        owners = np.repeat(range(len(pictures)), counts)[:, None]
        np.add.at(votes, (owners, labels[nearest]), 1 - 1e-4 * ranks)  # nearer ones break ties
        votes *= self.worth
        return (votes / votes.sum(axis=1, keepdims=True)).astype(np.float32)

    def _nearest(self, queries: np.ndarray) -> np.ndarray:
        shape = len(queries), min(self.settings.neighbours, len(self.points))
        closeness, nearest = np.full(shape, FARTHEST, np.float32), np.zeros(shape, np.int64)
        queries = np.hstack([queries, np.ones((len(queries), 1))], dtype=np.float32)
        for start in range(0, len(self.points), BLOCK):
            _keep_closest(queries @ self.points[start : start + BLOCK].T, start, closeness, nearest)
        return nearest


@kernel
def _keep_closest(new: np.ndarray, first: int, closeness: np.ndarray, nearest: np.ndarray) -> None:
    """Merge the columns of `new`, which are numbered from `first`, into each row's sorted best."""
    for row in range(len(new)):
        values, best, which = new[row], closeness[row], nearest[row]
        bar = best[-1]
        for column in range(len(values)):
            if values[column] > bar:
                place = len(best) - 1
                while place and best[place - 1] < values[column]:
                    best[place], which[place] = best[place - 1], which[place - 1]
                    place -= 1
                best[place], which[place] = values[column], first + column
                bar = best[-1]
