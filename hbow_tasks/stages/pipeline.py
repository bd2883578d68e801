"""The pipeline of the paper's Fig. 7, from descriptors to scores, for any set of trials."""

from collections.abc import Sequence
from typing import NamedTuple

from hbow_tasks.errors import InputError
from hbow_tasks.splits import Split
from hbow_tasks.stages.classify import Trial, classify
from hbow_tasks.stages.collection import Collection
from hbow_tasks.stages.dictionary import Lesson, fine_tune, learn
from hbow_tasks.stages.encode import encode
from hbow_tasks.stages.gram import gram
from hbow_tasks.stages.run import Run
from storage.store import Stored


class Fitted(NamedTuple):
    unsupervised: Stored
    dictionary: Stored
    classifier: Stored


def as_trial(collection: Collection, title: str, split: Split, keep_weights: bool = False) -> Trial:
    train, test = ([collection.digests[i] for i in side] for side in (split.train, split.test))
    labels = collection.labels[split.train].tolist()
    return Trial(title, split.seed, train, labels, test, keep_weights)


def dictionaries(
    run: Run, collection: Collection, trials: Sequence[Trial], keep_dictionary: bool = False
) -> tuple[list[Stored], list[Stored]]:
    """Each trial's dictionary, before and after any fine-tuning."""
    own = [Lesson(trial.title, trial.train, trial.seed, trial.labels) for trial in trials]
    places = collection.places
    if run.config.dictionary == "shared":
        unsupervised = learn(run, places, [_shared(run, collection, keep_dictionary)]) * len(trials)
    else:
        unsupervised = learn(run, places, own)
    tuned = fine_tune(run, places, unsupervised, own) if run.config.supervised else unsupervised
    return unsupervised, tuned


def fit_trials(
    run: Run, collection: Collection, trials: Sequence[Trial], keep_dictionary: bool = False
) -> list[Fitted]:
    unsupervised, tuned = dictionaries(run, collection, trials, keep_dictionary)
    signatures = encode(run, collection.places, tuned)
    stripes = gram(run, signatures)
    classifiers = classify(run, trials, signatures, stripes, len(collection.classes))
    return list(map(Fitted, unsupervised, tuned, classifiers))


def check_keepable(dictionary: str) -> None:
    if dictionary != "shared":
        raise InputError("--keep-dictionary needs one shared dictionary; set dictionary=shared.")


def _shared(run: Run, collection: Collection, keep: bool) -> Lesson:
    """Without labels, from every image but those of a given test folder."""
    digests = [collection.digests[i] for i in collection.side("train", "any")]
    return Lesson("", digests, run.config.seed, kept_as=collection.data if keep else "")
