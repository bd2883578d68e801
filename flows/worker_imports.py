"""What every local worker needs, loaded once before they are forked."""

import gc

import distributed.nanny  # noqa: F401
import numpy as np
import prefect.task_engine  # noqa: F401

import flows.fan_out  # noqa: F401
import hbow_tasks.stages.pipeline  # noqa: F401
from hbow_tasks.signatures import lengths

lengths(np.zeros((1, 1), np.int8))  # the first kernel of a process sets numba up
gc.freeze()  # collections then leave the shared pages alone
