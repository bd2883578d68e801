"""What the three classifiers' stages share. None is given the labels of its test images."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hbow_tasks.stages.run import Job, Run
from storage.schema import Entry, Kind, key
from storage.store import Stored


class Trial(NamedTuple):
    title: str
    seed: int
    train: list[str]  # digests
    labels: list[int]
    test: list[str]
    keep_weights: bool = False

    def entry(self, group: str, *settings: object) -> Entry:
        name = key(*settings, self.train, self.labels, self.test)
        return Entry(Kind.CLASSIFIER if self.keep_weights else Kind.TRIAL, group, name)


class Plan(NamedTuple):
    """`work` is called with the store, the entry and then `arguments`."""

    entry: Entry
    title: str
    work: Callable[..., None]
    arguments: tuple[Any, ...]
    effort: float = 0


def carry_out(run: Run, plans: Sequence[Plan], on_device: bool = False) -> list[Stored]:
    jobs = {
        p.entry: Job(p.title, p.work, run.store, p.entry, *p.arguments, effort=p.effort)
        for p in plans
    }
    with run.stage("trials") as tally:
        stored = run.ensure(tally, jobs, on_device)
    return [stored[plan.entry] for plan in plans]
