"""How good a set of scores is. Classes without test images take no part in a mean."""

import numpy as np


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, -1)


def class_accuracy(counts: np.ndarray) -> np.ndarray:
    """NaN for a class that has no test image."""
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(axis=1)


def average_precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    """The mean, over the relevant images, of the precision among those that score as high."""
    hits = np.sort(-scores[relevant])
    retrieved = np.searchsorted(np.sort(-scores), hits, side="right")
    return float(np.mean(np.searchsorted(hits, hits, side="right") / retrieved))


def summary(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    counts = confusion(labels, scores.argmax(axis=1), scores.shape[1])
    best = np.argsort(-scores, axis=1, kind="stable")[:, :5]
    precisions = [average_precision(scores[:, c], labels == c) for c in np.unique(labels)]
    return {
        "accuracy": float(np.nanmean(class_accuracy(counts))),
        "overall": float(counts.trace() / counts.sum()),
        "top5": float((best == labels[:, None]).any(axis=1).mean()),
        "mean_average_precision": float(np.mean(precisions)),
    }
