"""Stage: fit each trial's head and score its test images, whose labels it is never given."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hbow.storage.schema import Entry, Kind
from hbow.storage.scratch import ScratchCopy
from hbow.storage.store import Stored
from hbow.tasks.coders.coder import Arrays
from hbow.tasks.coders.stack import Stack
from hbow.tasks.config.settings import CHANNEL_KEYS, Config
from hbow.tasks.heads import HEADS
from hbow.tasks.heads.head import Examples
from hbow.tasks.kernels import Device
from hbow.tasks.stages.dictionary import Learned
from hbow.tasks.stages.gram import StoredGram, gram
from hbow.tasks.stages.recipe import Index, Recipe, Rows, unkeyed
from hbow.tasks.stages.run import Plan, Run


class Trial(NamedTuple):
    title: str
    seed: int
    train: list[str]  # digests
    labels: list[int]
    groups: list[int]
    test: list[str]
    keep_weights: bool = False
    unlabelled: Sequence[str] = ()


@dataclass(frozen=True)
class FitTrial(Recipe):
    kind = Kind.TRIAL
    config: Config  # the channels and the head's own sections
    dictionary: list[Learned]
    features: list[Rows]  # for each channel, the training, unlabelled and test pictures
    labels: list[int]
    groups: list[int]
    unlabelled: int
    classes: int
    seed: int
    keep_weights: bool
    by_gram: bool
    gram: StoredGram | None = unkeyed()
    device: Device = unkeyed()

    @property
    def entry(self) -> Entry:
        return super().entry._replace(kind=Kind.CLASSIFIER if self.keep_weights else self.kind)

    def compute(self) -> tuple[Arrays, dict[str, Any]]:
        kind, channels = HEADS[self.config.classifier], self.config.all_channels.values()
        layers = [own.layers() if kind.reads == "descriptors" else [] for own in self.dictionary]
        head = kind(self.config, list(map(Stack, channels, layers)), self.classes)
        with closing(ScratchCopy([rows.locations for rows in self.features])) as copy:
            labels, count = np.array(self.labels), len(self.features[0].digests)
            groups = np.array(self.groups)
            examples = Examples(
                labels, count, copy.read, self.seed, self.gram, self.device, groups, self.unlabelled
            )
            fit, scores = head.trial(examples, self.keep_weights)
        return {"scores": scores, **(fit.arrays if self.keep_weights else {})}, fit.facts


def classify(
    run: Run,
    trials: Sequence[Trial],
    features: Sequence[Sequence[Index]],
    dictionaries: Sequence[list[Learned]],
    classes: int,
) -> list[Stored]:
    head, plans = HEADS[run.config.classifier], []
    config = run.config.only("classifier", "channels", *CHANNEL_KEYS, *head.sections)
    by_gram = head.uses_gram and len(features[0][0].locations) <= run.config.svm.gram_limit
    stripes = gram(run, features) if by_gram else [[]] * len(trials)
    for trial, indexes, dictionary, own in zip(
        trials, features, dictionaries, stripes, strict=True
    ):
        known = [*trial.train, *(trial.unlabelled if head.uses_unlabelled else ())]
        digests = known + trial.test
        read = known * trial.keep_weights if by_gram else digests
        row = {digest: i for i, digest in enumerate(indexes[0].locations)}
        recipe = FitTrial(
            config=config,
            dictionary=dictionary,
            features=[Rows(index.group, digests, index.rows(read).locations) for index in indexes],
            labels=trial.labels,
            groups=trial.groups,
            unlabelled=len(known) - len(trial.train),
            classes=classes,
            seed=trial.seed,
            keep_weights=trial.keep_weights,
            by_gram=by_gram,
            gram=StoredGram(own, np.array([row[d] for d in digests])) if by_gram else None,
            device=run.executor.device,
        )
        # Weights need the signatures read back, which takes about as long as two more trials.
        plans.append(Plan(trial.title, [recipe], by_gram * (3 if trial.keep_weights else 1)))
    stored = run.ensure("trials", plans, on_device=head.costly)
    run.warn(message for each in stored.values() for message in each.facts.get("warnings", []))
    return [stored[plan.recipes[0].entry] for plan in plans]
