"""Stage: fit each trial's SVM and score its test images, whose labels it is never given."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from hbow_tasks.classify import svm
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.gram import columns
from hbow_tasks.stages.run import Job, Run
from storage import tables
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1


class Trial(NamedTuple):
    title: str
    seed: int
    train: list[str]  # digests
    labels: list[int]
    test: list[str]
    keep_weights: bool = False


def classify(
    run: Run,
    trials: Sequence[Trial],
    signatures: Sequence[Signatures],
    stripes: Mapping[str, list[Stored]],
    classes: int,
) -> list[Stored]:
    cost, entries, wanted = run.config.svm.C, [], {}
    for trial, (group, places) in zip(trials, signatures, strict=True):
        streamed = not stripes[group]
        name = key(VERSION, cost, streamed, classes, trial.train, trial.labels, trial.test)
        entries.append(
            entry := Entry(Kind.CLASSIFIER if trial.keep_weights else Kind.TRIAL, group, name)
        )
        row = {digest: i for i, digest in enumerate(places)}
        train, test = (np.array([row[d] for d in side], int) for side in (trial.train, trial.test))
        located = list(places.values()) if streamed or trial.keep_weights else []
        wanted[entry] = Job(
            trial.title,
            _fit,
            *(run.store, entry, stripes[group], located),
            *(train, np.array(trial.labels), test, classes, cost),
        )
    with run.stage("trials") as tally:
        stored = run.ensure(tally, wanted)
    return [stored[entry] for entry in entries]


def _fit(
    store: Store,
    entry: Entry,
    stripes: list[Stored],
    places: list[Place],
    train: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    classes: int,
    cost: float,
) -> None:
    keep_weights = entry.kind == Kind.CLASSIFIER
    with _scratch_copy(places) as read:
        if stripes:
            cosines = columns(stripes, train)
            linear = svm.fit_gram(cosines[train], labels, classes, cost)
            scores = linear.scores(cosines[test])
            linear = svm.primal(linear, read, train) if keep_weights else linear
        else:
            linear = svm.fit_stream(read, train, labels, classes, cost)
            scores = svm.stream_scores(linear, read, test)
    store.write(entry, {"scores": scores, **(linear._asdict() if keep_weights else {})})


@contextmanager
def _scratch_copy(places: list[Place]) -> Iterator[svm.Reader]:
    """Signatures on this worker's disk, where many passes can read them in any order."""
    length = places[0].shard.layouts["values"]["shape"][1] if places else 0
    with tempfile.TemporaryFile(buffering=0) as file:
        for row, signature in tables.read(places):
            file.seek(row * length)
            if file.write(signature.tobytes()) != length:
                raise OSError("No space left in the temporary folder")

        def read(rows: np.ndarray) -> np.ndarray:
            block = np.empty((len(rows), length), np.uint8)
            for row, signature in zip(rows.tolist(), block, strict=True):
                file.seek(row * length)
                file.readinto(signature)
            return block

        yield read
