"""The dask cluster: joined or started, and checked before it is given work."""

import asyncio
import logging
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from hbow.flows.request import DeviceChoice, Where
from hbow.flows.runtime.prefect_server import drain, unreachable
from hbow.flows.runtime.worker_start import begin_importing
from hbow.storage import files
from hbow.tasks.errors import InputError
from hbow.tasks.kernels import CPU, GPU, Device, gpu_name

GPU_RESOURCE = "GPU"
WORKER_WAIT_SECONDS = 60
MOST_DEFAULT_WORKERS = 8  # each costs start-up time and up to a gigabyte


@contextmanager
def connect(where: Where) -> Iterator[Client]:
    with ExitStack() as stack:
        address = where.scheduler or stack.enter_context(_local_cluster(where)).scheduler_address
        try:
            client = stack.enter_context(Client(address, timeout=10))
        except (OSError, ValueError):
            raise InputError(
                f"No dask scheduler answers at {address}; start one, or leave out --scheduler."
            ) from None
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers; start some.") from None
        yield client
        if not where.scheduler:
            client.run(asyncio.to_thread, drain, on_error="ignore")


def workers(client: Client, with_gpu: bool) -> list[str]:
    known = client.scheduler_info(n_workers=-1)["workers"]
    return [
        name
        for name, facts in known.items()
        if bool(facts["resources"].get(GPU_RESOURCE)) == with_gpu
    ]


def choose_device(client: Client, choice: DeviceChoice) -> tuple[Device, str]:
    """The device and its name. Asking first matters: dask would wait for a GPU for ever."""
    advertised = workers(client, with_gpu=True)
    if choice == "cpu" or (choice == "auto" and not advertised):
        return CPU, "cpu"
    if not advertised:
        raise InputError(
            "--device gpu was given, but no worker has a GPU; start one with "
            "`dask worker --resources GPU=1`, or use --device cpu."
        )
    names = client.run(_gpu_name, workers=advertised)
    if lacking := [worker for worker, name in names.items() if not name]:
        raise InputError(
            f"The worker {lacking[0]} advertises a GPU, but cupy finds none there; install the "
            "`gpu` or `gpu13` extra on it, or use --device cpu."
        )
    return GPU, f"gpu ({', '.join(sorted(set(names.values())))})"


def _gpu_name() -> str | None:
    """A worker imports this package first, and so sets its variables before cupy reads them."""
    return gpu_name()


def check_workers(client: Client, api_url: str, store: str, samples: Mapping[str, str]) -> None:
    """That all workers run this hbow and reach Prefect, the store and each folder's sample file."""
    probe = f"{store}/probe-{uuid.uuid4().hex}"
    files.write(probe, b"probe")
    try:
        wanted = {f"the store {store}": probe, **samples}
        found = client.run(_problem, version("hbow"), api_url, wanted, on_error="return")
    except (ImportError, RuntimeError) as error:
        found = {"": error}
    finally:
        filesystem, path = files.locate(probe)
        filesystem.rm_file(path)
    for worker, problem in found.items():
        if isinstance(problem, BaseException):
            problem = f"cannot run hbow ({problem}); install it on the workers and the scheduler"
        if problem:
            raise InputError(f"The worker {worker} {problem}.".replace("  ", " "))


def _problem(client_version: str, api_url: str, wanted: Mapping[str, str]) -> str | None:
    if version("hbow") != client_version:
        return f"has hbow {version('hbow')}; install {client_version} there, as here"
    for name, url in wanted.items():
        filesystem, path = files.locate(url)
        try:
            filesystem.info(path)
        except Exception as error:  # botocore's errors share no base with OSError
            if files.is_url(url):
                return f"cannot reach {name} ({error}); give it the same AWS_* variables as here"
            return f"cannot see {name}; put it on S3, or mount it at the same path on every worker"
    if unreachable(api_url):
        return "cannot reach the Prefect server; set PREFECT_API_URL to one that workers can reach"
    return None


@contextmanager
def _local_cluster(where: Where) -> Iterator[Any]:
    begin_importing()
    settings = {
        "distributed.scheduler.no-workers-timeout": "5 minutes",
        # Diagnostics for a dashboard that is not served, which take a twentieth of a core.
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1 s",
        "distributed.admin.system-monitor.interval": "10 s",
        "distributed.worker.multiprocessing-method": "forkserver",
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,  # dask cannot spill a task's arrays, only kill the task
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        count = where.workers or min(CPU_COUNT, MOST_DEFAULT_WORKERS)
        cluster.scale(count)
        if where.device != "cpu" and gpu_name():
            options = {**cluster.new_spec["options"], "resources": {GPU_RESOURCE: 1}}
            cluster.worker_spec["gpu"] = {**cluster.new_spec, "options": options}
            cluster.scale(count := count + 1)
        cluster.wait_for_workers(count, timeout=3 * WORKER_WAIT_SECONDS)
        yield cluster
