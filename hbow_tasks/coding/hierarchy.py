"""Greedy learning of a stack of layers, each from windows coded by the layers below it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from hbow_tasks.backend import Device, to_device, to_host
from hbow_tasks.coding import baselines, gradients, training
from hbow_tasks.coding.encoder import Encoder, input_unit
from hbow_tasks.coding.gradients import GradientRbm, Learned
from hbow_tasks.coding.neighbourhood import Window
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config, Layer
from hbow_tasks.descriptors.grids import unpacked
from hbow_tasks.errors import InputError
from hbow_tasks.splits import derive_seed, ranked

SAMPLES_AN_IMAGE = 50  # at least, so that the images read do not grow with the data set


def images_to_sample(digests: Sequence[str], layer: Layer, seed: int) -> list[str]:
    return ranked(digests, seed)[: math.ceil(layer.samples / SAMPLES_AN_IMAGE)]


def sample(
    grids: Iterable[tuple[int, np.ndarray]],
    count: int,
    below: Sequence[Learned],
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
    samples: np.ndarray,
    depth: int,
    config: Config,
    seed: int,
    device: Device,
    spare_core: bool = False,
    prefix: str = "",
) -> tuple[Learned, list[float]]:
    """`prefix` leads to this channel's keys, for messages."""
    layer, unit = config.layers[depth], input_unit(config, depth)
    if len(samples) < layer.codewords:
        raise InputError(
            f"The images give only {len(samples)} samples for {layer.codewords} codewords; add "
            f"images, or use --set {prefix}layers.{depth}.codewords={len(samples) // 2 or 1}."
        )
    if bits := config.descriptor.bits:
        samples = unpacked(samples, bits)
    if layer.coder != "rbm" and not layer.codes_gradient:
        return baselines.learn(samples, unit, layer, seed), []
    learned, curve = training.train(to_device(samples, device), unit, layer, seed, spare_core)
    machine = Rbm(*map(to_host, learned))
    if not layer.codes_gradient:
        return machine, curve
    some = samples[:: math.ceil(len(samples) / gradients.BASIS_SAMPLES)] * np.float32(unit)
    return gradients.with_bases(machine, some, layer), curve


def shapes(config: Config) -> list[list[tuple[int, ...]]]:
    """Of the arrays of each layer, channel after channel."""
    found = []
    for channel in config.each_channel():
        for depth, layer in enumerate(channel.layers):
            inputs, words = channel.inputs(depth), layer.codewords
            bases = zip((words, inputs), layer.kept(inputs), strict=True)
            found.append(
                [(inputs, words), (words,), (inputs,), *bases][: 3 + 2 * layer.codes_gradient]
            )
    return found


def by_channel(dictionary: Sequence[Learned], config: Config) -> list[list[Learned]]:
    layers = iter(dictionary)
    return [list(islice(layers, len(channel.layers))) for channel in config.each_channel()]


def to_arrays(dictionary: Sequence[Learned]) -> dict[str, np.ndarray]:
    return {
        f"{name}.{depth}": np.ascontiguousarray(array, np.float32)
        for depth, layer in enumerate(dictionary)
        for name, array in layer._asdict().items()
    }


def from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Learned]:
    depths = range(sum(name.startswith("weights.") for name in arrays))
    kinds = [GradientRbm if f"visible_basis.{depth}" in arrays else Rbm for depth in depths]
    return [kind(*(arrays[f"{name}.{i}"] for name in kind._fields)) for i, kind in enumerate(kinds)]
