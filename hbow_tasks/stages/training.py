"""`hbow train` and `fit`: one model from all training images, calibrated by cross-validation."""

import numpy as np

from hbow.tasks.data import splits
from hbow.tasks.heads import HEADS, calibration, metrics
from hbow.tasks.model.trained import Featuriser, Model
from hbow.tasks.stages.collection import Collection
from hbow.tasks.stages.evaluation import accuracy_without_leaks
from hbow.tasks.stages.pipeline import as_trial, dictionaries, fit_trials
from hbow.tasks.stages.run import Run

FOLDS = 5
COSTLY_FOLDS = 3  # where each fold learns its own dictionary or network


def train(run: Run, collection: Collection) -> Model:
    config, labels = run.config, collection.pictures.labels
    whole = _whole(run, collection)
    costly = config.supervised or config.dictionary != "shared" or HEADS[config.classifier].costly
    folds = splits.folds(
        collection.pictures, whole.train, COSTLY_FOLDS if costly else FOLDS, whole.seed + 1
    )
    if len(whole.train) > config.svm.gram_limit:
        folds = folds[:1]  # that is thousands of images already

    trials = [as_trial(collection, "all training images", whole, keep_weights=True)]
    trials += [as_trial(collection, f"fold {i}", fold) for i, fold in enumerate(folds, 1)]
    final, *checks = fit_trials(run, collection, trials)

    inverse_temperature = calibration.UNFITTED
    facts: dict[str, float | str | None] = {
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
        if collection.leaked:
            facts["test_without_leaks"] = accuracy_without_leaks(collection, whole.test, scores)
    facts |= (
        {"views": views} if (views := final.classifier.facts.get("views", "none")) != "none" else {}
    )
    layers = [channel.layers() for channel in final.dictionary]
    return Model(
        config,
        layers,
        collection.levels,
        collection.classes,
        final.weights(),
        inverse_temperature,
        facts,
    )


def train_featuriser(run: Run, collection: Collection) -> Featuriser:
    """The dictionary that `train` would give, without a classifier."""
    trial = as_trial(collection, "all training images", _whole(run, collection))
    layers = [channel.layers() for channel in dictionaries(run, collection, [trial])[1][0]]
    return Featuriser(run.config, layers, collection.levels)


def _whole(run: Run, collection: Collection) -> splits.Split:
    sides = collection.side("train", "any"), collection.side("test")
    seed = splits.derive_seed(run.config.seed, "train")
    return splits.draw(collection.pictures, *sides, None, seed)
