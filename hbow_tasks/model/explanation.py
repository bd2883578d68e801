"""Which places of a picture a linear SVM's score comes from.

The score is the bias plus one product for each number of the signature. A max-pooled number
belongs to the position that won it, and a summed one to each position by its share of the sum.
"""

import numpy as np
from PIL import Image

from hbow_tasks import images, pooling
from hbow_tasks.coding.encoder import Coder, Encoder
from hbow_tasks.coding.gradient_coder import GradientCoder
from hbow_tasks.coding.neighbourhood import Window, shape_above
from hbow_tasks.config import Config
from hbow_tasks.errors import InputError
from hbow_tasks.model.trained import Model


def check_explainable(model: Model) -> None:
    if model.config.classifier != "svm":
        raise InputError(
            f"This model classifies by '{model.config.classifier}', whose score is no sum over "
            "places; train one with an SVM, such as the preset fast."
        )


def heat_map(model: Model, image: Image.Image, class_number: int) -> np.ndarray:
    """(height, width) at the size described. It adds up to the class's score less its bias."""
    check_explainable(model)
    products = model.signature(image).astype(float) * model.classifier["weights"][:, class_number]
    heat = np.zeros(images.working(image, model.config.images).shape)
    channels = model.config.each_channel(), model.encoders, model.descriptors(image)
    for config, encoder, grid, part in zip(*channels, model.joint.parts, strict=True):
        values = _by_position(encoder, config, grid, products[part])
        down, across = map(_footprints, [config] * 2, values.shape, heat.shape)
        heat += down.T @ values @ across
    return heat


def _by_position(
    encoder: Encoder, config: Config, descriptors: np.ndarray, products: np.ndarray
) -> np.ndarray:
    (grid,) = encoder.below_top([descriptors])
    rows, columns = shape_above(grid, config.layers[-1])
    fine = pooling.finest_cells(rows, columns, pooling.finest_side(config.pooling))
    windows = pooling.windows(config.pooling)[:, fine]
    products = products.reshape(len(windows), -1)
    if encoder.gradient:
        values = _shares(encoder.gradient, grid, windows, products)
    else:
        values = _winners(encoder.coders[-1], grid, windows, products, config.pooling.competition)
    return values.reshape(rows, columns)


def _winners(
    coder: Coder, grid: np.ndarray, windows: np.ndarray, products: np.ndarray, competition: bool
) -> np.ndarray:
    codes = np.concatenate([coder.codes(sums, competition) for sums in coder.grid_sums([grid])])
    values = np.zeros(len(codes))
    for window, own in zip(windows, products, strict=True):
        if window.any():
            np.add.at(values, pooling.winners(codes, window), own)
    return values


def _shares(
    coder: GradientCoder, grid: np.ndarray, windows: np.ndarray, products: np.ndarray
) -> np.ndarray:
    planes, values = coder.factors(grid), np.zeros(windows.shape[1])
    for factors, by_window in zip(planes, np.hsplit(products, len(planes)), strict=True):
        terms = [(hidden.astype(float), visible.astype(float)) for hidden, visible in factors]
        for window, own in zip(windows, by_window, strict=True):
            total = np.sum([(hidden.T * window) @ visible for hidden, visible in terms], axis=0)
            worth = np.divide(
                own.reshape(total.shape), total, np.zeros_like(total), where=total != 0
            )
            for hidden, visible in terms:
                values += window * (hidden @ worth * visible).sum(axis=1)
    return values


def _footprints(config: Config, positions: int, pixels: int) -> np.ndarray:
    """(positions, pixels) along one axis: a bell over the pixels that each position reads."""
    descriptor = config.descriptor
    patch = descriptor.step if descriptor.bits else descriptor.patch
    pitch = descriptor.step * int(np.prod([layer.stride for layer in config.layers]))
    reach = patch + (Window(config.layers).side - 1) * descriptor.step
    first = max(pixels - patch, 0) % descriptor.step // 2 + reach / 2
    centres = np.minimum(first + pitch * np.arange(positions), pixels)
    bells = np.exp(-0.5 * ((np.arange(pixels) + 0.5 - centres[:, None]) / max(reach / 4, 4)) ** 2)
    return bells / bells.sum(axis=1, keepdims=True)
