"""The coders that the paper compares with, learned by scikit-learn.

Each keeps its dictionary in the RBM's shape: the nearest centre c of x has the largest
2 c.x - |c|², which is a weight and a bias.
"""

import warnings

import numpy as np

from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Layer

NEIGHBOURS = 5  # the centres or atoms that share an input
SOFTNESS = 10.0  # β of exp(-β distance²), for inputs of unit length
PENALTY = 0.15  # the lasso's λ while atoms are learned, for inputs of unit length
ATOM_SAMPLES = 10_000


def learn(samples: np.ndarray, unit: float, settings: Layer, seed: int) -> Rbm:
    # Imported here: scikit-learn takes most of a second, which `predict` should not pay.
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.decomposition import MiniBatchDictionaryLearning

    inputs = samples.astype(np.float32) * unit
    shrink = 1 / max(float(np.linalg.norm(inputs, axis=1).max()), 1e-6)
    inputs *= shrink
    words, seed, no_bias = settings.codewords, seed % 2**32, np.zeros(inputs.shape[1], np.float32)
    with warnings.catch_warnings(action="ignore"):  # both warn of the few passes that they get
        if settings.coder == "sparse-coding":
            learner = MiniBatchDictionaryLearning(
                words, alpha=PENALTY, max_iter=settings.epochs, random_state=seed
            )
            chosen = np.random.default_rng(seed).permutation(len(inputs))[:ATOM_SAMPLES]
            atoms = learner.fit(inputs[chosen]).components_.astype(np.float32)
            return Rbm(atoms.T, np.zeros(words, np.float32), no_bias)
        means = MiniBatchKMeans(
            words, init="random", n_init=1, batch_size=2048, max_iter=3, random_state=seed
        )
        centres = means.fit(inputs).cluster_centers_
    return Rbm(2 * shrink * centres.T, -(centres**2).sum(axis=1), no_bias)


def assign(closeness: np.ndarray, hard: bool) -> np.ndarray:
    """One-hot codes, or Liu et al.'s soft assignment among the nearest centres."""
    count = 1 if hard else min(NEIGHBOURS, closeness.shape[1])
    nearest = np.argpartition(closeness, -count, axis=1)[:, -count:]
    near = np.take_along_axis(closeness, nearest, axis=1)
    shares = np.exp(SOFTNESS * (near - near.max(axis=1, keepdims=True)))
    codes = np.zeros(closeness.shape, np.float32)
    np.put_along_axis(codes, nearest, shares / shares.sum(axis=1, keepdims=True), axis=1)
    return codes


def sparse_codes(correlations: np.ndarray, atom_gram: np.ndarray) -> np.ndarray:
    """The sizes of the coefficients of orthogonal matching pursuit."""
    from sklearn.linear_model import orthogonal_mp_gram

    with warnings.catch_warnings(action="ignore"):  # a blank patch ends its pursuit early
        codes = orthogonal_mp_gram(
            atom_gram,
            correlations.T,
            n_nonzero_coefs=min(NEIGHBOURS, len(atom_gram)),
            copy_Gram=False,
        )
    return np.abs(codes.T, order="C").astype(np.float32).reshape(correlations.shape)
