"""Element-wise steps as one launch each, on cupy. Each is C for one output element, number `i`."""

from functools import cache
from importlib import import_module
from typing import Any

KERNELS = {
    "activate": (
        "T sums, float32 scale, float32 bias",
        "float32 code",
        "code = 1.0f / (1.0f + expf(fminf(-((float)sums * scale + bias), 30.0f)));",
    ),
    "activate_roughly": (
        "T sums, float32 scale, float32 bias",
        "float32 code",
        """
        const float power = -1.442695f * ((float)sums * scale + bias) - 0.043f;
        const float held = fminf(fmaxf(power, -40.0f), 40.0f), whole = floorf(held);
        code = 1.0f / (1.0f + (1.0f + held - whole) * exp2f(whole));
        """,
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
    "towards": (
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


@cache
def fused(name: str) -> Any:
    return import_module("cupy").ElementwiseKernel(*KERNELS[name], f"hbow_{name}")
