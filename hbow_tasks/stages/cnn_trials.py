"""Stage: train each trial's network, and score its test images.

The CD vectors of every pixel would take 4 MB a picture, so the network looks them up as it goes.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from hbow_tasks.backend import Device
from hbow_tasks.classify import cnn_extra
from hbow_tasks.classify.svm import blocks
from hbow_tasks.config import Config
from hbow_tasks.stages.describe import descriptor_key
from hbow_tasks.stages.dictionary import load_all
from hbow_tasks.stages.run import Run
from hbow_tasks.stages.scratch import scratch_copy
from hbow_tasks.stages.trials import Plan, Trial, carry_out
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1
SCORED_AT_ONCE = 4  # their maps stay in the cache
MOST_RESCORED = 500  # training images, for the training accuracy


def classify(
    run: Run,
    trials: Sequence[Trial],
    places: Mapping[str, Place],
    dictionaries: Sequence[list[Stored]],
    classes: int,
) -> list[Stored]:
    config, plans = run.config, []
    for trial, layers in zip(trials, dictionaries, strict=True):
        geometry = [layer.geometry for layer in config.layers]
        group = key(descriptor_key(config), [each.facts["digest"] for each in layers], geometry)
        entry = trial.entry(group, VERSION, config.cnn.identity(), trial.seed, classes)
        located = [places[digest] for digest in trial.train + trial.test]
        arguments = layers, located, np.array(trial.labels), classes, config, trial.seed
        plans.append(Plan(entry, trial.title, _fit, (*arguments, run.executor.device)))
    return carry_out(run, plans, on_device=True)


def _fit(
    store: Store,
    entry: Entry,
    layers: list[Stored],
    places: list[Place],
    labels: np.ndarray,
    classes: int,
    config: Config,
    seed: int,
    device: Device,
) -> None:
    cnn = cnn_extra.cnn()
    network = cnn.Network(config, load_all(layers), classes)
    with scratch_copy([places]) as read:

        def grids(rows: np.ndarray) -> np.ndarray:
            return read(rows).view(np.uint8).reshape(len(rows), *places[0].grid, -1)

        def scores(rows: np.ndarray) -> np.ndarray:
            found = np.empty((len(rows), classes), np.float32)
            for block in blocks(len(rows), SCORED_AT_ONCE):
                found[block] = network.scores(grids(rows[block]))
            return found

        curve = cnn.train(network, grids, labels, seed, device)
        seen = np.arange(min(len(labels), MOST_RESCORED))  # their order is that of a hash
        fit = float(np.mean(scores(seen).argmax(axis=1) == labels[seen]))
        tested = scores(np.arange(len(labels), len(places)))
    store.write(
        entry,
        {"scores": tested, **(network.to_arrays() if entry.kind == Kind.CLASSIFIER else {})},
        curves=[("CNN: cross-entropy", curve)],
        training_accuracy=fit,
        parameters=network.parameter_count(),
    )
