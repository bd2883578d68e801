"""What a descriptor is, and how binary ones are packed."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hbow.tasks.config.settings import DescriptorSettings


class Vectors(NamedTuple):
    """How a layer reads the bytes at one position of a grid."""

    length: int  # numbers in a vector; 0 if no layer can read them
    unit: float = 1.0  # the value of one step of a byte
    binary: bool = False  # the numbers are bits, packed eight to a byte
    planes: int = 1  # vectors side by side at a position, which share one layer
    reducible: bool = False  # a lone RBM on these reads its `rank`
    moves: np.ndarray | None = None  # (8, length): how each turn and mirror permutes a vector
    zero: int = 0  # the byte that stands for 0, where a channel without layers pools them


class Descriptor(ABC):
    """Turns a picture into a grid of vectors."""

    vectors: Vectors
    in_colour = False
    oriented_cells = False  # its codewords can be drawn as strokes

    def __init__(self, settings: DescriptorSettings) -> None:
        self.settings = settings

    def missing_package(self) -> str | None:
        """A message, if it needs a package that is not installed."""
        return None

    def pinned(self) -> DescriptorSettings:
        """Its settings, with whatever names the outside files that it reads."""
        return self.settings

    @abstractmethod
    def describe(self, pixels: np.ndarray) -> np.ndarray:
        """(height, width) uint8, or (height, width, 3) in colour -> (rows, columns, n) uint8."""

    def spacing(self, height: int, width: int) -> tuple[float, float]:
        """In pixels of such a picture: the side of one position's patch, and the step between."""
        return (
            self.settings.step if self.vectors.binary else self.settings.patch,
            self.settings.step,
        )


def unpacked(packed: np.ndarray, bits: int) -> np.ndarray:
    """Packed codes of any shape -> (codes, bits) zeros and ones."""
    return np.unpackbits(packed.reshape(-1, bits // 8), axis=1, bitorder="little")


def numbered(packed: np.ndarray, bits: int) -> np.ndarray:
    """(..., bytes) codes of 8 or 16 bits -> (..., planes), each as one number."""
    return np.ascontiguousarray(packed).view("<u2") if bits == 16 else packed


def every_code(bits: int) -> np.ndarray:
    """(2 ** bits, bits): row n has the bits of the code that `numbered` gives as n."""
    return (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(np.float32)
