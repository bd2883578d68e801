import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbow_tasks.coding import dot_tile
from hbow_tasks.coding.byte_product import ByteProduct, quantise


@pytest.fixture(params=["tiles", "floats"], scope="module")
def route(request):
    if request.param == "tiles" and not dot_tile.supported():
        pytest.skip("needs AVX2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dot_tile, "supported", lambda: request.param == "tiles")
        yield


@given(st.integers(1, 20), st.sampled_from([1, 3, 128, 513, 2052]), st.integers(1, 140))
def test_is_exact(route, rows, inputs, outputs):
    rng = np.random.default_rng([rows, inputs, outputs])
    left = rng.integers(0, 256, (rows, inputs), np.uint8)
    right = rng.integers(-127, 128, (outputs, inputs), np.int8)
    assert np.array_equal(ByteProduct(right)(left), left.astype(int) @ right.T.astype(int))


def test_the_largest_sum_does_not_overflow(route):
    sums = ByteProduct(np.full((2, 65536), -127, np.int8))(np.full((1, 65536), 255, np.uint8))
    assert sums.tolist() == [[-127 * 255 * 65536] * 2]


def test_rounding_is_within_half_a_step():
    weights = np.random.default_rng(0).normal(size=(5, 40)) * [[0], [1e-3], [1], [9], [400]]
    rounded, step = quantise(weights)
    assert (np.abs(rounded * step[:, None] - weights) <= 0.501 * step[:, None]).all()


@given(st.integers(1, 400), st.sampled_from([1, 3, 126, 128]), st.integers(1, 140))
def test_narrow_sums_are_exact_up_to_their_bound(route, rows, inputs, outputs):
    rng = np.random.default_rng([rows, inputs, outputs])
    left = rng.random((rows, inputs))
    left = (137 * left / np.linalg.norm(left, axis=1, keepdims=True)).astype(np.uint8)
    right, _ = quantise(
        np.vstack([left[0], -1.0 * left[0], rng.normal(size=(outputs, inputs))]), 239
    )
    assert np.linalg.norm(right, axis=1).max() <= 239
    found = ByteProduct(right, narrow=True)(left)
    assert np.array_equal(found, left.astype(int) @ right.T.astype(int))
