"""The test images that a pipeline gets most wrong."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_TRIALS = 3
NEARLY_ALWAYS = 0.9


class Mistake(NamedTuple):
    image: int
    predicted: int
    margin: float  # by how much that class outscored the image's own


class Suspect(NamedTuple):
    image: int
    predicted: int  # most often
    wrong: int
    tested: int


def worst(scores: np.ndarray, tested: np.ndarray, labels: np.ndarray) -> list[Mistake]:
    """One trial's mistakes, the surest first. `labels` are those of all images."""
    predicted, own = scores.argmax(axis=1), labels[tested]
    margins = scores.max(axis=1) - scores[np.arange(len(own)), own]
    order = np.argsort(-margins, kind="stable")
    wrong = order[(predicted != own)[order]]
    return [Mistake(int(tested[i]), int(predicted[i]), float(margins[i])) for i in wrong]


def suspects(
    scores: Sequence[np.ndarray], tested: Sequence[np.ndarray], labels: np.ndarray
) -> list[Suspect]:
    """The images that are wrong in nearly every trial that tests them, the surest first."""
    trials, by_image = np.bincount(np.concatenate(tested)), defaultdict(list)
    for own_scores, own_tested in zip(scores, tested, strict=True):
        for mistake in worst(own_scores, own_tested, labels):
            by_image[mistake.image].append(mistake)
    found = []
    for image, mistakes in by_image.items():
        if trials[image] >= LEAST_TRIALS and len(mistakes) >= NEARLY_ALWAYS * trials[image]:
            ((usual, _),) = Counter(mistake.predicted for mistake in mistakes).most_common(1)
            margin = np.mean([mistake.margin for mistake in mistakes])
            found.append((-margin, Suspect(image, usual, len(mistakes), int(trials[image]))))
    return [suspect for _, suspect in sorted(found)]
