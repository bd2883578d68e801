"""`hbow run`: draw the trials, fit them, and measure them."""

from typing import NamedTuple

import numpy as np

from hbow_tasks import splits
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.errors import InputError
from hbow_tasks.splits import Split
from hbow_tasks.stages.collection import Collection
from hbow_tasks.stages.dictionary import load
from hbow_tasks.stages.pipeline import as_trial, fit_trials
from hbow_tasks.stages.run import Run

DEFAULT_TRIALS = 10


class Evaluation(NamedTuple):
    collection: Collection
    train_per_class: int | None  # None where a whole training folder is used
    statement: str  # the protocol, in words
    splits: list[Split]
    scores: list[np.ndarray]
    unsupervised: list[Rbm]  # of the first trial, as are the next two
    dictionary: list[Rbm]
    curves: dict[str, list[float]]


def evaluate(
    run: Run,
    collection: Collection,
    train_per_class: int | None,
    trials: int | None,
    keep_dictionary: bool = False,
) -> Evaluation:
    per_class, statement, drawn = _protocol(collection, train_per_class, trials, run.config.seed)
    wanted = [as_trial(collection, f"trial {i}", split) for i, split in enumerate(drawn)]
    fitted = fit_trials(run, collection, wanted, keep_dictionary)
    return Evaluation(
        collection,
        per_class,
        statement,
        drawn,
        [trial.classifier.read("scores") for trial in fitted],
        load(fitted[0].unsupervised),
        load(fitted[0].dictionary),
        dict(fitted[0].dictionary.facts["curves"]),
    )


def _protocol(
    collection: Collection, asked: int | None, trials: int | None, seed: int
) -> tuple[int | None, str, list[Split]]:
    given, counts = bool(collection.side("test")), collection.training_counts()
    per_class: int | None = None
    if given and not asked:
        statement = "the given training folder trains and the given test folder tests"
        statement += ", so there is one trial" * (trials not in (None, 1))
        trials = 1
    else:
        per_class = splits.choose_train_per_class(counts, asked, held_out=not given)
        statement = f"{per_class} training image{'s' * (per_class != 1)} a class"
        statement += " (half of the smallest class; set --train-per-class to change it)" * (
            not asked
        )
        statement += ", and the given test folder tests" if given else ", and the rest test"
    sides = collection.side("train", "any"), collection.side("test", "any")
    seeds = [splits.derive_seed(seed, "trial", i) for i in range(trials or DEFAULT_TRIALS)]
    drawn = [
        splits.draw(collection.digests, collection.labels, *sides, per_class, s) for s in seeds
    ]
    if not all(len(split.test) for split in drawn):
        raise InputError(
            "Every image left for testing is a copy of a training image; remove the copies that "
            "the classes share."
        )
    return per_class, statement, drawn
