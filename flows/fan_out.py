"""Jobs as Prefect tasks on dask workers."""

import ctypes
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import dask
from distributed import Client, KilledWorker
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect_dask import DaskTaskRunner
from threadpoolctl import threadpool_limits

from flows import cluster
from flows.progress import progress_bar
from flows.request import DeviceChoice
from hbow_tasks.backend import Device
from hbow_tasks.errors import HbowError
from hbow_tasks.stages.run import Job
from storage.errors import DamagedError

POLL_SECONDS = 0.05
POLLS_A_PLACEMENT = 40


# The store is the cache.
@task(task_run_name="{job.name}", cache_policy=NO_CACHE, persist_result=False)
def work(job: Job) -> Any:
    threadpool_limits(1)
    _keep_freed_memory()
    return job.work()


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

    @property
    def count(self) -> int:
        return len(cluster.workers(self.client, with_gpu=False))

    def map(self, stage: str, jobs: Sequence[Job], on_device: bool) -> list[Any]:
        get_run_logger().info("%s: %d tasks to compute", stage, len(jobs))
        results: dict[int, Any] = {}
        with progress_bar(stage, len(jobs)) as advance:
            while left := {i: job for i, job in enumerate(jobs) if i not in results}:
                for number, result in self._while_placed(stage, left, on_device):
                    results[number] = result
                    advance(1)
        return [results[number] for number in range(len(jobs))]

    def _while_placed(
        self, stage: str, jobs: Mapping[int, Job], on_device: bool
    ) -> Iterator[tuple[int, Any]]:
        """Results as they come. Ends early if the jobs now belong on other workers."""
        stage_task, placement = work.with_options(name=stage), self._placement(on_device)
        stage_task.__name__ = stage  # type: ignore[attr-defined]  # dask names its tasks by it
        with dask.annotate(**placement):
            futures = {i: self.runner.submit(stage_task, {"job": job}) for i, job in jobs.items()}
        waiting = {future.wrapped_future: number for number, future in futures.items()}
        try:
            for poll in count(1):
                named = "workers" in placement and poll % POLLS_A_PLACEMENT == 0
                if not waiting or (named and placement != self._placement(on_device)):
                    return
                time.sleep(POLL_SECONDS)
                for done in [future for future in waiting if future.done()]:
                    number = waiting.pop(done)
                    yield number, futures[number].result()
        except KilledWorker:
            raise HbowError(
                f"Workers keep dying in the stage '{stage}', most likely for lack of memory; "
                "use fewer --workers or --set shard_images=128."
            ) from None
        except DamagedError:
            for future in futures.values():  # what they finish is kept for the next attempt
                future.wait()
            raise
        finally:
            self.client.cancel(list(waiting))

    def _placement(self, on_device: bool) -> dict[str, Any]:
        """dask cannot ask for the lack of a resource, so other work names its workers."""
        if on_device and self.device == "gpu":
            return {"resources": {cluster.GPU: 1}}
        others = cluster.workers(self.client, with_gpu=False)
        return {"workers": others} if others and cluster.workers(self.client, with_gpu=True) else {}


@contextmanager
def fan_out(address: str, choice: DeviceChoice) -> Iterator[FanOut]:
    with DaskTaskRunner(address=address) as runner:
        yield FanOut(runner.client, runner, *cluster.choose_device(runner.client, choice))
