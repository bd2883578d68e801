"""cupy beside numpy. These import only the maths: `pytest -m gpu tests/hbow_tasks/test_gpu.py`."""

import numpy as np
import pytest

from hbow_tasks.backend import to_device, to_host
from hbow_tasks.coding import fine_tuning, hierarchy
from hbow_tasks.coding.byte_product import ByteProduct
from hbow_tasks.coding.encoder import Encoder
from hbow_tasks.coding.rank_targets import joint_targets
from hbow_tasks.descriptors.dense_sift import dense_sift
from tests.pictures import PATTERNS, pixels, small_config

pytestmark = pytest.mark.gpu


def learned(config, device):
    grids = [dense_sift(pixels(p, seed), config.descriptor) for p in PATTERNS for seed in range(6)]
    layers = []
    for depth in range(len(config.layers)):
        samples = hierarchy.sample(enumerate(grids), len(grids), layers, config, 0, device)
        layers.append(hierarchy.learn_layer(samples, depth, config, 0, device)[0])
    return grids, layers


def assert_alike(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert np.corrcoef(a.weights.ravel(), b.weights.ravel())[0, 1] > 0.95


def test_the_product_is_exact():
    rng = np.random.default_rng(0)
    left, right = (
        rng.integers(0, 256, (70, 2052), np.uint8),
        rng.integers(-127, 128, (33, 2052), np.int8),
    )
    found = ByteProduct(to_device(right, "gpu"))(to_device(left, "gpu"))
    assert np.array_equal(to_host(found), ByteProduct(right)(left))


def test_rank_targets():
    values = np.random.default_rng(0).random((256, 500), np.float32)
    found = to_host(joint_targets(to_device(values, "gpu"), 0.02, 0.05))
    np.testing.assert_allclose(found, joint_targets(values, 0.02, 0.05), atol=1e-6)


def test_training():
    assert_alike(learned(small_config(), "gpu")[1], learned(small_config(), "cpu")[1])


@pytest.mark.parametrize("competition", [False, True])
@pytest.mark.parametrize("preset", ["sift-shallow", "macro-deep"])
def test_encoding(preset, competition):
    config = small_config(preset, {"pooling.competition": competition})
    grids, layers = learned(config, "gpu")
    on_gpu, on_cpu = (Encoder(layers, config, d).signatures(grids) for d in ("gpu", "cpu"))
    assert np.abs(on_gpu.astype(int) - on_cpu).max() <= 1


def test_residual_codes():
    config = small_config("fast")
    grids, layers = learned(config, "gpu")
    on_gpu, on_cpu = (Encoder(layers, config, d).signatures(grids) for d in ("gpu", "cpu"))
    assert np.corrcoef(on_gpu.ravel(), on_cpu.ravel())[0, 1] > 0.98


def test_fine_tuning():
    config = small_config("sift-deep-supervised")
    grids, layers = learned(config, "cpu")
    labels = np.repeat(range(3), 6)
    assert_alike(
        *(fine_tuning.fine_tune(layers, grids, labels, config, 0, d)[0] for d in ("gpu", "cpu"))
    )
