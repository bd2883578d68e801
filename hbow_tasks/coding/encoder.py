"""Descriptors in, signatures out: the layers of a dictionary, with the pooling fused in."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hbow_tasks import pooling
from hbow_tasks.backend import Array, Device, namespace, rows_that_fit, to_device, to_host
from hbow_tasks.coding import baselines, overlap_product
from hbow_tasks.coding.activation import activate, compete, max_of_codes_into, sigmoid
from hbow_tasks.coding.byte_product import ByteProduct, quantise
from hbow_tasks.coding.fused_pooling import max_of_rough_codes_into
from hbow_tasks.coding.gradient_coder import GradientCoder
from hbow_tasks.coding.gradients import GradientRbm, Learned
from hbow_tasks.coding.low_rank import LowRank
from hbow_tasks.coding.neighbourhood import Window, aggregate, shape_above, wire
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config, Layer
from hbow_tasks.descriptors.dense_sift import UNIT
from hbow_tasks.signatures import compact

CODE_UNIT = 1 / 255  # codes pass from layer to layer as bytes


def input_unit(config: Config, depth: int) -> float:
    if config.descriptor.bits:
        return 1
    return CODE_UNIT if depth else UNIT[config.descriptor.norm]


def used_rank(config: Config) -> int:
    """Only a lone RBM on single SIFTs reads its `rank`."""
    single = [(layer.coder, layer.pool, layer.span) for layer in config.layers] == [("rbm", 1, 1)]
    sift = (config.descriptor.kind, config.descriptor.norm) == ("sift", "l2")
    return config.layers[0].rank if single and sift else 0


class Coder:
    """One layer, with its weights rounded to bytes."""

    def __init__(self, rbm: Rbm, layer: Layer, unit: float, device: Device, rank: int = 0) -> None:
        self.layer, self.inputs, self.rough = layer, len(rbm.weights), bool(rank)
        self.low_rank = low = LowRank(rbm.weights, rank, device) if rank else None
        weights, step = (low.weights, low.step) if low else quantise(rbm.weights.T)
        self.product = ByteProduct(weights := to_device(weights, device), narrow=bool(rank))
        shares = overlap_product.pays(layer, weights)
        self.overlap = overlap_product.OverlapProduct(weights, layer) if shares else None
        self.scale = to_device(step * np.float32(unit), device)
        self.bias = to_device(rbm.hidden_bias + (low.shift * unit if low else 0), device)
        if layer.coder == "sparse-coding":
            self.atom_gram = rbm.weights.T @ rbm.weights

    def row_sums(self, inputs: Array) -> Iterator[Array]:
        """The integer sums of (rows, inputs) bytes, in blocks that suit the device."""
        return map(self.product, self._blocks(self.low_rank(inputs) if self.low_rank else inputs))

    def grid_sums(self, grids: Sequence[Array]) -> Iterator[Array]:
        """The same for every position above these grids, row by row."""
        if overlap := self.overlap:
            bands = (band for grid in grids for band in overlap(grid))
            return (block for band in bands for block in self._blocks(band))
        return self.row_sums(self._rows(grids))

    def _rows(self, grids: Sequence[Array]) -> Array:
        rows = [aggregate(grid, self.layer).reshape(-1, self.inputs) for grid in grids]
        return rows[0] if len(rows) == 1 else namespace(rows[0]).concatenate(rows)

    def _blocks(self, values: Array) -> Iterator[Array]:
        rows = rows_that_fit(values, 4 * len(self.bias) + self.inputs)
        if self.low_rank and isinstance(values, np.ndarray):
            rows *= 6  # its sums come so fast that calls cost more than cache misses
        return (values[start : start + rows] for start in range(0, len(values), rows))

    def codes(self, sums: Array, competition: bool = False) -> Array:
        if self.layer.coder == "rbm":
            return activate(sums, self.scale, self.bias, competition, self.rough)
        logits = sums.astype(np.float32) * self.scale + self.bias
        if self.layer.coder == "sparse-coding":
            codes = baselines.sparse_codes(logits, self.atom_gram)
        else:
            codes = baselines.assign(logits, hard=self.layer.coder == "kmeans-hard")
        return compete(codes) if competition else codes

    def code_bytes(self, blocks: Iterable[Array]) -> Array:
        parts = []
        for sums in blocks:
            codes = self.codes(sums)
            codes /= CODE_UNIT
            codes += 0.5
            parts.append(codes.astype(np.uint8))
        return namespace(self.bias).concatenate(parts)

    def pool(self, grids: Sequence[Array], cells: Array, count: int, competition: bool) -> Array:
        """(count, codewords): the largest code among the positions of each cell."""
        # The sigmoid rises, so without competition it can wait until after the max.
        late = self.layer.coder == "rbm" and not competition
        floor = pooling.LOWEST if late else 0
        pooled = namespace(cells).full((count, len(self.bias)), floor, np.float32)
        if self.low_rank and self.product.tiled and competition:
            inputs = self.low_rank(self._rows(grids))
            max_of_rough_codes_into(pooled, cells, inputs, self.product, self.scale, self.bias)
            return pooled
        for sums in self.grid_sums(grids):
            own, cells = cells[: len(sums)], cells[len(sums) :]
            if self.layer.coder == "rbm" and competition:
                max_of_codes_into(pooled, own, sums, self.scale, self.bias, self.rough)
            else:
                pooling.max_into(pooled, own, sums if late else self.codes(sums, competition))
        return sigmoid(pooled * self.scale + self.bias) * (pooled > floor) if late else pooled


class Encoder:
    """Runs the first `len(dictionary)` layers of one channel."""

    def __init__(
        self, dictionary: Sequence[Learned], config: Config, device: Device = "cpu"
    ) -> None:
        self.device: Device = "cpu" if config.descriptor.bits else device
        self.pooling = config.pooling
        self.profiles = pooling.profiles(config.pooling)
        self.coders: list[Coder] = []
        self.gradient: GradientCoder | None = None
        for depth, layer in enumerate(dictionary):
            unit = input_unit(config, depth)
            if isinstance(layer, GradientRbm):
                self.gradient = GradientCoder(layer, config, unit, self.device)
            else:
                self.coders.append(
                    Coder(layer, config.layers[depth], unit, self.device, used_rank(config))
                )
        # The most that a position takes between layers: inputs, their joined copy, and codes.
        self.position_bytes = max(
            (2 * len(layer.weights) + len(layer.hidden_bias) for layer in dictionary), default=0
        )

    def below_top(self, descriptors: Sequence[np.ndarray]) -> list[Array]:
        """The grids of bytes that the top layer reads."""
        grids = [to_device(grid, self.device) for grid in descriptors]
        for coder in self.coders if self.gradient else self.coders[:-1]:
            shapes = [shape_above(grid, coder.layer) for grid in grids]
            ends = np.cumsum([rows * columns for rows, columns in shapes]).tolist()
            parts = namespace(grids[0]).split(coder.code_bytes(coder.grid_sums(grids)), ends[:-1])
            grids = [part.reshape(*shape, -1) for part, shape in zip(parts, shapes, strict=True)]
        return grids

    def signatures(self, descriptors: Sequence[np.ndarray]) -> np.ndarray:
        """Grids of (rows, columns, length) uint8 -> (images, signature length) bytes."""
        grids = self.below_top(descriptors)
        xp = namespace(grids[0])
        if self.gradient:
            return to_host(compact(xp.stack(list(map(self.gradient.pooled, grids))), signed=True))
        top, side = self.coders[-1], pooling.finest_side(self.pooling)
        cells = [
            i * side**2 + pooling.finest_cells(*shape_above(grid, top.layer), side)
            for i, grid in enumerate(grids)
        ]
        finest = top.pool(
            grids,
            xp.asarray(np.concatenate(cells)),
            side**2 * len(grids),
            self.pooling.competition,
        )
        pooled = pooling.pyramid(finest.reshape(len(grids), side**2, -1), self.profiles)
        return to_host(compact(pooled))

    def region_means(self, descriptors: np.ndarray, regions: np.ndarray) -> np.ndarray:
        assert self.gradient, "the config's rules give `knn` a top layer of CD vectors"
        return self.gradient.region_means(self.below_top([descriptors])[0], regions)

    def next_inputs(self, windows: np.ndarray, window: Window) -> np.ndarray:
        """What the layer above these would read: one row of bytes for each window."""
        values = to_device(windows, self.device)
        for coder, wiring in zip(self.coders, window.wiring, strict=False):
            codes = coder.code_bytes(coder.row_sums(wire(values, wiring)))
            values = codes.reshape(len(windows), len(wiring), -1)
        return to_host(wire(values, window.wiring[len(self.coders)]))
