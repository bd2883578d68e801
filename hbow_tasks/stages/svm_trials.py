"""Stage: fit each trial's SVM and score its test images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbow_tasks.classify import self_tuning, svm
from hbow_tasks.classify.gram import cosines as cosines_of
from hbow_tasks.config import Config, Svm
from hbow_tasks.signatures import Joint
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.gram import Stripes, among, columns, gram
from hbow_tasks.stages.run import Run
from hbow_tasks.stages.scratch import scratch_copy
from hbow_tasks.stages.trials import Plan, Trial, carry_out
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1


class _Images(NamedTuple):
    stripes: Stripes  # none when there are too many images
    rows: np.ndarray  # of the training and then the test images, in the Gram matrix
    places: list[list[Place]]  # for each channel, of as many of those as the trial reads


def classify(
    run: Run, trials: Sequence[Trial], signatures: Sequence[Sequence[Signatures]], classes: int
) -> list[Stored]:
    config, plans = run.config, []
    for trial, own, stripes in zip(trials, signatures, gram(run, signatures), strict=True):
        streamed, digests = not stripes, trial.train + trial.test
        read = digests if streamed else trial.train * trial.keep_weights
        row = {digest: i for i, digest in enumerate(own[0].places)}
        located = [[places[digest] for digest in read] for _, places in own if read]
        images = _Images(stripes, np.array([row[digest] for digest in digests]), located)
        groups = [each.group for each in own]
        group = key(groups, config.channel_weights) if config.channels else groups[0]
        added = [
            (name, value) for name, value in config.svm.identity().items() if name in Svm.ADDED
        ]
        entry = trial.entry(group, VERSION, config.svm.C, *added, streamed, classes)
        arguments = images, np.array(trial.labels), classes, config
        # Weights need the signatures read back, which takes about as long as two more trials.
        effort = 0 if streamed else 3 if trial.keep_weights else 1
        plans.append(Plan(entry, trial.title, _fit, arguments, effort))
    return carry_out(run, plans)


def _fit(
    store: Store,
    entry: Entry,
    images: _Images,
    labels: np.ndarray,
    classes: int,
    config: Config,
) -> None:
    given, count, keep_weights = Joint.of(config), len(labels), entry.kind == Kind.CLASSIFIER
    with scratch_copy(images.places) as read:
        joint, cost, lean = _tuned(images, read, labels, config)
        problem = svm.Problem(labels, classes, cost, config.svm.bias == "shrunk")
        if images.stripes:
            cosines = columns(images.stripes, joint.shares, images.rows[:count])[images.rows]
            linear = svm.fit_gram(cosines[:count], problem, config.svm.tolerance)
            scores = linear.scores(cosines[count:])
            linear = svm.primal(linear, read, joint) if keep_weights else linear
        else:
            linear = svm.fit_stream(read, joint, problem)
            scores = svm.stream_scores(linear, read, joint, np.arange(count, len(images.rows)))
    offsets = self_tuning.offsets(labels, classes, lean)
    arrays = {"scores": scores + offsets}
    if keep_weights:  # for signatures as the config joins them
        for part, used, share in zip(joint.parts, joint.shares, given.shares, strict=True):
            linear.weights[part] *= (used / share) ** 0.5
        arrays |= {"weights": linear.weights, "bias": linear.bias + offsets}
    store.write(entry, arrays, C=cost, lean=lean, channel_shares=joint.shares)


def _tuned(
    images: _Images, read: svm.Reader, labels: np.ndarray, config: Config
) -> tuple[Joint, float, float]:
    settings, joint = config.svm, Joint.of(config)
    if settings.C != "auto" and not (settings.balance or settings.weigh_channels):
        return joint, settings.C, 0.0
    some = self_tuning.subset(labels)
    if images.stripes:
        grams = list(among(images.stripes, images.rows[some]))
    else:
        joined = read(some)
        grams = [cosines_of(joined[:, part], joined[:, part]) for part in joint.parts]
    if settings.weigh_channels:
        joint = joint._replace(shares=self_tuning.channel_shares(grams, labels[some], joint.shares))
    together = np.tensordot(np.array(joint.shares, np.float32), grams, 1)
    return joint, *self_tuning.cost_and_lean(together, labels[some], settings)
