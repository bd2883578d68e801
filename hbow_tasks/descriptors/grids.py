"""From a picture to a grid of descriptors, of whichever kind a channel asks for."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from hbow_tasks import images
from hbow_tasks.config import Descriptor, Images
from hbow_tasks.descriptors.colour import dense_colour
from hbow_tasks.descriptors.dense_sift import dense_sift
from hbow_tasks.descriptors.lbp import lbp

IN_COLOUR = ("colour", "lbp8-colour", "rgb")


def grids(image: Image.Image, size: Images, wanted: Sequence[Descriptor]) -> list[np.ndarray]:
    """One (rows, columns, bytes) uint8 array for each of `wanted`. Binary codes are packed."""
    pixels = cache(lambda mode: images.working(image, size, mode))
    grid = cache(lambda d: _grid(pixels("RGB" if d.kind in IN_COLOUR else "L"), d))
    return [grid(descriptor) for descriptor in wanted]


def _grid(pixels: np.ndarray, settings: Descriptor) -> np.ndarray:
    step = settings.step
    match settings.kind:
        case "sift":
            return dense_sift(pixels, settings)
        case "colour":
            return dense_colour(pixels, settings)
        case "lbp8" | "lbp16":
            return lbp(pixels, settings.bits, step)
        case "lbp8-colour":
            return np.dstack([lbp(pixels[:, :, plane], 8, step) for plane in range(3)])
        case "grey" | "rgb":
            return np.atleast_3d(pixels)[::step, ::step]
    from hbow_tasks.descriptors.keypoints import binary_descriptors  # only these need OpenCV

    return binary_descriptors(pixels, settings)


def unpacked(packed: np.ndarray, bits: int) -> np.ndarray:
    """Packed codes of any shape -> (codes, bits) zeros and ones."""
    return np.unpackbits(packed.reshape(-1, bits // 8), axis=1, bitorder="little")


def numbered(packed: np.ndarray, bits: int) -> np.ndarray:
    """(..., bytes) codes of 8 or 16 bits -> (..., planes), each as one number."""
    return np.ascontiguousarray(packed).view("<u2") if bits == 16 else packed


def every_code(bits: int) -> np.ndarray:
    """(2 ** bits, bits): row n has the bits of the code that `numbered` gives as n."""
    return (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(np.float32)
