"""The device of cupy. Each kernel is one launch, and its C is for one output element, `i`."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from hbow.tasks.kernels.device import Array, Device

KERNELS = {
    "activate": (
        "T sums, float32 scale, float32 bias",
        "float32 code",
        "code = 1.0f / (1.0f + expf(fminf(-((float)sums * scale + bias), 30.0f)));",
    ),
    # Counting the larger values needs no sort, which would make the host wait for the device.
    "rank_targets": (
        "raw float32 values, int32 length, int32 stride, raw float32 law, int32 count",
        "float32 target",
        """
        const int place = (i / stride) % length;
        const long long first = i - (long long)place * stride;
        const float own = values[i];
        int above = 0;
        for (int k = 0; k < length && above < count; ++k) {
            const float other = values[first + (long long)k * stride];
            above += other > own || (other == own && k > place);
        }
        target = above < count ? law[count - 1 - above] : 0.0f;
        """,
    ),
    "mix": (
        "T hidden, T targets, T share",
        "T mixed",
        "mixed = hidden + share * (targets - hidden);",
    ),
    "ascend": (
        "T change, T rate, T momentum",
        "T velocity, T part",
        "velocity = momentum * velocity + rate * change; part += velocity;",
    ),
}


class Gpu(Device):
    torch_name = "cuda"
    accelerator = True

    @property
    def xp(self) -> Any:
        return import_module("cupy")

    def to_host(self, array: Array) -> np.ndarray:
        return array.get()

    def rows_at_once(self, row_bytes: int) -> int:
        return max(self._budget() // row_bytes, 48)

    def pictures_at_once(self, picture_bytes: int) -> int:
        return min(max(self._budget() // picture_bytes, 1), 256)

    def _budget(self) -> int:
        """An eighth of the free memory, with what cupy holds for reuse."""
        free = self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes()
        return int(free) // 8

    def activate(self, sums: Array, scale: Array, bias: Array, competition: bool) -> Array:
        codes = _compiled("activate")(sums, scale, bias)
        return self.unit_rows(codes) if competition else codes

    def add_by_rank(self, total: Array, values: Array, targets: np.ndarray, axis: int) -> None:
        values, law = self.xp.ascontiguousarray(values, np.float32), _resident(targets.tobytes())
        line = values.shape[axis], 1 if axis else values.shape[1]
        total += _compiled("rank_targets")(values, *line, law, len(law), self.xp.empty_like(values))

    def mix(self, start: Array, end: Array, share: float) -> Array:
        return _compiled("mix")(start, end, start.dtype.type(share))

    def ascend(
        self, part: Array, velocity: Array, gradient: Array, rate: float, momentum: float
    ) -> None:
        _compiled("ascend")(gradient, rate, momentum, velocity, part)


@cache
def gpu_name() -> str | None:
    """The first GPU that cupy can use. Importing cupy succeeds without one, so ask."""
    try:
        runtime = import_module("cupy").cuda.runtime
        return runtime.getDeviceProperties(0)["name"].decode() if runtime.getDeviceCount() else None
    except (ImportError, RuntimeError):
        return None


@cache
def _compiled(name: str) -> Any:
    return import_module("cupy").ElementwiseKernel(*KERNELS[name], f"hbow_{name}")


@cache
def _resident(floats: bytes) -> Array:
    return import_module("cupy").asarray(np.frombuffer(floats, np.float32))
