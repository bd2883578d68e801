"""The one way that a CPU kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile at first use, and keep the machine code for later processes."""
    options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder for its cache
        return cast(Function, numba.njit(**options)(function))


@intrinsic
def _larger(typing_context: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, build: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        maximum = build.module.declare_intrinsic(
            "llvm.maxnum", [kind], ir.FunctionType(kind, [kind] * 2)
        )
        return build.call(maximum, values, fastmath=("fast",))

    return numba.float32(numba.float32, numba.float32), generate


# For kernels: `a[i] = max(a[i], b)` compiles to a masked store, which is slow on AMD processors.
larger = cast(Callable[[Any, Any], Any], _larger)
