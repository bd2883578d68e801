"""Descriptors in, signatures out: the layers of a dictionary, with the pooling fused in."""

import math
from collections.abc import Sequence

import numpy as np

from hbow_tasks import pooling
from hbow_tasks.backend import Array, Device, namespace, rows_that_fit, to_device, to_host
from hbow_tasks.coding import baselines
from hbow_tasks.coding.activation import activate, compete
from hbow_tasks.coding.byte_product import ByteProduct, quantise
from hbow_tasks.coding.neighbourhood import Window, aggregate, wire
from hbow_tasks.coding.rbm import Rbm, sigmoid
from hbow_tasks.config import Config, Layer
from hbow_tasks.descriptors.dense_sift import UNIT

CODE_UNIT = 1 / 255  # codes pass from layer to layer as bytes


def input_unit(config: Config, depth: int) -> float:
    return CODE_UNIT if depth else UNIT[config.descriptor.norm]


class Coder:
    """One layer, with its weights rounded to bytes."""

    def __init__(self, rbm: Rbm, layer: Layer, unit: float, device: Device) -> None:
        weights, step = quantise(rbm.weights.T)
        self.layer = layer
        self.inputs = weights.shape[1]
        self.product = ByteProduct(to_device(weights, device))
        self.scale = to_device(step * np.float32(unit), device)
        self.bias = to_device(rbm.hidden_bias, device)
        if layer.coder == "sparse-coding":
            self.atom_gram = rbm.weights.T @ rbm.weights

    def blocks(self, inputs: Array) -> list[slice]:
        rows = rows_that_fit(inputs, 4 * (2 * len(self.bias) + inputs.shape[1] // 4))
        return [slice(start, start + rows) for start in range(0, len(inputs), rows)]

    def codes(self, inputs: Array, competition: bool = False) -> Array:
        sums = self.product(inputs)
        if self.layer.coder == "rbm":
            return activate(sums, self.scale, self.bias, competition)
        logits = sums.astype(np.float32) * self.scale + self.bias
        if self.layer.coder == "sparse-coding":
            codes = baselines.sparse_codes(logits, self.atom_gram)
        else:
            codes = baselines.assign(logits, hard=self.layer.coder == "kmeans-hard")
        return compete(codes) if competition else codes

    def code_bytes(self, inputs: Array) -> Array:
        out = namespace(inputs).empty((len(inputs), len(self.bias)), np.uint8)
        for block in self.blocks(inputs):
            codes = self.codes(inputs[block])
            codes /= CODE_UNIT
            codes += 0.5
            out[block] = codes
        return out

    def pool(self, inputs: Array, cells: Array, count: int, competition: bool) -> Array:
        """(count, codewords): the largest code among the inputs of each cell."""
        xp = namespace(inputs)
        pooled = xp.zeros((count, len(self.bias)), np.float32)
        if competition or self.layer.coder != "rbm":
            for block in self.blocks(inputs):
                pooling.max_into(pooled, cells[block], self.codes(inputs[block], competition))
            return pooled
        # The sigmoid rises, so it can wait until after the max.
        pooled += pooling.LOWEST
        for block in self.blocks(inputs):
            pooling.max_into(pooled, cells[block], self.product(inputs[block]))
        return sigmoid(pooled * self.scale + self.bias) * (pooled > pooling.LOWEST)


class Encoder:
    """Runs the first `len(dictionary)` layers of a config."""

    def __init__(self, dictionary: Sequence[Rbm], config: Config, device: Device = "cpu") -> None:
        self.device = device
        self.pooling = config.pooling
        self.coders = [
            Coder(rbm, config.layers[depth], input_unit(config, depth), device)
            for depth, rbm in enumerate(dictionary)
        ]

    @property
    def position_bytes(self) -> int:
        """The most that a position takes between layers: inputs, their joined copy, and codes."""
        return max(2 * coder.inputs + len(coder.bias) for coder in self.coders)

    def signatures(self, descriptors: Sequence[np.ndarray]) -> np.ndarray:
        """Grids of (rows, columns, length) uint8 -> (images, signature length) uint8."""
        grids = [to_device(grid, self.device) for grid in descriptors]
        xp, (*lower, top) = namespace(grids[0]), self.coders
        for coder in lower:
            inputs, shapes = _joined_inputs(grids, coder.layer)
            ends = np.cumsum([rows * columns for rows, columns in shapes]).tolist()
            parts = xp.split(coder.code_bytes(inputs), ends[:-1])
            grids = [part.reshape(*shape, -1) for part, shape in zip(parts, shapes, strict=True)]
        inputs, shapes = _joined_inputs(grids, top.layer)
        levels = self.pooling.grids
        count = math.lcm(*levels) ** 2
        cells = [i * count + pooling.finest_cells(*shape, levels) for i, shape in enumerate(shapes)]
        finest = top.pool(
            inputs, xp.asarray(np.concatenate(cells)), count * len(grids), self.pooling.competition
        )
        pooled = pooling.pyramid(finest.reshape(len(grids), count, -1), levels)
        return to_host(pooling.compact(pooled))

    def next_inputs(self, windows: np.ndarray, window: Window) -> np.ndarray:
        """What the layer above these would read: one row of bytes for each window."""
        values = to_device(windows, self.device)
        for coder, wiring in zip(self.coders, window.wiring, strict=False):
            values = coder.code_bytes(wire(values, wiring)).reshape(len(windows), len(wiring), -1)
        return to_host(wire(values, window.wiring[len(self.coders)]))


def _joined_inputs(grids: Sequence[Array], layer: Layer) -> tuple[Array, list[tuple[int, int]]]:
    inputs = [aggregate(grid, layer) for grid in grids]
    rows = [grid.reshape(-1, grid.shape[2]) for grid in inputs]
    joined = rows[0] if len(rows) == 1 else namespace(rows[0]).concatenate(rows)
    return joined, [grid.shape[:2] for grid in inputs]
