"""Stage: fit each trial's SVM and score its test images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbow_tasks.classify import choice_of_cost, svm
from hbow_tasks.classify.gram import joint_cosines
from hbow_tasks.config import Config
from hbow_tasks.signatures import Joint
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.gram import columns, gram
from hbow_tasks.stages.run import Run
from hbow_tasks.stages.scratch import scratch_copy
from hbow_tasks.stages.trials import Plan, Trial, carry_out
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1


class _Channel(NamedTuple):
    stripes: list[Stored]  # none when there are too many images
    rows: np.ndarray  # of the training and then the test images, in the Gram matrix
    places: list[Place]  # of as many of those as the trial reads


def classify(
    run: Run, trials: Sequence[Trial], signatures: Sequence[Sequence[Signatures]], classes: int
) -> list[Stored]:
    config, plans = run.config, []
    stripes = gram(run, [each for own in signatures for each in own])
    for trial, own in zip(trials, signatures, strict=True):
        streamed, digests, channels = not stripes[own[0].group], trial.train + trial.test, []
        read = digests if streamed else trial.train * trial.keep_weights
        for group, places in own:
            row = {digest: i for i, digest in enumerate(places)}
            rows = np.array([row[digest] for digest in digests])
            channels.append(_Channel(stripes[group], rows, [places[digest] for digest in read]))
        groups = [each.group for each in own]
        group = key(groups, config.channel_weights) if config.channels else groups[0]
        settings = config.svm.C if config.svm.bias == "free" else (config.svm.C, config.svm.bias)
        entry = trial.entry(group, VERSION, settings, streamed, classes)
        plans.append(
            Plan(entry, trial.title, _fit, (channels, np.array(trial.labels), classes, config))
        )
    return carry_out(run, plans)


def _fit(
    store: Store,
    entry: Entry,
    channels: list[_Channel],
    labels: np.ndarray,
    classes: int,
    config: Config,
) -> None:
    joint, count, keep_weights = Joint.of(config), len(labels), entry.kind == Kind.CLASSIFIER
    test = np.arange(count, len(channels[0].rows))
    with scratch_copy([channel.places for channel in channels if channel.places]) as read:
        cosines = _cosines(channels, joint, count) if channels[0].stripes else None
        cost, shrunk = config.svm.C, config.svm.bias == "shrunk"
        if cost == "auto":
            some = choice_of_cost.subset(labels)
            among = joint_cosines(read(some), joint) if cosines is None else cosines[some][:, some]
            cost = choice_of_cost.choose(among, labels[some], shrunk)
        problem = svm.Problem(labels, classes, cost, shrunk)
        if cosines is None:
            linear = svm.fit_stream(read, joint, problem)
            scores = svm.stream_scores(linear, read, joint, test)
        else:
            linear = svm.fit_gram(cosines[:count], problem)
            scores = linear.scores(cosines[count:])
            linear = svm.primal(linear, read, joint) if keep_weights else linear
    store.write(entry, {"scores": scores, **(linear._asdict() if keep_weights else {})}, C=cost)


def _cosines(channels: list[_Channel], joint: Joint, training: int) -> np.ndarray:
    """(training and then test images, training images)."""
    total = np.zeros((len(channels[0].rows), training), np.float32)
    for (stripes, rows, _), share in zip(channels, joint.shares, strict=True):
        own = columns(stripes, rows[:training])[rows]
        own *= share
        total += own
    return total
