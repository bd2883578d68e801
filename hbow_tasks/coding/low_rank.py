"""A layer on single SIFTs as two small products, through its weights' principal directions.

Half of those directions hold nearly all that an RBM learns. The inputs are projected on them and
rounded so coarsely that the second product's sums fit 16 bits.
"""

import numpy as np

from hbow_tasks.backend import Array, Device, to_device
from hbow_tasks.coding.byte_product import ByteProduct, quantise
from hbow_tasks.compiled import kernel

LONGEST_SIFT = 518  # 512, and what rounding adds
BASIS_STEPS = 256
COARSENING = 4  # a projection's step, in steps of a SIFT
DIVISOR = BASIS_STEPS * COARSENING
ZERO = 64  # a projection is a byte below 128, and this one stands for 0


class LowRank:
    """`weights @ self(x)` times `step`, plus `shift`, is close to the full weights times x."""

    def __init__(self, weights: np.ndarray, rank: int, device: Device) -> None:
        basis = _basis(weights.astype(float), rank)
        whole = np.rint(basis * BASIS_STEPS).clip(-127, 127)
        self.product = ByteProduct(to_device(whole.astype(np.int8), device))
        rows = (basis @ weights).T
        longest = LONGEST_SIFT / COARSENING * np.linalg.norm(whole, 2) / BASIS_STEPS + rank**0.5 / 2
        # A sum is at most the product of the two lengths, plus ZERO times the weights' sum.
        lean = abs(rows.sum(axis=1)) / (np.linalg.norm(rows, axis=1) + 1e-20)
        self.weights, step = quantise(rows, (2**15 - 1 - ZERO * rank / 2) / (longest + ZERO * lean))
        self.step = step * np.float32(COARSENING)
        self.shift = self.step * (-ZERO * self.weights.sum(axis=1)).astype(np.float32)

    def __call__(self, sifts: Array) -> Array:
        sums = self.product(sifts)
        if sums.dtype == np.int32 and sums.flags.c_contiguous:
            return _rounded(sums.ravel()).reshape(sums.shape)
        return (sums / DIVISOR + (ZERO + 0.5)).clip(0, 2 * ZERO - 1).astype(np.uint8)


@kernel
def _rounded(sums: np.ndarray) -> np.ndarray:
    rounded = np.empty(len(sums), np.uint8)
    for i in range(len(sums)):
        value = np.float32(sums[i]) * np.float32(1 / DIVISOR) + np.float32(ZERO + 0.5)
        rounded[i] = np.int32(min(max(value, np.float32(0)), np.float32(2 * ZERO - 1)))
    return rounded


def _basis(weights: np.ndarray, rank: int) -> np.ndarray:
    """(rank, inputs), orthonormal, and the same from any LAPACK."""
    spread = weights @ weights.T
    spread += np.diag(np.linspace(0, 1e-6 * spread.trace() + 1e-20, len(spread)))  # breaks ties
    weakest_first = np.linalg.eigh(spread)[1][:, -rank:].T
    weakest_first *= np.where(weakest_first.sum(axis=1, keepdims=True) < 0, -1, 1)
    # A cosine transform makes all projections alike in size. Its constant column goes to the
    # weakest direction, which keeps each codeword's weights near a sum of zero.
    mixing = np.cos(np.outer(np.arange(rank) + 0.5, np.arange(rank)) * np.pi / rank)
    return np.asarray(mixing / np.linalg.norm(mixing, axis=0) @ weakest_first)
