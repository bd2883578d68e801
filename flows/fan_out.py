"""Jobs as Prefect tasks on dask workers."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask
from distributed import Client, KilledWorker, as_completed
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

    def map(self, stage: str, jobs: Sequence[Job], on_device: bool) -> list[Any]:
        get_run_logger().info("%s: %d tasks to compute", stage, len(jobs))
        stage_task = work.with_options(name=stage)
        stage_task.__name__ = stage  # type: ignore[attr-defined]  # dask names its tasks by it
        with dask.annotate(**self._placement(on_device)):
            futures = [self.runner.submit(stage_task, {"job": job}) for job in jobs]
        waiting = {future.wrapped_future: future for future in futures}
        try:
            with progress_bar(stage, len(jobs)) as advance:
                for done in as_completed(waiting, loop=self.client.loop):
                    waiting[done].result()  # or a failure would pass unseen
                    advance(1)
            return [future.result() for future in futures]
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
        if on_device and self.device == "gpu":
            return {"resources": {cluster.GPU: 1}}
        if cluster.workers(self.client, with_gpu=True):
            others = cluster.workers(self.client, with_gpu=False)
            return {"workers": others, "allow_other_workers": True} if others else {}
        return {}


@contextmanager
def fan_out(address: str, choice: DeviceChoice) -> Iterator[FanOut]:
    with DaskTaskRunner(address=address) as runner:
        yield FanOut(runner.client, runner, *cluster.choose_device(runner.client, choice))
