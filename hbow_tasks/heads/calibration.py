"""From scores to probabilities: a softmax whose temperature is fitted on held-out images."""

import numpy as np

UNFITTED = 2.0  # the inverse temperature when no image could be held out
SHARPENING = 0.3  # over the root of the pictures a class


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def fit_inverse_temperature(scores: np.ndarray, labels: np.ndarray) -> float:
    """Minimise the cross-entropy, which is convex in the inverse temperature, by bisection.

    As in Platt's method the targets stop short of 1, so that a few images, all right, do not
    make the model certain.
    """
    doubt = 1 / (len(labels) + 2)
    target = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * scores.mean(axis=1)
    low, high = 1e-2, 1e3
    for _ in range(24):
        middle = (low * high) ** 0.5
        expected = (softmax(middle * scores) * scores).sum(axis=1)
        low, high = (low, middle) if expected.mean() > target.mean() else (middle, high)
    return float(middle)


def for_all_pictures(of_folds: float, pictures_a_class: float) -> float:
    """A fold lacks some pictures, so the model of them all is right more often, most with few."""
    return float(of_folds * (1 + SHARPENING / pictures_a_class**0.5))
