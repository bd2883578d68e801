"""The GPU kernels' own C, built for the CPU, which checks their logic on any machine."""

import ctypes
import subprocess

import numpy as np
import pytest

from hbow.tasks.kernels.device import Device
from hbow.tasks.kernels.gpu import KERNELS
from hbow.tasks.rbm import rank_targets
from tests.servers import program

C_TYPES = {"T": "float", "float32": "float", "int32": "int"}


def run_on_cpu(name, folder, *arrays):
    """As cupy does: a raw parameter is the whole array, and any other is its element `i`."""
    *lists, body = KERNELS[name]
    parameters = [parameter.split() for parameter in ",".join(lists).split(",")]
    names = "".join(
        f"#define {p[-1]} {p[-1]}_{'' if p[0] == 'raw' else '[i]'}\n" for p in parameters
    )
    header = ", ".join(f"{C_TYPES[p[-2]]} *{p[-1]}_" for p in parameters)
    loop = f"for (long i = 0; i < {arrays[-1].size}; ++i) {{ {body} }}"
    (folder / "kernel.c").write_text(f"#include <math.h>\n{names}void run({header}) {{ {loop} }}")
    command = [program("cc"), "-shared", "-fPIC", "kernel.c", "-o", "kernel.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    given = [
        array if p[0] == "raw" else np.broadcast_to(array, arrays[-1].shape).copy()
        for p, array in zip(parameters, arrays, strict=True)
    ]
    ctypes.CDLL(folder / "kernel.so").run(*(a.ctypes.data_as(ctypes.c_void_p) for a in given))
    return given[-1]


@pytest.fixture
def values():
    return np.random.default_rng(0).integers(0, 64, (40, 70)).astype("f") / 64  # with many ties


@pytest.mark.parametrize(("axis", "stride"), [(0, 70), (1, 1)])
def test_rank_targets(values, tmp_path, axis, stride):
    law = rank_targets.power_law(length := values.shape[axis], 0.1)
    sizes = np.int32([length, stride, len(law)])
    found = run_on_cpu("rank_targets", tmp_path, values, *sizes[:2], law, sizes[2], values)
    plain = rank_targets.sparse_targets if axis else rank_targets.selective_targets
    assert np.array_equal(found, plain(values, 0.1))


def test_activate(values, tmp_path):
    parts = values * 99 - 50, values[0], values[1]
    found = run_on_cpu("activate", tmp_path, *parts, values)
    np.testing.assert_allclose(found, Device().activate(*parts, False), rtol=1e-5)


def test_mix(values, tmp_path):
    found = run_on_cpu("mix", tmp_path, values, values[::-1], np.float32(0.25), values)
    np.testing.assert_allclose(found, 0.75 * values + 0.25 * values[::-1])


def test_ascend(values, tmp_path):
    found = run_on_cpu("ascend", tmp_path, values, *np.float32([2, 0.5]), values[0], values[::-1])
    np.testing.assert_allclose(found, values[::-1] + 0.5 * values[0] + 2 * values)
