import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.decomposition import sparse_encode

from hbow_tasks import pooling
from hbow_tasks.coding import byte_product, hierarchy
from hbow_tasks.coding.activation import activate, activate_plainly, rough_sigmoid
from hbow_tasks.coding.encoder import Coder, Encoder, input_unit
from hbow_tasks.coding.low_rank import LowRank
from hbow_tasks.coding.neighbourhood import Window, aggregate, shape_above
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config, Layer, Pooling

STACKS = [
    [{}],
    [{"span": 2, "gap": 2}],
    [{"span": 2, "gap": 2}, {"pool": 2, "span": 2, "gap": 2, "stride": 2}],
    [{"stride": 2}, {"pool": 2}, {"span": 2}],
]


def network(stack, competition=False):
    layers = [Layer(codewords=10 + i, **layer) for i, layer in enumerate(stack)]
    config = Config(layers=layers, pooling=Pooling(competition=competition))
    rng = np.random.default_rng(0)
    return config, [
        Rbm(*(rng.normal(0, 4 / shapes[0][0] ** 0.5, size).astype("f") for size in shapes))
        for shapes in hierarchy.shapes(config)
    ]


def descriptors(rows, columns):
    bins = np.random.default_rng(rows).random((rows, columns, 128)) ** 3
    return np.rint(512 * bins / np.linalg.norm(bins, axis=2, keepdims=True)).astype(np.uint8)


def plain_inputs(grid, layer):
    reach = layer.pool + (layer.span - 1) * layer.gap
    starts = np.arange(layer.span) * layer.gap
    return np.array(
        [
            [
                np.concatenate(
                    [
                        grid[y + i :, x + j :][: layer.pool, : layer.pool].max(axis=(0, 1))
                        for i in starts
                        for j in starts
                    ]
                )
                for x in range(0, grid.shape[1] - reach + 1, layer.stride)
            ]
            for y in range(0, grid.shape[0] - reach + 1, layer.stride)
        ]
    )


def plain_signature(grid, config, dictionary):
    codes = grid * input_unit(config, 0)
    for layer, rbm in zip(config.layers, dictionary, strict=True):
        codes = expit(plain_inputs(codes, layer) @ rbm.weights + rbm.hidden_bias)
    if config.pooling.competition:
        codes /= np.linalg.norm(codes, axis=2, keepdims=True)
    levels = []
    for side in config.pooling.grids:
        levels.append(level := np.zeros((side, side, codes.shape[2])))
        for y, x in np.ndindex(codes.shape[:2]):
            cell = int((y + 0.5) * side / codes.shape[0]), int((x + 0.5) * side / codes.shape[1])
            level[cell] = np.maximum(level[cell], codes[y, x])
    signature = np.concatenate([level.ravel() for level in levels])
    return signature / signature.max() * 127


@pytest.mark.parametrize("competition", [False, True])
@pytest.mark.parametrize("stack", STACKS)
def test_signatures_agree_with_plain_floats(stack, competition):
    config, dictionary = network(stack, competition)
    grids = [descriptors(17, 12), descriptors(7, 30)]
    for grid, found in zip(grids, Encoder(dictionary, config).signatures(grids), strict=True):
        error = np.abs(found - plain_signature(grid, config, dictionary)).max()
        assert error < 1.6


@pytest.mark.parametrize("stack", STACKS)
def test_a_signature_does_not_depend_on_its_batch(stack):
    config, dictionary = network(stack, competition=True)
    encoder, grids = Encoder(dictionary, config), [descriptors(1, 1), descriptors(90, 70)]
    together = encoder.signatures(grids)
    assert together.shape == (2, config.signature_length) and together.any(axis=1).all()
    assert np.array_equal(together, [encoder.signatures([grid])[0] for grid in grids])


@pytest.mark.parametrize("stack", STACKS)
def test_a_window_gives_what_the_whole_grid_does(stack):
    config, dictionary = network(stack)
    window, encoder = Window(config.layers), Encoder(dictionary[:-1], config)
    codes = grid = descriptors(window.side, window.side)
    for coder in encoder.coders:
        shape = shape_above(codes, coder.layer)
        codes = coder.code_bytes(coder.grid_sums([codes])).reshape(*shape, -1)
    drawn = window.draw(grid, 5, np.random.default_rng(0))
    assert np.array_equal(
        encoder.next_inputs(drawn, window), aggregate(codes, config.layers[-1])[0]
    )


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 3), st.integers(1, 4))
@example(70, 90, 2, 2)
def test_sums_of_joined_inputs_are_exact_by_any_route(rows, columns, pool, gap):
    config, (rbm,) = network([{"span": 2, "pool": pool, "gap": gap}])
    layer, grid = config.layers[0], descriptors(rows, columns)
    found = np.concatenate(list(Coder(rbm, layer, 1, "cpu").grid_sums([grid])))
    weights = byte_product.quantise(rbm.weights.T)[0].astype(float)
    assert np.array_equal(found, aggregate(grid, layer).reshape(-1, 512) @ weights.T)


@pytest.mark.parametrize("competition", [False, True])
@pytest.mark.parametrize("rank", [32, 64, 96])
def test_weights_of_a_low_rank_lose_only_rounding(rank, competition):
    rng, grid = np.random.default_rng(0), descriptors(17, 12)
    config = Config(
        layers=[Layer(codewords=150, rank=rank)], pooling=Pooling(competition=competition)
    )
    weights = rng.normal(size=(128, rank)) @ rng.normal(0, 0.3 / rank**0.5, (rank, 150))
    rbm = Rbm(weights.astype("f"), rng.normal(-3, 1, 150).astype("f"), np.zeros(128, "f"))
    (found,) = Encoder([rbm], config).signatures([grid])
    wanted = plain_signature(grid, config, [rbm])
    assert np.linalg.norm(found - wanted) < 0.05 * np.linalg.norm(wanted)


@pytest.mark.parametrize("positions", [1, 47, 48, 49, 200])
@pytest.mark.parametrize("codewords", [1, 64, 151])
def test_fused_pooling_agrees_with_numpy(positions, codewords):
    rng, grid = np.random.default_rng(0), descriptors(1, positions)
    weights, bias = (rng.normal(0, 1, size).astype("f") for size in [(128, codewords), codewords])
    coder = Coder(Rbm(weights, bias, None), Layer(), 1 / 512, "cpu", rank=64)
    sums = coder.low_rank(grid[0]).astype(int) @ coder.low_rank.weights.T.astype(int)
    cells, wanted = rng.integers(0, 60, positions), np.zeros((60, codewords), "f")
    np.maximum.at(wanted, cells, activate_plainly(sums, coder.scale, coder.bias, True, rough=True))
    np.testing.assert_allclose(coder.pool([grid], cells, 60, True), wanted, rtol=3e-4)


@pytest.mark.parametrize("rank", [32, 64, 96])
def test_low_rank_sums_never_overflow(rank):
    """Not even where a codeword is the very descriptor that it meets, or its opposite."""
    sifts = descriptors(1, 20)[0]
    weights = np.hstack([sifts.T, -1.0 * sifts.T, np.zeros((128, 1))]).astype("f")
    coder = Coder(Rbm(weights, np.zeros(41, "f"), None), Layer(), 1, "cpu", rank)
    (found,) = coder.row_sums(sifts)
    wanted = coder.low_rank(sifts).astype(int) @ coder.low_rank.weights.T.astype(int)
    assert np.array_equal(found, wanted) and abs(wanted).max() > 2**14


def test_a_projection_is_the_same_by_any_route(monkeypatch):
    weights, sifts = np.random.default_rng(0).normal(size=(128, 90)), descriptors(1, 50)[0]
    compiled = LowRank(weights, 64, "cpu")(sifts)
    monkeypatch.setattr(byte_product.dot_tile, "supported", lambda: False)
    assert np.array_equal(compiled, LowRank(weights, 64, "cpu")(sifts)) and compiled.std() > 5


def test_the_rough_sigmoid_is_right_to_three_percent():
    logits = np.linspace(-25, 25, 5001)
    np.testing.assert_allclose(rough_sigmoid(logits), expit(logits), rtol=0.031)


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("competition", [False, True])
def test_the_compiled_activation_agrees_with_numpy(competition, rough):
    rng = np.random.default_rng(0)
    parts = rng.integers(-2000, 2000, (9, 77), np.int32), *rng.random((2, 77), np.float32) / 30
    wanted = activate_plainly(*parts, competition, rough)
    np.testing.assert_allclose(activate(*parts, competition, rough), wanted, rtol=3e-4, atol=1e-9)


def test_the_compiled_max_agrees_with_numpy():
    rng = np.random.default_rng(0)
    cells, values = rng.integers(0, 6, 50), rng.normal(size=(50, 33)).astype("f")
    found, wanted = np.zeros((2, 7, 33), "f")
    pooling.max_into(found, cells, values)
    np.maximum.at(wanted, cells, values)
    assert np.array_equal(found, wanted)


@pytest.mark.parametrize("competition", [False, True])
def test_overlapping_windows_take_the_max_of_codes_under_a_bell(competition):
    config, dictionary = network([{}])
    settings = Pooling(competition=competition, grids=[4, 1], overlap=0.8)
    grid, config = descriptors(12, 12), config.model_copy(update={"pooling": settings})
    codes = expit(grid / 256 @ dictionary[0].weights + dictionary[0].hidden_bias)
    codes /= np.linalg.norm(codes, axis=2, keepdims=True) ** competition
    y, x = (np.indices((12, 12, 1))[:2] + 0.5) / 12
    wanted = np.ravel(
        [
            (codes * np.exp(-((y * n - i - 0.5) ** 2 + (x * n - j - 0.5) ** 2) / 1.28)).max((0, 1))
            for n in (4, 1)
            for i, j in np.ndindex(n, n)
        ]
    )
    (found,) = Encoder(dictionary, config).signatures([grid])
    assert np.abs(found - wanted / wanted.max() * 127).max() < 2.5


def test_the_compiled_weighted_max_agrees_with_numpy():
    rng = np.random.default_rng(0)
    parts = rng.random((3, 9, 37), "f"), rng.random((4, 9), "f").round(1)
    assert np.array_equal(pooling.weighted_max(*parts), pooling.weighted_max_plainly(*parts))


def baseline(coder):
    layer, samples = Layer(coder=coder, codewords=12), descriptors(20, 20).reshape(-1, 128)
    config = Config(layers=[layer])
    learned, _ = hierarchy.learn_layer(samples, 0, config, 0, "cpu")
    unit = input_unit(config, 0)
    coder = Coder(learned, layer, unit, "cpu")
    return learned, samples * unit, coder.codes(coder.product(samples))


@pytest.mark.parametrize(("coder", "shared_by"), [("kmeans-hard", 1), ("kmeans-soft", 5)])
def test_kmeans_codes_go_to_the_nearest_centres(coder, shared_by):
    learned, inputs, codes = baseline(coder)
    longest = np.linalg.norm(inputs, axis=1).max()
    distances = np.linalg.norm(inputs[:, None] / longest - learned.weights.T * longest / 2, axis=2)
    assert np.mean(codes.argmax(axis=1) == distances.argmin(axis=1)) > 0.9
    assert ((codes > 0).sum(axis=1) == shared_by).all()
    np.testing.assert_allclose(codes.sum(axis=1), 1, rtol=1e-5)


def test_sparse_codes_are_those_of_matching_pursuit():
    learned, inputs, codes = baseline("sparse-coding")
    wanted = sparse_encode(inputs, learned.weights.T, algorithm="omp", n_nonzero_coefs=5)
    assert np.median(np.abs(codes - np.abs(wanted)).max(axis=1)) < 0.05 * np.abs(wanted).max()


def test_the_compiled_winners_agree_with_numpy_even_on_ties():
    rng = np.random.default_rng(0)
    codes, window = rng.integers(0, 3, (30, 70)).astype("f"), rng.integers(0, 3, 30).astype("f")
    codes[:, 0], window[0] = 0, 0
    inside = np.flatnonzero(window)
    plain = inside[(window[inside, None] * codes[inside]).argmax(axis=0)]
    assert np.array_equal(pooling.winners(codes, window), plain)
