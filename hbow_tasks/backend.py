"""numpy or cupy: the maths takes its namespace from the arrays that it is given."""

import os
from functools import cache
from importlib import import_module
from typing import Any, Literal

import numpy as np

from hbow_tasks.errors import InputError

Array = Any  # a numpy or a cupy array
Device = Literal["cpu", "gpu"]

# cupy then multiplies float32 on tensor cores. Their 11 bits hold a byte, so codes stay exact.
os.environ.setdefault("CUPY_TF32", "1")


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else import_module("cupy")


def to_device(array: np.ndarray, device: Device) -> Array:
    return import_module("cupy").asarray(array) if device == "gpu" else array


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()


@cache
def gpu_name() -> str | None:
    """The first GPU that cupy can use. Importing cupy succeeds without one, so ask."""
    try:
        runtime = import_module("cupy").cuda.runtime
        return runtime.getDeviceProperties(0)["name"].decode() if runtime.getDeviceCount() else None
    except (ImportError, RuntimeError):
        return None


def resolve_device(choice: str) -> Device:
    """For work on this machine."""
    if choice not in ("auto", "cpu", "gpu"):
        raise InputError(f"The device cannot be {choice!r}; give 'auto', 'cpu' or 'gpu'.")
    if choice == "gpu" and not gpu_name():
        raise InputError(
            "The device 'gpu' was asked for, but cupy finds no GPU; install the `gpu` or `gpu13` "
            "extra on a machine with one, or use the device 'cpu'."
        )
    return "gpu" if choice != "cpu" and gpu_name() else "cpu"


def images_that_fit(device: Device, image_bytes: int) -> int:
    """Images to encode at once: one on a CPU, and an eighth of a GPU's free memory."""
    if device == "cpu":
        return 1
    return min(max(_free_bytes() // 8 // image_bytes, 1), 256)


def _free_bytes() -> int:
    """With what cupy holds for reuse."""
    cupy = import_module("cupy")
    return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())


def rows_that_fit(like: Array, row_bytes: int) -> int:
    """Rows in a working block: what a CPU's cache holds, or an eighth of a GPU's free memory."""
    budget = 1536 * 1024 if isinstance(like, np.ndarray) else _free_bytes() // 8
    return max(budget // row_bytes, 48)
