"""What every local worker needs, loaded once before they are forked."""

import gc
from importlib import import_module

from flows.worker_start import set_numba_up

gc.disable()  # imports make no garbage worth the search
for name in (
    "distributed.nanny",
    "prefect.task_engine",
    "flows.fan_out",
    "hbow_tasks.stages.pipeline",
):
    import_module(name)
set_numba_up()
gc.freeze()  # collections then leave the shared pages alone
gc.enable()
