"""`hbow train` and `fit`: one model from all training images, calibrated by cross-validation."""

import numpy as np

from hbow.tasks.data import splits
from hbow.tasks.heads import HEADS, calibration, metrics
from hbow.tasks.model.archive import Dictionary
from hbow.tasks.model.trained import Model
from hbow.tasks.stages.collection import Collection
from hbow.tasks.stages.pipeline import as_trial, dictionaries, fit_trials
from hbow.tasks.stages.run import Run

FOLDS = 5
COSTLY_FOLDS = 3  # where each fold learns its own dictionary or network


def train(run: Run, collection: Collection) -> Model:
    config, digests, labels = run.config, collection.digests, collection.labels
    whole = _whole(run, collection)
    costly = config.supervised or config.dictionary != "shared" or HEADS[config.classifier].costly
    folds = splits.folds(
        digests, labels, whole.train, COSTLY_FOLDS if costly else FOLDS, whole.seed + 1
    )
    if len(whole.train) > config.svm.gram_limit:
        folds = folds[:1]  # that is thousands of images already

    trials = [as_trial(collection, "all training images", whole, keep_weights=True)]
    trials += [as_trial(collection, f"fold {i}", fold) for i, fold in enumerate(folds, 1)]
    final, *checks = fit_trials(run, collection, trials)

    inverse_temperature = calibration.UNFITTED
    facts: dict[str, float | None] = {
        "images": len(whole.train),
        "folds": len(folds),
        "accuracy": None,
        "test": None,
    }
    if folds:
        scores = np.concatenate([check.classifier.read("scores") for check in checks])
        truth = np.concatenate([labels[fold.test] for fold in folds])
        inverse_temperature = calibration.fit_inverse_temperature(scores, truth)
        facts["accuracy"] = metrics.accuracy(scores, truth)
    if len(whole.test):
        scores = final.classifier.read("scores")
        facts["test"] = metrics.accuracy(scores, labels[whole.test])
    layers = [channel.layers() for channel in final.dictionary]
    return Model(config, layers, collection.classes, final.weights(), inverse_temperature, facts)


def train_dictionary(run: Run, collection: Collection) -> Dictionary:
    """The dictionary that `train` would give, without a classifier."""
    trial = as_trial(collection, "all training images", _whole(run, collection))
    return [channel.layers() for channel in dictionaries(run, collection, [trial])[1][0]]


def _whole(run: Run, collection: Collection) -> splits.Split:
    sides = collection.side("train", "any"), collection.side("test")
    seed = splits.derive_seed(run.config.seed, "train")
    return splits.draw(collection.digests, collection.labels, *sides, None, seed)
