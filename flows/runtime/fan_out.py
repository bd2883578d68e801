"""Jobs as Prefect tasks on dask workers."""

import ctypes
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from distributed import Client, KilledWorker, get_worker
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect_dask import DaskTaskRunner

from hbow.flows.request import DeviceChoice
from hbow.flows.runtime import cluster
from hbow.flows.runtime.batches import batches
from hbow.flows.runtime.progress import progress_bar
from hbow.storage.errors import DamagedError
from hbow.tasks.errors import HbowError
from hbow.tasks.kernels import Device
from hbow.tasks.process import one_blas_thread
from hbow.tasks.stages.run import Job

PLACEMENT_SECONDS = 2  # between looks at which workers there are


# The store is the cache.
@task(task_run_name="{job.name}", cache_policy=NO_CACHE, persist_result=False)
def work(job: Job) -> Any:
    _keep_freed_memory()
    with one_blas_thread():
        return job.work()


class _Task(Job):
    def __dask_tokenize__(self) -> str:
        """Or dask would pickle all its arguments twice more, to name it."""
        return uuid.uuid4().hex


def _in_turn(jobs: Mapping[int, Job], topic: str) -> dict[int, Any]:
    results = {}
    for number, job in jobs.items():
        results[number] = job.work()
        get_worker().log_event(topic, number)
    return results


def _keep_freed_memory() -> None:
    """dask has malloc give back every freed array, and the page faults double a stage's time."""
    trim_threshold, mmap_threshold = -1, -3
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(trim_threshold, 2**26)
        mallopt(mmap_threshold, 2**24)


@dataclass
class FanOut:
    client: Client
    runner: DaskTaskRunner
    device: Device
    device_name: str
    local: bool = False  # its workers are alike and stay, so work can be dealt out in advance

    @property
    def count(self) -> int:
        return len(cluster.workers(self.client, with_gpu=False))

    def map(self, stage: str, jobs: Sequence[Job], on_device: bool) -> list[Any]:
        get_run_logger().info("%s: %d to compute", stage, len(jobs))
        results: dict[int, Any] = {}
        with progress_bar(stage, len(jobs)) as advance, self._news(advance) as (topic, tell):
            while left := {i: job for i, job in enumerate(jobs) if i not in results}:
                tasks = [
                    _Task(
                        ", ".join(job.name for job in batch.values()),
                        partial(_in_turn, batch, topic),
                    )
                    for batch in self._batches(left, on_device)
                ]
                for finished in self._while_placed(stage, tasks, on_device):
                    results |= finished
                    tell(finished)
        return [results[number] for number in range(len(jobs))]

    @contextmanager
    def _news(
        self, advance: Callable[[int], None]
    ) -> Iterator[tuple[str, Callable[[Iterable[int]], None]]]:
        """A topic for workers to name finished jobs in, and a way to do so from here."""
        topic, told, lock = uuid.uuid4().hex, set[int](), threading.Lock()

        def tell(numbers: Iterable[int]) -> None:
            with lock:
                advance(len(new := set(numbers) - told))
                told.update(new)

        self.client.subscribe_topic(topic, lambda event: tell([event[1]]))
        yield topic, tell
        self.client.unsubscribe_topic(topic)

    def _batches(self, jobs: Mapping[int, Job], on_device: bool) -> list[dict[int, Job]]:
        if not self.local:
            return [{number: job} for number, job in jobs.items()]
        return batches(jobs, 1 if on_device and self.device.accelerator else max(self.count, 1))

    def _while_placed(self, stage: str, jobs: Sequence[Job], on_device: bool) -> Iterator[Any]:
        """Results as they come. Ends early if the jobs now belong on other workers."""
        stage_task, placement = work.with_options(name=stage), self._placement(on_device)
        stage_task.__name__ = stage  # type: ignore[attr-defined]  # dask names its tasks by it
        with dask.annotate(**placement):
            futures = [self.runner.submit(stage_task, {"job": job}) for job in jobs]
        waiting, woken = {future.wrapped_future: future for future in futures}, threading.Event()
        try:
            for wrapped in waiting:
                wrapped.add_done_callback(lambda _: woken.set())
            while waiting:
                quiet = not woken.wait(PLACEMENT_SECONDS)
                woken.clear()
                for done in [wrapped for wrapped in waiting if wrapped.done()]:
                    yield waiting.pop(done).result()
                if quiet and "workers" in placement and placement != self._placement(on_device):
                    return
        except KilledWorker:
            raise HbowError(
                f"Workers keep dying in the stage '{stage}', most likely for lack of memory; "
                "use fewer --workers or --set shard_images=128."
            ) from None
        except DamagedError:
            for future in futures:  # what they finish is kept for the next attempt
                future.wait()
            raise
        finally:
            self.client.cancel(list(waiting))

    def _placement(self, on_device: bool) -> dict[str, Any]:
        """dask cannot ask for the lack of a resource, so other work names its workers."""
        if on_device and self.device.accelerator:
            return {"resources": {cluster.GPU_RESOURCE: 1}}
        others = cluster.workers(self.client, with_gpu=False)
        return {"workers": others} if others and cluster.workers(self.client, with_gpu=True) else {}


@contextmanager
def fan_out(address: str, choice: DeviceChoice, local: bool = False) -> Iterator[FanOut]:
    with DaskTaskRunner(address=address) as runner:
        yield FanOut(runner.client, runner, *cluster.choose_device(runner.client, choice), local)
