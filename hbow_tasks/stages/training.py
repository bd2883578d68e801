"""`hbow train` and `fit`: one model from all training images, calibrated by cross-validation."""

import numpy as np

from hbow_tasks import splits
from hbow_tasks.classify import calibration, metrics
from hbow_tasks.coding.gradients import Learned
from hbow_tasks.model.trained import Model
from hbow_tasks.stages.collection import Collection
from hbow_tasks.stages.dictionary import load_all
from hbow_tasks.stages.pipeline import as_trial, dictionaries, fit_trials
from hbow_tasks.stages.run import Run

FOLDS = 5
COSTLY_FOLDS = 3  # where each fold learns its own dictionary or network


def train(run: Run, collection: Collection, keep_dictionary: bool = False) -> Model:
    config, digests, labels = run.config, collection.digests, collection.labels
    whole = _whole(run, collection)
    costly = config.supervised or config.dictionary != "shared" or config.classifier == "cnn"
    folds = splits.folds(
        digests, labels, whole.train, COSTLY_FOLDS if costly else FOLDS, whole.seed + 1
    )
    if len(whole.train) > config.svm.gram_limit:
        folds = folds[:1]  # that is thousands of images already

    trials = [as_trial(collection, "all training images", whole, keep_weights=True)]
    trials += [as_trial(collection, f"fold {i}", fold) for i, fold in enumerate(folds, 1)]
    final, *checks = fit_trials(run, collection, trials, keep_dictionary)

    sharpness = calibration.UNFITTED_SHARPNESS
    facts: dict[str, float | None] = {
        "images": len(whole.train),
        "folds": len(folds),
        "accuracy": None,
        "test": None,
    }
    if folds:
        scores = np.concatenate([check.classifier.read("scores") for check in checks])
        truth = np.concatenate([labels[fold.test] for fold in folds])
        sharpness = calibration.fit_sharpness(scores, truth)
        facts["accuracy"] = metrics.summary(scores, truth)["accuracy"]
    if len(whole.test):
        scores = final.classifier.read("scores")
        facts["test"] = metrics.summary(scores, labels[whole.test])["accuracy"]
    layers = load_all(final.dictionary)
    return Model(config, layers, collection.classes, final.weights(), sharpness, facts)


def train_dictionary(run: Run, collection: Collection) -> list[Learned]:
    """The dictionary that `train` would give, without a classifier."""
    trial = as_trial(collection, "all training images", _whole(run, collection))
    return load_all(dictionaries(run, collection, [trial])[1][0])


def _whole(run: Run, collection: Collection) -> splits.Split:
    sides = collection.side("train", "any"), collection.side("test")
    seed = splits.derive_seed(run.config.seed, "train")
    return splits.draw(collection.digests, collection.labels, *sides, None, seed)
