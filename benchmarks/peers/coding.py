"""Learning, encoding and the SVM of `sift-shallow`, on one core."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.neural_network import BernoulliRBM
from sklearn.svm import LinearSVC

from benchmarks.peers.pairs import Comparison, in_turn, seconds
from hbow_tasks import config_reader, pooling
from hbow_tasks.classify import gram, svm
from hbow_tasks.coding import rbm, training
from hbow_tasks.coding.encoder import Encoder, input_unit
from hbow_tasks.config import Pooling
from hbow_tasks.signatures import normalised

CONFIG = config_reader.build(config_reader.preset_settings("sift-shallow"))
UNIT = np.float32(input_unit(CONFIG, 0))
EPOCH_SAMPLES = 25_600
PENALTY = 0.15  # the λ of Yang et al.'s sparse coding of unit SIFTs, which the paper times


def samples_of(grids: Sequence[np.ndarray], count: int) -> np.ndarray:
    rows = np.concatenate([grid.reshape(-1, 128) for grid in grids])
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def epoch(grids: Sequence[np.ndarray]) -> Iterator[Comparison]:
    samples, layer = samples_of(grids, EPOCH_SAMPLES), CONFIG.layers[0]
    floats, peer = samples * UNIT, BernoulliRBM(layer.codewords, batch_size=layer.batch, n_iter=1)
    assert (
        peer.fit(floats).components_.T.shape
        == training.train(samples, UNIT, layer, 0)[0].weights.shape
    )
    assert peer.components_.dtype == np.float32
    times = in_turn(lambda: training.train(samples, UNIT, layer, 0), lambda: peer.fit(floats))
    yield Comparison("RBM epoch, 25,600 × 128 → 2,048", "scikit-learn's `BernoulliRBM`", *times)


def encoding(grids: Sequence[np.ndarray], layer: rbm.Rbm) -> Iterator[Comparison]:
    work, some = "Encoding and pooling an image", grids[:40]
    encoder, weights = Encoder([layer], CONFIG), layer.weights
    encoder.signatures(some[:1])
    floats = [grid.reshape(-1, 128) * UNIT for grid in some]
    out = np.empty((max(map(len, floats)), weights.shape[1]), np.float32)
    times = in_turn(
        lambda: [encoder.signatures([grid]) for grid in some],
        lambda: [np.matmul(rows, weights, out=out[: len(rows)]) for rows in floats],
        len(some),
    )
    yield Comparison(work, "The bare float32 product", *times)

    name, code = _sparse_coder(samples_of(grids, 20_000) * UNIT / 2, weights.shape[1])
    few, levels = some[:20], pooling.profiles(CONFIG.pooling)
    cells = np.concatenate(
        [16 * i + pooling.finest_cells(*g.shape[:2], 4) for i, g in enumerate(few)]
    )

    def theirs() -> np.ndarray:
        finest = np.zeros((len(few), 16, weights.shape[1]), np.float32)
        rows, words, sizes = code(np.concatenate(floats[: len(few)]) / 2)
        np.maximum.at(finest.reshape(-1, weights.shape[1]), (cells[rows], words), abs(sizes))
        return pooling.pyramid(finest, levels)

    assert theirs().shape == encoder.signatures(few).shape
    plain = Encoder([layer], CONFIG.model_copy(update={"pooling": Pooling(competition=False)}))
    for title, ours in {
        work: encoder,
        "The same without competition, as in the paper": plain,
    }.items():
        ours.signatures(few)
        times = in_turn(lambda e=ours: [e.signatures([grid]) for grid in few], theirs, len(few))
        yield Comparison(title, f"Sparse coding, {name}", *times)


def _sparse_coder(samples: np.ndarray, words: int) -> tuple[str, Callable[[np.ndarray], tuple]]:
    """A name, and a function from descriptors to the rows, words and sizes of their codes."""
    if find_spec("spams"):
        import spams

        options = {"lambda1": PENALTY, "numThreads": 1}
        atoms = spams.trainDL(
            np.asfortranarray(samples.T), K=words, iter=100, verbose=False, **options
        )
        products = np.asfortranarray(atoms.T @ atoms)

        def lasso(rows: np.ndarray) -> tuple:
            codes = spams.lasso(rows.T, Q=products, q=(rows @ atoms).T, **options).tocoo()
            return codes.col, codes.row, codes.data

        return "SPAMS's lasso", lasso
    atoms = samples[:words] / (np.linalg.norm(samples[:words], axis=1, keepdims=True) + 1e-9)

    def lars(rows: np.ndarray) -> tuple:
        with warnings.catch_warnings(action="ignore"):
            codes = sparse_encode(rows, atoms, alpha=PENALTY)
        return *codes.nonzero(), codes[codes != 0]

    return "scikit-learn's lasso", lars


def trials(signatures: np.ndarray, labels: np.ndarray, per_class: int) -> Iterator[Comparison]:
    """The trials are alike, so a round times one and counts it ten times, with one Gram matrix."""
    gram.cosines(signatures[:9], signatures[:9])
    found: list[np.ndarray] = []
    shared = seconds(lambda: found.append(gram.cosines_among(signatures)))
    rows, classes, ours, theirs = normalised(signatures), labels.max() + 1, [], []
    for rng in map(np.random.default_rng, range(3)):
        train = np.concatenate(
            [rng.permutation(np.flatnonzero(labels == c))[:per_class] for c in range(classes)]
        )
        train, test = rng.permutation(train), np.setdiff1d(range(len(labels)), train)

        def by_gram(train: np.ndarray = train, test: np.ndarray = test) -> None:
            linear = svm.fit_gram(
                found[0][train][:, train], svm.Problem(labels[train], classes, 10)
            )
            found.append(linear.scores(found[0][test][:, train]).argmax(axis=1))

        def by_peer(train: np.ndarray = train, test: np.ndarray = test) -> None:
            peer = LinearSVC(C=10, dual=True, tol=0.1)  # liblinear's own tolerance
            found.append(peer.fit(rows[train], labels[train]).predict(rows[test]))

        ours.append(shared + 10 * seconds(by_gram))
        theirs.append(10 * seconds(by_peer))
        assert np.mean(found[-1] == found[-2]) > 0.9
    yield Comparison(
        "Ten SVM trials, 1,500 training and 300 test images", "`LinearSVC`", ours, theirs
    )
