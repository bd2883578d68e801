"""The SVM's C, by cross-validation inside the training images."""

import numpy as np

from hbow_tasks.classify import svm

CANDIDATES = (30.0, 3.0, 0.3)  # the first stands unless another is clearly better
FOLDS = 3
MOST_IMAGES = 1000
MOST_A_CLASS = 100
TOLERANCE = 0.1


def _rank_in_class(labels: np.ndarray) -> np.ndarray:
    return np.cumsum(labels[:, None] == np.unique(labels), axis=0)[
        np.arange(len(labels)), np.unique(labels, return_inverse=True)[1]
    ]


def subset(labels: np.ndarray) -> np.ndarray:
    """Some of the classes rather than some images of each, as C suits a class's size."""
    rows = np.flatnonzero(_rank_in_class(labels) <= MOST_A_CLASS)
    classes, sizes = np.unique(labels[rows], return_counts=True)
    order = np.random.default_rng(0).permutation(len(classes))
    return rows[np.isin(labels[rows], classes[order][sizes[order].cumsum() <= MOST_IMAGES])]


def choose(gram: np.ndarray, labels: np.ndarray, shrunk: bool) -> float:
    """A candidate must win by more than the standard error of its gain in class-wise accuracy."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    fold = np.where(sizes[labels] > 1, _rank_in_class(labels) % FOLDS, -1)
    right = np.zeros((len(CANDIDATES), len(labels)))
    for held in (fold == number for number in range(FOLDS) if number in fold):
        own, across = gram[~held][:, ~held], gram[held][:, ~held]
        for row, cost in zip(right, CANDIDATES, strict=True):
            problem = svm.Problem(labels[~held], len(sizes), cost, shrunk)
            scores = svm.fit_gram(own.copy(), problem, TOLERANCE).scores(across)
            row[held] = scores.argmax(axis=1) == labels[held]
    gains = (right - right[0]) / sizes[labels]
    return CANDIDATES[int(np.argmax(gains.sum(axis=1) - np.linalg.norm(gains, axis=1)))]
