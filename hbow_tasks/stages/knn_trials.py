"""Stage: keep each trial's training regions, and let them vote on its test images."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from hbow_tasks.classify import knn
from hbow_tasks.config import Knn
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.run import Run
from hbow_tasks.stages.trials import Plan, Trial, carry_out
from storage import tables
from storage.schema import Entry, Kind
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1
PICTURES_A_BLOCK = 256


def classify(
    run: Run, trials: Sequence[Trial], signatures: Sequence[Sequence[Signatures]], classes: int
) -> list[Stored]:
    settings, plans = run.config.knn, []
    for trial, ((group, places),) in zip(trials, signatures, strict=True):
        sides = [[places[digest] for digest in side] for side in (trial.train, trial.test)]
        entry = trial.entry(group, VERSION, settings.identity(), classes)
        arguments = *sides, np.array(trial.labels), classes, settings
        plans.append(Plan(entry, trial.title, _fit, arguments))
    return carry_out(run, plans)


def _fit(
    store: Store,
    entry: Entry,
    train: list[Place],
    test: list[Place],
    labels: np.ndarray,
    classes: int,
    settings: Knn,
) -> None:
    each = max(settings.exemplars // len(train), 1)  # a picture's largest regions come first
    read = {i: regions[:each].copy() for i, regions in tables.read(train)}
    rows = [read.pop(i) for i in range(len(train))]
    exemplars = knn.fit(np.concatenate(rows), labels.repeat(list(map(len, rows))), settings)
    voter, scores = knn.Voter(exemplars, settings, classes), np.empty((len(test), classes), "f")
    pictures = tables.read(test)
    while block := dict(islice(pictures, PICTURES_A_BLOCK)):
        scores[list(block)] = voter.scores(list(block.values()))
    kept = exemplars._asdict() if entry.kind == Kind.CLASSIFIER else {}
    store.write(entry, {"scores": scores, **kept})
