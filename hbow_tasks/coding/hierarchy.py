"""Greedy learning of a stack of layers, each from windows coded by the layers below it."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hbow_tasks.backend import Device, to_device, to_host
from hbow_tasks.coding import baselines, rbm
from hbow_tasks.coding.encoder import Encoder, input_unit
from hbow_tasks.coding.neighbourhood import Window
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config, Layer
from hbow_tasks.descriptors.dense_sift import LENGTH
from hbow_tasks.errors import InputError
from hbow_tasks.splits import derive_seed, ranked

SAMPLES_AN_IMAGE = 50  # at least, so that the images read do not grow with the data set


def images_to_sample(digests: Sequence[str], layer: Layer, seed: int) -> list[str]:
    return ranked(digests, seed)[: math.ceil(layer.samples / SAMPLES_AN_IMAGE)]


def sample(
    grids: Iterable[tuple[int, np.ndarray]],
    count: int,
    below: Sequence[Rbm],
    config: Config,
    seed: int,
    device: Device,
) -> np.ndarray:
    """Inputs for the layer above `below`, from `count` numbered grids that come in any order."""
    layer, window = config.layers[len(below)], Window(config.layers[: len(below) + 1])
    encoder, share = Encoder(below, config, device), math.ceil(layer.samples / count)
    parts = {}
    for number, grid in grids:
        rng = np.random.default_rng(derive_seed(seed, number))
        parts[number] = encoder.next_inputs(window.draw(grid, share, rng), window)
    return np.concatenate([parts[number] for number in range(count)])[: layer.samples]


def learn_layer(
    samples: np.ndarray, depth: int, config: Config, seed: int, device: Device
) -> tuple[Rbm, list[float]]:
    layer, unit = config.layers[depth], input_unit(config, depth)
    if len(samples) < layer.codewords:
        raise InputError(
            f"The images give only {len(samples)} samples for {layer.codewords} codewords; add "
            f"images, or use --set layers.{depth}.codewords={len(samples) // 2 or 1}."
        )
    if layer.coder != "rbm":
        return baselines.learn(samples, unit, layer, seed), []
    learned, curve = rbm.train(to_device(samples, device), unit, layer, seed)
    return Rbm(*map(to_host, learned)), curve


def shapes(config: Config) -> list[tuple[int, int]]:
    """Of each layer's weights."""
    below = [LENGTH] + [layer.codewords for layer in config.layers]
    return [(below[i] * layer.span**2, layer.codewords) for i, layer in enumerate(config.layers)]


def to_arrays(dictionary: Sequence[Rbm]) -> dict[str, np.ndarray]:
    return {
        f"{name}.{depth}": np.ascontiguousarray(array, np.float32)
        for depth, layer in enumerate(dictionary)
        for name, array in layer._asdict().items()
    }


def from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Rbm]:
    depths = range(sum(name.startswith("weights.") for name in arrays))
    return [Rbm(*(arrays[f"{name}.{depth}"] for name in Rbm._fields)) for depth in depths]
