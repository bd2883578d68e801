"""The two supervised steps in turn, on windows drawn from one trial's training images."""

import math
from collections.abc import Sequence

import numpy as np

from hbow_tasks.backend import Array, Device, to_device, to_host
from hbow_tasks.coding import backprop, rbm, top_down
from hbow_tasks.coding.encoder import input_unit
from hbow_tasks.coding.neighbourhood import Window, extend
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config

CLASSIFIER_RBM_RATE = 1.0  # ε of Eq. 14
MOMENTUM = 0.9


class Examples:
    """Random windows with their images' labels, from every class equally."""

    def __init__(
        self, grids: Sequence[np.ndarray], labels: np.ndarray, config: Config, seed: int
    ) -> None:
        self.window = Window(config.layers)
        self.grids = [extend(grid, self.window.side) for grid in grids]
        self.one_hot = (labels[:, None] == np.unique(labels)).astype(np.float32)
        self.chances = 1 / (np.bincount(labels)[labels] * self.one_hot.shape[1])
        self.unit = input_unit(config, 0)
        self.rng = np.random.default_rng(seed)

    def draw(self, windows: int, bag: int, device: Device) -> tuple[Array, Array]:
        chosen = self.rng.choice(len(self.grids), max(windows // bag, 1), p=self.chances)
        parts = [self.window.draw(self.grids[i], bag, self.rng) for i in chosen]
        drawn = np.concatenate([part[np.arange(bag) % len(part)] for part in parts])
        descriptors = to_device(drawn, device).astype(np.float32) * self.unit
        return descriptors, to_device(self.one_hot[chosen], device)


def fine_tune(
    dictionary: Sequence[Rbm],
    grids: Sequence[np.ndarray],
    labels: np.ndarray,
    config: Config,
    seed: int,
    device: Device,
) -> tuple[list[Rbm], dict[str, list[float]]]:
    """The tuned layers, and the training curve of each step."""
    examples = Examples(grids, labels, config, seed)
    layers = [Rbm(*(to_device(np.array(part), device) for part in layer)) for layer in dictionary]
    descriptors, one_hot = examples.draw(config.fine_tuning.batch, 1, device)
    mean_code = top_down.up_pass(layers, examples.window, descriptors)[-1].codes.mean(axis=0)
    network = [*layers, rbm.initial(mean_code, one_hot.shape[1], 0.5, examples.rng)]
    curves = {}
    with np.errstate(all="ignore"):
        if config.fine_tuning.top_down_samples:
            curves["Top-down learning: error from the label's code"] = _learn_top_down(
                network, examples, config, device
            )
        if config.fine_tuning.backprop_samples:
            curves["Back-propagation: cross-entropy"] = _back_propagate(
                network, examples, config, device
            )
    return [Rbm(*map(to_host, layer)) for layer in layers], curves


def _learn_top_down(
    network: Sequence[Rbm], examples: Examples, config: Config, device: Device
) -> list[float]:
    settings, errors = config.fine_tuning, []
    ascents = [rbm.Ascent(layer, MOMENTUM) for layer in network]
    rates = [settings.top_down_rate] * len(config.layers) + [CLASSIFIER_RBM_RATE]
    for _ in range(math.ceil(settings.top_down_samples / settings.batch)):
        batch = examples.draw(settings.batch, 1, device)
        slopes, error = top_down.slopes(network, examples.window, *batch, settings.top_down_weight)
        for ascent, slope, rate in zip(ascents, slopes, rates, strict=True):
            ascent.step(slope, rate)
        errors.append(error)
    for layer in network:
        rbm.check_converged(layer, "fine_tuning.top_down_rate")
    return rbm.curve(errors)


def _back_propagate(
    network: Sequence[Rbm], examples: Examples, config: Config, device: Device
) -> list[float]:
    settings, competition, losses = config.fine_tuning, config.pooling.competition, []
    optimisers = [backprop.Adam(layer) for layer in network]
    rates = [settings.backprop_rate] * len(config.layers) + [settings.classifier_rate]
    steps = math.ceil(settings.backprop_samples / settings.batch)
    for step in range(steps):
        batch = examples.draw(settings.batch, settings.bag, device)
        slopes, loss = backprop.slopes(network, examples.window, *batch, competition)
        for optimiser, slope, rate in zip(optimisers, slopes, rates, strict=True):
            optimiser.step(slope, rate * (1 - step / steps))
        losses.append(loss)
    for layer in network:
        rbm.check_converged(layer, "fine_tuning.backprop_rate or classifier_rate")
    return rbm.curve(losses)
