"""An RBM's gradient as the code of an input (Sobczak et al.), and a normalised kind of it.

Either is a sum of outer products of a hidden and a visible factor. Keeping to the factors, a long
code is shortened, and summed over a region, without ever being written out.
"""

from typing import NamedTuple

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding import rbm
from hbow_tasks.coding.activation import compete
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.compiled import kernel
from hbow_tasks.config import Layer

BASIS_SAMPLES = 20_000
NEGLIGIBLE = 1e-4  # a smaller share of an input is dropped, which spares most of the sums

Factors = list[tuple[Array, Array]]  # of (inputs, units) and (inputs, visible)


class GradientRbm(NamedTuple):
    weights: Array
    hidden_bias: Array
    visible_bias: Array
    hidden_basis: Array  # (hidden, kept): the directions that a code keeps
    visible_basis: Array


Learned = Rbm | GradientRbm


def bare(layer: Learned) -> Rbm:
    return Rbm(*layer[:3])


def cd_factors(layer: GradientRbm, visible: Array, steps: int) -> Factors:
    """Eq. 10 for each input alone, on probabilities, so that a code repeats."""
    hidden = rbm.encode(bare(layer), visible)
    model_visible, model_hidden = rbm.gibbs(bare(layer), hidden, steps)
    return [
        (hidden @ layer.hidden_basis, visible @ layer.visible_basis),
        (-(model_hidden @ layer.hidden_basis), model_visible @ layer.visible_basis),
    ]


def residual_factors(layer: GradientRbm, visible: Array) -> Factors:
    """Where the hidden units hardly change in a Gibbs step, the gradient is h (v - v').

    Here the units compete for each input, and v - v' is whitened and has unit length.
    """
    hidden, residual = _residual(bare(layer), visible)
    shares = compete(hidden) ** 2
    shares *= shares > NEGLIGIBLE
    return [(shares, compete(residual @ layer.visible_basis))]


def factors(layer: GradientRbm, settings: Layer, visible: Array) -> Factors:
    if settings.coder == "cd":
        return cd_factors(layer, visible, settings.gibbs_steps)
    return residual_factors(layer, visible)


def vectors(terms: Factors) -> Array:
    """(inputs, units x visible): the codes themselves."""
    xp = namespace(terms[0][0])
    hidden, visible = (xp.stack(side, axis=1) for side in zip(*terms, strict=True))
    return (hidden.transpose(0, 2, 1) @ visible).reshape(len(hidden), -1)


def with_bases(machine: Rbm, samples: np.ndarray, settings: Layer) -> GradientRbm:
    """Add the principal directions of the factors. A CD vector that fits is left as it is."""
    hidden, residual = _residual(machine, samples)
    units, inputs = settings.kept(samples.shape[1])
    bases = _principal(hidden, units), _principal(residual, inputs, settings.coder == "residual")
    return GradientRbm(*machine, *bases)


def _principal(rows: np.ndarray, count: int, whiten: bool = False) -> np.ndarray:
    if count == rows.shape[1] and not whiten:
        return np.eye(count, dtype=np.float32)
    energies, directions = np.linalg.eigh((rows.T @ rows).astype(float))
    gains = 1 / np.sqrt(energies[-count:] / (energies[-1] + 1e-30) + 1e-4) if whiten else 1
    return np.ascontiguousarray(directions[:, -count:] * gains, np.float32)


def _residual(machine: Rbm, visible: Array) -> tuple[Array, Array]:
    hidden = rbm.encode(machine, visible)
    residual = rbm.decode(machine, hidden)
    return hidden, namespace(visible).subtract(visible, residual, out=residual)


def box_sums_plainly(terms: Factors, columns: int, boxes: np.ndarray) -> Array:
    """(boxes, units x visible): the sum of the codes in each box of a grid of positions."""
    xp = namespace(terms[0][0])
    y, x = np.divmod(np.arange(len(terms[0][0])), columns)
    top, left, bottom, right = boxes.T[:, :, None]
    inside = xp.asarray((top <= y) & (y < bottom) & (left <= x) & (x < right))
    sums = xp.stack([(inside[:, None] * hidden.T) @ visible for hidden, visible in terms])
    return sums.sum(axis=0).reshape(len(boxes), -1)


def box_sums(terms: Factors, columns: int, boxes: np.ndarray) -> Array:
    if not isinstance(terms[0][0], np.ndarray):
        return box_sums_plainly(terms, columns, boxes)
    sums = np.zeros((len(boxes), *(factor.shape[1] for factor in terms[0])), np.float32)
    for hidden, visible in terms:
        _add_boxes(hidden, visible, columns, boxes, sums)
    return sums.reshape(len(boxes), -1)


@kernel
def _add_boxes(
    hidden: np.ndarray, visible: np.ndarray, columns: int, boxes: np.ndarray, sums: np.ndarray
) -> None:
    for box in range(len(boxes)):
        top, left, bottom, right = boxes[box]
        for row in range(top, bottom):
            for position in range(row * columns + left, row * columns + right):
                position_index = np.uint64(position)
                for unit in range(hidden.shape[1]):
                    weight = hidden[position_index, unit]
                    if weight:
                        for k in range(visible.shape[1]):
                            sums[box, unit, k] += weight * visible[position_index, k]
