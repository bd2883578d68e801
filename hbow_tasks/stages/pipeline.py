"""The pipeline of both papers, from descriptors to scores, for any set of trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbow_tasks.errors import InputError
from hbow_tasks.splits import Split
from hbow_tasks.stages import cnn_trials, knn_trials, svm_trials
from hbow_tasks.stages.collection import Collection
from hbow_tasks.stages.describe import descriptor_key
from hbow_tasks.stages.dictionary import Lesson, fine_tune, learn
from hbow_tasks.stages.encode import encode
from hbow_tasks.stages.run import Run
from hbow_tasks.stages.trials import Trial
from storage.store import Stored

Dictionaries = list[Stored]  # one for each channel that has layers


class Fitted(NamedTuple):
    unsupervised: Dictionaries
    dictionary: Dictionaries
    classifier: Stored

    def weights(self) -> dict[str, np.ndarray]:
        """Of the classifier, if the trial kept them."""
        return {n: self.classifier.read(n) for n in self.classifier.layouts if n != "scores"}


def as_trial(collection: Collection, title: str, split: Split, keep_weights: bool = False) -> Trial:
    train, test = ([collection.digests[i] for i in side] for side in (split.train, split.test))
    labels = collection.labels[split.train].tolist()
    return Trial(title, split.seed, train, labels, test, keep_weights)


def dictionaries(
    run: Run, collection: Collection, trials: Sequence[Trial], keep_dictionary: bool = False
) -> tuple[list[Dictionaries], list[Dictionaries]]:
    """Each trial's dictionaries, before and after any fine-tuning."""
    own = [Lesson(trial.title, trial.train, trial.seed, trial.labels) for trial in trials]
    places = collection.places
    if run.config.dictionary == "shared":
        unsupervised = learn(run, places, [_shared(run, collection, keep_dictionary)]) * len(trials)
    else:
        unsupervised = learn(run, places, own)
    if not run.config.supervised:
        return unsupervised, unsupervised
    starts = [only for (only,) in unsupervised]
    tuned = fine_tune(run, places[descriptor_key(run.config)], starts, own)
    return unsupervised, [[only] for only in tuned]


def fit_trials(
    run: Run, collection: Collection, trials: Sequence[Trial], keep_dictionary: bool = False
) -> list[Fitted]:
    unsupervised, tuned = dictionaries(run, collection, trials, keep_dictionary)
    places, classes = collection.places, len(collection.classes)
    if run.config.classifier == "cnn":
        grids = places[descriptor_key(run.config)]
        classifiers = cnn_trials.classify(run, trials, grids, tuned, classes)
    else:
        stage = knn_trials if run.config.classifier == "knn" else svm_trials
        classifiers = stage.classify(run, trials, encode(run, places, tuned), classes)
    return list(map(Fitted, unsupervised, tuned, classifiers))


def check_keepable(dictionary: str) -> None:
    if dictionary != "shared":
        raise InputError("--keep-dictionary needs one shared dictionary; set dictionary=shared.")


def _shared(run: Run, collection: Collection, keep: bool) -> Lesson:
    """Without labels, from every image but those of a given test folder."""
    digests = [collection.digests[i] for i in collection.side("train", "any")]
    return Lesson("", digests, run.config.seed, kept_as=collection.data if keep else "")
