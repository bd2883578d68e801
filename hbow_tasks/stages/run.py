"""What the stages of one run share: a store, a config, somewhere to compute, and a ledger."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from hbow_tasks.backend import Device
from hbow_tasks.config import Config
from hbow_tasks.errors import HbowError
from storage import upkeep
from storage.errors import DamagedError
from storage.schema import Entry
from storage.store import Store, Stored
from storage.tables import Place

Result = TypeVar("Result")
Item = TypeVar("Item")

ATTEMPTS = 3


class Job:
    """A piece of a stage. It is no dataclass, as Prefect would then search all of its arguments.

    A job that lasts only seconds states its `effort`, in any unit that its stage shares.
    """

    def __init__(
        self, name: str, work: Callable[..., Any], *arguments: Any, effort: float = 0
    ) -> None:
        self.name, self.effort = name, effort
        self.work = partial(work, *arguments)


class Executor(Protocol):
    """Runs jobs with one BLAS thread each: float sums, so results, change with the count."""

    @property
    def device(self) -> Device: ...

    @property
    def count(self) -> int:
        """The jobs that can run at once."""

    def map(self, stage: str, jobs: Sequence[Job], on_device: bool) -> list[Any]: ...


@dataclass
class Threads:
    """The executor for a user's own process."""

    count: int = 1
    device: Device = "cpu"

    def map(self, stage: str, jobs: Sequence[Job], on_device: bool) -> list[Any]:
        pool = ThreadPoolExecutor(1 if on_device and self.device == "gpu" else self.count)
        with threadpool_limits(1):
            try:
                return list(pool.map(lambda job: job.work(), jobs))
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass
class Tally:
    name: str
    seconds: float = 0.0
    computed: int = 0
    reused: int = 0


@dataclass
class Run:
    store: Store
    config: Config
    executor: Executor
    title: str = ""
    name: str = field(default_factory=upkeep.new_run_name)
    tallies: dict[str, Tally] = field(default_factory=dict)
    used: set[Entry] = field(default_factory=set)

    @contextmanager
    def stage(self, name: str) -> Iterator[Tally]:
        tally, start = self.tallies.setdefault(name, Tally(name)), time.perf_counter()
        try:
            yield tally
        finally:
            tally.seconds += time.perf_counter() - start

    def compute(self, tally: Tally, jobs: Sequence[Job], on_device: bool = False) -> list[Any]:
        if not jobs:
            return []
        self.record(finished=False)
        results = self.executor.map(tally.name, jobs, on_device)
        tally.computed += len(jobs)
        return results

    def ensure(
        self, tally: Tally, wanted: Mapping[Entry, Job], on_device: bool = False
    ) -> dict[Entry, Stored]:
        """Run the job of each entry that the store lacks. Entries may share a job."""
        found = {entry: self.store.find(entry) for entry in wanted}
        self.reuse(tally, [entry for entry, stored in found.items() if stored])
        self.used.update(wanted)
        jobs = dict.fromkeys(job for entry, job in wanted.items() if not found[entry])
        self.compute(tally, list(jobs), on_device)
        return {entry: stored or self.store.get(entry) for entry, stored in found.items()}

    def reuse(self, tally: Tally, entries: Sequence[Entry]) -> None:
        tally.reused += len(set(entries) - self.used)
        self.used.update(entries)

    def keep(self, places: Sequence[Place]) -> None:
        self.used.update(place.shard.entry for place in places)

    def shards(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        """Near-equal parts of at most `shard_images`, and so many that no worker ends up idle."""
        count = -(-len(items) // self.config.shard_images)
        if count > 1:
            count = min(count + -count % max(self.executor.count, 1), len(items))
        return [
            items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)
        ]

    def complete(self, stages: Callable[[], Result]) -> Result:
        """Call `stages`. When they meet damage, drop what is damaged and call them again."""
        try:
            for _ in range(ATTEMPTS):
                try:
                    result = stages()
                except DamagedError as error:
                    damage = error
                    self._discard_damaged()
                else:
                    self.record(finished=True)
                    return result
            raise HbowError(f"The store {self.store.url} keeps losing data ({damage}).")
        except (HbowError, KeyboardInterrupt):
            self.record(finished=True)
            raise

    def _discard_damaged(self) -> None:
        entries = sorted(self.used)
        parts = [entries[start : start + 16] for start in range(0, len(entries), 16)]
        jobs = [
            Job(f"check {i + 1}/{len(parts)}", _check, self.store, p) for i, p in enumerate(parts)
        ]
        with self.stage("check store") as tally:
            self.compute(tally, jobs)

    def record(self, finished: bool) -> None:
        upkeep.record_run(self.store, self.name, self.title, self.used, finished)


def _check(store: Store, entries: Sequence[Entry]) -> None:
    for entry in entries:
        store.discard_if_damaged(entry)
