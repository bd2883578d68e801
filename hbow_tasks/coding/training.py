"""Training one RBM without labels: whole, or as two halves of its hidden units.

The halves trade only small arrays, so two cores can each keep one. Whether they do so changes
no result.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding import rank_targets, rbm, tandem
from hbow_tasks.coding.activation import probabilities
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.coding.tandem import Link, Routine
from hbow_tasks.config import Layer
from hbow_tasks.errors import InputError

FEWEST_HALVED = 2**16  # weights; a smaller layer's products are over before a thread wakes


class Step(NamedTuple):
    slope: Rbm
    length: Array  # of the whole layer's slope of weights
    error: Array


def train(
    samples: Array, unit: float, settings: Layer, seed: int, spare_core: bool = False
) -> tuple[Rbm, list[float]]:
    """Learn from `samples * unit`, (count, visible). Also returns the curve of the error.

    The rate falls to zero over the second half, which averages out the batches' noise.
    """
    xp, rng = namespace(samples), np.random.default_rng(seed)
    mean_code = settings.selectivity if settings.regulariser == "selective" else settings.sparsity
    start = rbm.initial(samples.mean(axis=0) * unit, settings.codewords, mean_code, rng)
    batches = max(len(samples) // settings.batch, 1)
    reach = max(float(samples.max()) * unit, -float(samples.min()) * unit, 1)
    culprit = f"learning_rate (now {settings.learning_rate:g})"

    def learn(
        part: Rbm, step: Callable[[Rbm, Array, Layer], Routine[Step]]
    ) -> Routine[tuple[Rbm, list[Array]]]:
        ascent, order, errors = rbm.Ascent(part, settings.momentum), deepcopy(rng), list[Array]()
        for _ in range(settings.epochs):
            for rows in xp.array_split(xp.asarray(order.permutation(len(samples))), batches):
                data = samples[rows].astype(xp.float32) * unit
                slope, length, error = yield from step(part, data, settings)
                left = 1 - len(errors) / (settings.epochs * batches)
                # Early on, a wide layer's units all move together and can overshoot for good.
                cut = settings.clip / xp.maximum(length, settings.clip)
                ascent.step(slope, settings.learning_rate * min(2 * left, 1) * cut)
                errors.append(error)
            rbm.check_converged(part, culprit, reach)
        return part, errors

    def learn_half(side: int, link: Link) -> Routine[tuple[Rbm, list[Array]]]:
        own = slice(*(settings.codewords * edge // 2 for edge in (side, side + 1)))
        views = start.weights[:, own], start.hidden_bias[own], start.visible_bias
        return learn(Rbm(*(view.copy() for view in views)), partial(half_step, link, own.start))

    with np.errstate(all="ignore"):  # divergence shows in the weights
        if xp is np and start.weights.size >= FEWEST_HALVED and settings.codewords > 1:
            (a, errors), (b, _) = tandem.run(learn_half, spare_core)
            weights, hidden_bias = map(np.hstack, zip(a[:2], b[:2], strict=True))
            learned = Rbm(weights, hidden_bias, a.visible_bias)
        else:
            [(learned, errors)] = tandem.in_turn(learn(start, whole_step))
    points = rbm.curve(errors)
    steady = len(samples) >= 100 * rbm.CURVE_POINTS  # on fewer, a point is mostly noise
    if steady and points[-1] > 1.5 * points[0] + 0.01:
        raise InputError(f"Training diverged, as its error ended above its start; lower {culprit}.")
    return learned, points


def whole_step(layer: Rbm, data: Array, settings: Layer) -> Routine[Step]:
    yield  # only so that one loop can drive this and `half_step`
    hidden = rbm.encode(layer, data)
    positive = rbm.regularised(hidden, settings)
    slope, error = rbm.contrastive_divergence(layer, data, hidden, positive, settings.gibbs_steps)
    slope = _adjusted(slope, layer, data, hidden, settings)
    return Step(slope, namespace(data).linalg.norm(slope.weights), error)


def half_step(
    link: Link, first: int, half: Rbm, data: np.ndarray, settings: Layer
) -> Routine[Step]:
    """`whole_step` for the hidden units from `first` on."""

    def down_and_up() -> Routine[tuple[np.ndarray, np.ndarray]]:
        visible = probabilities(np.add(*(yield from link.both())), half.visible_bias)
        return visible, rbm.encode(half, visible)

    hidden = rbm.encode(half, data)
    link.send(hidden @ half.weights.T)
    for _ in range(settings.gibbs_steps - 1):
        link.send((yield from down_and_up())[1] @ half.weights.T)
    ranks_across = settings.regulariser in ("joint", "sparse")
    if ranks_across:
        joint = settings.regulariser == "joint"
        ranked = rank_targets.selective_order(hidden, settings.selectivity) if joint else hidden
        ranking = rank_targets.Ranking(settings.codewords, settings.sparsity, first)
        link.send(ranking.leaders(ranked))
    model, negative = yield from down_and_up()
    of_model = rbm.statistics(model, negative, 1 / len(data))
    if ranks_across:
        positive = hidden * (1 - settings.target_weight)
        ranking.add_targets(positive, (yield from link.both()), settings.target_weight)
    else:
        positive = rbm.regularised(hidden, settings)
    plain = rbm.less(rbm.statistics(data, positive, 1 / len(data)), of_model)
    slope = _adjusted(plain, half, data, hidden, settings)
    link.send([np.vdot(slope.weights, slope.weights), slope.visible_bias - plain.visible_bias])
    error = rbm.squared_error(data, model)
    squares, shift = map(np.add, *(yield from link.both()))
    return Step(slope._replace(visible_bias=plain.visible_bias + shift), np.sqrt(squares), error)


def _adjusted(slope: Rbm, layer: Rbm, data: Array, hidden: Array, settings: Layer) -> Rbm:
    if settings.centring:
        slope = rbm.centred(slope, data.mean(axis=0), hidden.mean(axis=0))
    if settings.weight_decay:
        slope.weights[...] -= settings.weight_decay * layer.weights
    return slope
