"""Loaded by each local worker as it starts, while the Prefect server is starting too."""

import signal
import threading
from importlib import import_module


def dask_setup(worker: object) -> None:
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the command stops its workers
    import_module("flows.fan_out")
    import_module("hbow_tasks.stages.pipeline")
