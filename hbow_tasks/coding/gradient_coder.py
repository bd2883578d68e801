"""A top layer that codes by its gradient, with the pooling by means that suits such codes."""

import numpy as np

from hbow_tasks import pooling
from hbow_tasks.backend import Array, Device, namespace, to_device, to_host
from hbow_tasks.coding import cd_table, gradients
from hbow_tasks.coding.activation import compete
from hbow_tasks.coding.gradients import Factors, GradientRbm
from hbow_tasks.coding.neighbourhood import aggregate, shape_above
from hbow_tasks.config import Config
from hbow_tasks.descriptors.grids import numbered, unpacked

BLOCK_INPUTS = 2**18  # numbers coded at a time on a CPU, which its cache holds


class GradientCoder:
    def __init__(self, learned: GradientRbm, config: Config, unit: float, device: Device) -> None:
        self.layer, self.descriptor, self.unit = config.layers[-1], config.descriptor, unit
        self.learned = GradientRbm(*(to_device(part, device) for part in learned))
        self.side = pooling.finest_side(config.pooling)
        self.windows = to_device(pooling.windows(config.pooling), device)
        self.table = None
        if cd_table.fits(self.descriptor.bits, config.code_length // self.descriptor.planes):
            self.table = cd_table.table(learned, self.layer.gibbs_steps)

    def factors(self, grid: Array) -> list[Factors]:
        """For each plane, the factors of the code at every position above the grid."""
        if bits := self.descriptor.bits:
            planes = [unpacked(p, bits) for p in np.split(grid, self.descriptor.planes, axis=2)]
        else:
            planes = [aggregate(grid, self.layer).reshape(-1, len(self.learned.weights))]
        return [self._factors(inputs) for inputs in planes]

    def _factors(self, inputs: Array) -> Factors:
        xp = namespace(inputs)
        count = -(-inputs.size // BLOCK_INPUTS) if xp is np else 1
        if count == 1:
            return gradients.factors(self.learned, self.layer, inputs * np.float32(self.unit))
        parts = [
            gradients.factors(self.learned, self.layer, block * np.float32(self.unit))
            for block in xp.array_split(inputs, count)
        ]
        return [
            (xp.concatenate([h for h, _ in term]), xp.concatenate([v for _, v in term]))
            for term in zip(*parts, strict=True)
        ]

    def box_sums(self, grid: Array, boxes: np.ndarray) -> Array:
        if self.table is None:
            columns = shape_above(grid, self.layer)[1]
            sums = [gradients.box_sums(terms, columns, boxes) for terms in self.factors(grid)]
        else:
            planes = np.moveaxis(numbered(grid, self.descriptor.bits), 2, 0)
            sums = [cd_table.box_sums(codes, self.table, boxes) for codes in planes]
        return sums[0] if len(sums) == 1 else np.hstack(sums)

    def pooled(self, grid: Array) -> Array:
        """One picture's signature, before it is made compact."""
        xp = namespace(grid)
        boxes = pooling.finest_boxes(*shape_above(grid, self.layer), self.side)
        sums = self.windows @ self.box_sums(grid, boxes)
        if self.layer.coder == "residual":  # or the commonest pattern would outweigh the rest
            by_unit = sums.reshape(len(sums) * self.layer.codewords, -1)
            return compete(by_unit).ravel()
        counts = self.windows @ xp.asarray(_sizes(boxes))
        return (xp.sign(sums) * xp.sqrt(abs(sums) / xp.maximum(counts, 1e-6))).ravel()

    def region_means(self, grid: Array, regions: np.ndarray) -> np.ndarray:
        """Eq. 14 and 15, with each region's box at the end of its row."""
        scaled = regions * (shape_above(grid, self.layer) * 2)
        boxes = np.hstack([np.floor(scaled[:, :2]), np.ceil(scaled[:, 2:] - 1e-4)]).astype(int)
        means = to_host(self.box_sums(grid, boxes)) / np.maximum(_sizes(boxes), 1)
        return np.hstack([means, regions]).astype(np.float16)


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1, keepdims=True).astype(np.float32)
