"""The restricted Boltzmann machine, on numpy or cupy: a function an equation of Goh et al."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding.activation import probabilities
from hbow_tasks.coding.gpu_kernels import fused
from hbow_tasks.coding.rank_targets import joint_targets, selective_targets, sparse_targets
from hbow_tasks.config import Layer
from hbow_tasks.errors import InputError

CURVE_POINTS = 40
LARGEST_WEIGHT = 1e4  # far past where every sigmoid has saturated
FEWEST_DIVIDED = 2**16  # weights; a smaller layer's products are over before a thread wakes
BLAS_ROWS = 12  # OpenBLAS's tile; a product that is cut elsewhere rounds differently

Start = Callable[[Callable[[], Any]], Callable[[], Any]]  # work -> what waits for its result


class Rbm(NamedTuple):
    weights: Array  # (visible, hidden)
    hidden_bias: Array
    visible_bias: Array


def encode(rbm: Rbm, visible: Array) -> Array:
    """Eq. 2."""
    return probabilities(visible @ rbm.weights, rbm.hidden_bias)


def decode(rbm: Rbm, hidden: Array) -> Array:
    """Eq. 7."""
    return probabilities(hidden @ rbm.weights.T, rbm.visible_bias)


def gibbs(rbm: Rbm, hidden: Array, steps: int) -> tuple[Array, Array]:
    """The visible and hidden probabilities after so many steps down and up again."""
    for _ in range(steps):
        visible = decode(rbm, hidden)
        hidden = encode(rbm, visible)
    return visible, hidden


def statistics(visible: Array, hidden: Array, weight: float) -> Rbm:
    """The weighted sums of x z, z and x whose differences make Eq. 6, 8, 11, 14 and 16."""
    xp = namespace(visible)
    weight = xp.full(len(visible), weight, visible.dtype)
    weighted = visible * weight[:, None]
    return Rbm(weighted.T @ hidden, weight @ hidden, weighted.sum(axis=0))


def gradient(data: Array, positive: Array, model: Array, negative: Array) -> Rbm:
    """<x z> of the data less <x z> of the model (Eq. 6)."""
    return _less(
        statistics(data, positive, 1 / len(data)), statistics(model, negative, 1 / len(model))
    )


def _less(slope: Rbm, other: Rbm) -> Rbm:
    for part, taken in zip(slope, other, strict=True):
        part -= taken
    return slope


def contrastive_divergence(
    rbm: Rbm, data: Array, hidden: Array, positive: Array, steps: int = 1
) -> tuple[Rbm, Array]:
    """Eq. 8 where `positive` is `hidden`, Eq. 11 and 16 where it is mixed with targets.

    The Gibbs steps use probabilities. Also returns the mean squared reconstruction error.
    """
    model, negative = gibbs(rbm, hidden, steps)
    return gradient(data, positive, model, negative), _error(data, model)


def _error(data: Array, reconstruction: Array) -> Array:
    return ((data - reconstruction) ** 2).sum() / len(data)


def centred(slope: Rbm, mean_visible: Array, mean_hidden: Array) -> Rbm:
    """The step of an RBM whose units are centred on these means (Montavon and Müller).

    It has the same fixed points, without the stiff direction along the mean input that limits
    the rate. Overwrites `slope`.
    """
    xp, weights = namespace(mean_visible), slope.weights
    left = xp.stack([mean_visible, slope.visible_bias], axis=1)
    weights -= left @ xp.stack([slope.hidden_bias, mean_hidden])
    return Rbm(
        weights,
        slope.hidden_bias - mean_visible @ weights,
        slope.visible_bias - weights @ mean_hidden,
    )


def towards(hidden: Array, targets: Array, share: float) -> Array:
    """The positive phase of Eq. 11: gamma <x z>_data + eta <x z>_target is linear in z."""
    if not isinstance(hidden, np.ndarray):
        return fused("towards")(hidden, targets, hidden.dtype.type(share))
    mixed = targets - hidden
    mixed *= share
    mixed += hidden
    return mixed


def mean_penalty_slope(hidden: Array, mean: float) -> Array:
    """Minus the derivative of Eq. 12 by each logit, times the number of samples."""
    return 2 * (mean - hidden.mean(axis=0)) * hidden * (1 - hidden)


def regularised(hidden: Array, settings: Layer) -> Array:
    """The hidden activations of the positive phase."""
    match settings.regulariser:
        case "none":
            return hidden
        case "mean":
            # Dividing by the sigmoid's slope at mu makes phi mean the same as for rank targets.
            mu = settings.selectivity
            return hidden + settings.target_weight / (mu * (1 - mu)) * mean_penalty_slope(
                hidden, mu
            )
        case "sparse":
            targets = sparse_targets(hidden, settings.sparsity)
        case "selective":
            targets = selective_targets(hidden, settings.selectivity)
        case "joint":
            targets = joint_targets(hidden, settings.sparsity, settings.selectivity)
    return towards(hidden, targets, settings.target_weight)


class Ascent:
    """Gradient ascent with momentum, in place."""

    def __init__(self, rbm: Rbm, momentum: float) -> None:
        self.rbm = rbm
        self.momentum = momentum
        self.velocity = [namespace(part).zeros_like(part) for part in rbm]

    def step(self, slope: Rbm, rate: float) -> None:
        """Overwrites `slope`."""
        for part, velocity, change in zip(self.rbm, self.velocity, slope, strict=True):
            if isinstance(part, np.ndarray):
                change *= rate
                velocity *= self.momentum
                velocity += change
                part += velocity
            else:
                fused("ascend")(change, rate, self.momentum, velocity, part)


def initial(mean_input: Array, hidden: int, mean_code: float, rng: np.random.Generator) -> Rbm:
    """Small weights, and biases that give the mean input and the mean code."""
    xp = namespace(mean_input)
    mean_input = xp.clip(mean_input, 1e-4, 1 - 1e-4).astype(xp.float32)
    return Rbm(
        xp.asarray(0.01 * rng.standard_normal((len(mean_input), hidden), dtype=np.float32)),
        xp.full(hidden, math.log(mean_code / (1 - mean_code)), xp.float32),
        xp.log(mean_input / (1 - mean_input)),
    )


def train(
    samples: Array, unit: float, settings: Layer, seed: int, spare_core: bool = False
) -> tuple[Rbm, list[float]]:
    """Learn from `samples * unit`, (count, visible). Also returns the curve of the error.

    The rate falls to zero over the second half, which averages out the batches' noise. A spare
    core shares each step, which changes no result.
    """
    xp = namespace(samples)
    rng = np.random.default_rng(seed)
    mean_code = settings.selectivity if settings.regulariser == "selective" else settings.sparsity
    rbm = initial(samples.mean(axis=0) * unit, settings.codewords, mean_code, rng)
    ascent = Ascent(rbm, settings.momentum)
    batches = max(len(samples) // settings.batch, 1)
    reach = max(float(samples.max()) * unit, -float(samples.min()) * unit, 1)
    culprit = f"learning_rate (now {settings.learning_rate:g})"
    errors: list[Array] = []
    helper = ThreadPoolExecutor(1, initializer=np.seterr, initargs=("ignore",))

    def start(work: Callable[[], Any]) -> Callable[[], Any]:
        return helper.submit(work).result if spare_core and xp is np else work

    with np.errstate(all="ignore"), helper:  # divergence shows in the weights
        for _ in range(settings.epochs):
            for rows in xp.array_split(xp.asarray(rng.permutation(len(samples))), batches):
                slope, error = _slope(rbm, samples[rows].astype(xp.float32) * unit, settings, start)
                left = 1 - len(errors) / (settings.epochs * batches)
                # Early on, a wide layer's units all move together and can overshoot for good.
                cut = settings.clip / xp.maximum(xp.linalg.norm(slope.weights), settings.clip)
                ascent.step(slope, settings.learning_rate * min(2 * left, 1) * cut)
                errors.append(error)
            check_converged(rbm, culprit, reach)
    points = curve(errors)
    steady = len(samples) >= 100 * CURVE_POINTS  # on fewer, a point of the curve is mostly noise
    if steady and points[-1] > 1.5 * points[0] + 0.01:
        raise InputError(f"Training diverged, as its error ended above its start; lower {culprit}.")
    return rbm, points


def _slope(rbm: Rbm, data: Array, settings: Layer, start: Start) -> tuple[Rbm, Array]:
    """`contrastive_divergence` with a layer's settings, as equal work for two cores.

    The other core has the negative phase, which is the longer one. So while that core encodes
    most rows, this one encodes the first few and also takes their Gibbs steps.
    """
    steps, divide = settings.gibbs_steps, isinstance(data, np.ndarray)
    few = len(data) * 2 // 7 // BLAS_ROWS * BLAS_ROWS
    if divide and few and rbm.weights.size >= FEWEST_DIVIDED:
        encoded = start(lambda: encode(rbm, data[few:]))
        hiddens = [encode(rbm, data[:few])]
        chains = [gibbs(rbm, hiddens[0], steps)]
        hiddens.append(encoded())
    else:
        hiddens, chains = [encode(rbm, data)], []

    def negative_phase() -> tuple[Rbm, Array]:
        model, negative = map(_joined, zip(*chains, gibbs(rbm, hiddens[-1], steps), strict=True))
        return statistics(model, negative, 1 / len(data)), model

    finish, hidden = start(negative_phase), _joined(hiddens)
    of_data = statistics(data, regularised(hidden, settings), 1 / len(data))
    means = data.mean(axis=0), hidden.mean(axis=0)
    of_model, model = finish()
    slope = _less(of_data, of_model)
    if settings.centring:
        slope = centred(slope, *means)
    if settings.weight_decay:
        slope.weights[...] -= settings.weight_decay * rbm.weights
    return slope, _error(data, model)


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def check_converged(rbm: Rbm, setting: str, reach: float = 1) -> None:
    """`reach` is the largest input; sound updates grow with its square."""
    if not all(float(abs(part).max()) < LARGEST_WEIGHT * reach**2 for part in rbm):
        raise InputError(f"Training diverged, as the weights grew without bound; lower {setting}.")


def curve(values: list[Array]) -> list[float]:
    """At most CURVE_POINTS means. Reading values only here spares a GPU a wait each batch."""
    series = np.array([float(value) for value in values])
    return [float(part.mean()) for part in np.array_split(series, min(len(series), CURVE_POINTS))]
