"""cupy beside numpy. These import only the maths: `pytest -m gpu tests/hbow_tasks/test_gpu.py`."""

import numpy as np
import pytest

from hbow.tasks.coders.stack import Stack
from hbow.tasks.descriptors.dense_sift import dense_sift
from hbow.tasks.kernels import CPU, GPU
from hbow.tasks.rbm.rank_targets import joint_targets
from tests.layers import first_channel, learned_stack
from tests.pictures import PATTERNS, pixels, small_config

pytestmark = pytest.mark.gpu


def learned(config, device):
    grids = [dense_sift(pixels(p, seed), config.descriptor) for p in PATTERNS for seed in range(6)]
    return grids, learned_stack(first_channel(config), grids, device).learned


def on_both(config, layers):
    return [Stack(first_channel(config), layers, device) for device in (GPU, CPU)]


def assert_alike(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert np.corrcoef(a["weights"].ravel(), b["weights"].ravel())[0, 1] > 0.95


def test_the_product_is_exact():
    rng = np.random.default_rng(0)
    left, right = (
        rng.integers(0, 256, (70, 2052), np.uint8),
        rng.integers(-127, 128, (33, 2052), np.int8),
    )
    found = GPU.byte_product(GPU.xp.asarray(right))(GPU.xp.asarray(left))
    assert np.array_equal(GPU.to_host(found), CPU.byte_product(right)(left))


def test_rank_targets():
    values = np.random.default_rng(0).random((256, 500), np.float32)
    found = GPU.to_host(joint_targets(GPU.xp.asarray(values), 0.02, 0.05))
    np.testing.assert_allclose(found, joint_targets(values, 0.02, 0.05), atol=1e-6)


def test_training():
    assert_alike(learned(small_config(), GPU)[1], learned(small_config(), CPU)[1])


@pytest.mark.parametrize("competition", [False, True])
@pytest.mark.parametrize("preset", ["sift-shallow", "macro-deep"])
def test_encoding(preset, competition):
    config = small_config(preset, {"pooling.competition": competition})
    grids, layers = learned(config, GPU)
    on_gpu, on_cpu = (stack.signatures(grids) for stack in on_both(config, layers))
    assert np.abs(on_gpu.astype(int) - on_cpu).max() <= 1


def test_residual_codes():
    config = small_config("fast")
    grids, layers = learned(config, GPU)
    on_gpu, on_cpu = (stack.signatures(grids) for stack in on_both(config, layers))
    assert np.corrcoef(on_gpu.ravel(), on_cpu.ravel())[0, 1] > 0.98


def test_fine_tuning():
    config = small_config("sift-deep-supervised")
    grids, layers = learned(config, CPU)
    labels = np.repeat(range(3), 6)
    assert_alike(
        *(s.fine_tuned(grids, labels, config.fine_tuning, 0)[0] for s in on_both(config, layers))
    )
