"""A patch's colours, in the shape of a SIFT descriptor: 4 x 4 cells of 8 numbers.

A cell has its mean brightness and two chromas (YCbCr), the complement of each, so that dark and
blue count as much as bright and yellow, and the spread of its brightness and of its chroma.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hbow.tasks.config.settings import DescriptorSettings
from hbow.tasks.descriptors.dense_sift import CELLS, LENGTH, UNIT
from hbow.tasks.descriptors.descriptor import Descriptor, Vectors
from hbow.tasks.kernels import symmetry
from hbow.tasks.kernels.compiled import kernel

TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]], np.float32
)
MOVES = symmetry.of_square(CELLS, symmetry.unmoved(8))
CHROMA_GAIN = 2  # few pictures use half of chroma's range
SPREAD_GAINS = np.array([[4, 0], [0, 8], [0, 8]], np.float32)
SCALE = 0.25  # gives about the length of a SIFT descriptor, so that the RBM's settings carry over


class Colour(Descriptor):
    in_colour = True

    def __init__(self, settings: DescriptorSettings) -> None:
        super().__init__(settings)
        self.vectors = Vectors(LENGTH, UNIT[settings.norm], moves=MOVES)

    def describe(self, pixels: np.ndarray) -> np.ndarray:
        return dense_colour(pixels, self.settings)


def dense_colour(rgb: np.ndarray, settings: DescriptorSettings) -> np.ndarray:
    """(height, width, 3) uint8 -> (rows, columns, 128) uint8, on the grid of dense SIFT."""
    patch, step, cell = settings.patch, settings.step, settings.patch // CELLS
    if min(rgb.shape[:2]) < patch:
        rgb = np.pad(rgb, [(0, max(patch - n, 0)) for n in rgb.shape[:2]] + [(0, 0)], mode="edge")
    top, left = ((side - patch) % step // 2 for side in rgb.shape[:2])
    pitch = math.gcd(cell, step)
    shape = [((side - patch) // step * step + 3 * cell) // pitch + 1 for side in rgb.shape[:2]]
    means, squares = np.empty((2, *shape, 3), np.float32)
    _moments(np.ascontiguousarray(rgb[top:, left:]), cell, pitch, means, squares)
    spreads = np.sqrt(np.maximum(squares - means**2, 0)) @ SPREAD_GAINS
    means[:, :, 1:] = 128 + CHROMA_GAIN * means[:, :, 1:]
    cells = np.concatenate([means, 255 - means, spreads], axis=2).clip(0, 255) * SCALE + 0.5
    gap = cell // pitch
    patches = sliding_window_view(cells.astype(np.uint8), (3 * gap + 1,) * 2, (0, 1))
    patches = patches[:: step // pitch, :: step // pitch, :, ::gap, ::gap]
    return patches.transpose(0, 1, 3, 4, 2).copy().reshape(*patches.shape[:2], -1)


@kernel
def _moments(
    rgb: np.ndarray, cell: int, pitch: int, means: np.ndarray, squares: np.ndarray
) -> None:
    """Of Y, Cb and Cr in each cell: down the columns first, which vectorises."""
    width = rgb.shape[1]
    sums, energies = np.empty((2, 3, width), np.float32)
    for row in range(len(means)):
        sums[:], energies[:] = 0, 0
        for y in range(row * pitch, row * pitch + cell):
            line = rgb[y].reshape(-1)
            for plane in range(3):
                (red, green, blue), total, energy = TO_YCBCR[plane], sums[plane], energies[plane]
                for x in range(width):
                    value = red * line[3 * x] + green * line[3 * x + 1] + blue * line[3 * x + 2]
                    total[x] += value
                    energy[x] += value * value
        for column in range(means.shape[1]):
            for plane in range(3):
                first = second = np.float32(0)
                for x in range(column * pitch, column * pitch + cell):
                    first += sums[plane, x]
                    second += energies[plane, x]
                means[row, column, plane] = first / cell**2
                squares[row, column, plane] = second / cell**2
