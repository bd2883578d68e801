"""How good a set of scores is. Classes without test images take no part in a mean."""

import numpy as np
from sklearn import metrics

from hbow.tasks.process import quiet_libraries


def summary(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The measures of (images, classes) scores against (images,) class numbers."""
    present, best = np.unique(labels), np.argsort(-scores, axis=1, kind="stable")[:, :5]
    relevant = labels[:, None] == present
    return {
        "accuracy": accuracy(scores, labels),
        "overall": float(np.mean(best[:, 0] == labels)),
        "top5": float((best == labels[:, None]).any(axis=1).mean()),
        "mean_average_precision": metrics.average_precision_score(relevant, scores[:, present]),
    }


def accuracy(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean over classes of the share that is right."""
    with quiet_libraries():
        return float(metrics.balanced_accuracy_score(labels, scores.argmax(axis=1)))


def confusion(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(classes, classes) counts, with a row for each true class."""
    return metrics.confusion_matrix(labels, predicted, labels=range(classes))
