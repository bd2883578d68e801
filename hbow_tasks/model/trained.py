"""A trained pipeline: all that it takes to name the class of a new picture."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from hbow_tasks.classify import cnn_extra, knn
from hbow_tasks.classify.calibration import softmax
from hbow_tasks.coding import hierarchy
from hbow_tasks.coding.encoder import Encoder
from hbow_tasks.coding.gradients import Learned
from hbow_tasks.config import Config
from hbow_tasks.descriptors.grids import grids
from hbow_tasks.errors import InputError
from hbow_tasks.model import archive
from hbow_tasks.signatures import Joint

Scorer = Callable[[Image.Image], np.ndarray]


@dataclass
class Featuriser:
    """From a picture to its signature."""

    config: Config
    dictionary: list[Learned]  # the layers of all channels, in their order

    @cached_property
    def encoders(self) -> list[Encoder]:
        layers = hierarchy.by_channel(self.dictionary, self.config)
        return list(map(Encoder, layers, self.config.each_channel()))

    @cached_property
    def joint(self) -> Joint:
        return Joint.of(self.config)

    def __getstate__(self) -> dict[str, Any]:
        """An encoder's weights are packed for this processor, so a copy packs its own."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def descriptors(self, image: Image.Image) -> list[np.ndarray]:
        wanted = [self.config.descriptor, *(channel.descriptor for channel in self.config.channels)]
        return grids(image, self.config.images, wanted)

    def signature(self, image: Image.Image) -> np.ndarray:
        """Float32, of unit length."""
        pairs = zip(self.encoders, self.descriptors(image), strict=True)
        return self.joint.vectors(Joint.join([encoder.signatures([g]) for encoder, g in pairs]))[0]


@dataclass
class Model(Featuriser):
    classes: list[Any]
    classifier: dict[str, np.ndarray]
    sharpness: float
    training: dict[str, Any]  # how many images it saw, and its estimated accuracy

    @cached_property
    def scores(self) -> Scorer:
        """Raises a KeyError, TypeError or ValueError if the arrays do not fit the config."""
        return {"svm": _svm, "knn": _knn, "cnn": _cnn}[self.config.classifier](self)

    def probabilities(self, image: Image.Image) -> np.ndarray:
        return softmax(self.sharpness * self.scores(image).astype(np.float64))

    def to_bytes(self) -> bytes:
        return archive.pack(
            self.config,
            self.dictionary,
            {f"{self.config.classifier}_{name}": array for name, array in self.classifier.items()},
            classes=self.classes,
            sharpness=self.sharpness,
            training=self.training,
        )

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Model":
        config, dictionary, header, arrays = archive.unpack(content, name)
        if "classes" not in header:
            raise InputError(f"{name} holds a dictionary but no classifier; use `hbow train`.")
        if config.classifier == "cnn":
            cnn_extra.require()
        prefix = f"{config.classifier}_"
        own = {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
        try:
            facts = header["classes"], own, float(header["sharpness"]), header["training"]
            model = cls(config, dictionary, *facts)
            _ = model.scores
        except (KeyError, TypeError, ValueError):
            raise archive.damaged(name) from None
        return model


def _svm(model: Model) -> Scorer:
    weights, bias = model.classifier["weights"], model.classifier["bias"]
    if weights.shape != (model.config.signature_length, len(model.classes)):
        raise ValueError("the weights do not fit the config")
    # einsum's order of addition, unlike BLAS's, does not change with the thread count.
    return lambda image: np.einsum("i,ic->c", model.signature(image), weights) + bias


def _knn(model: Model) -> Scorer:
    from hbow_tasks.descriptors.regions import regions  # only this needs OpenCV

    voter = knn.Voter(knn.Exemplars(**model.classifier), model.config.knn, len(model.classes))

    def scores(image: Image.Image) -> np.ndarray:
        (encoder,), (grid,) = model.encoders, model.descriptors(image)
        return voter.scores([encoder.region_means(grid, regions(image, model.config.regions))])[0]

    return scores


def _cnn(model: Model) -> Scorer:
    network = cnn_extra.cnn().Network(model.config, model.dictionary, len(model.classes))
    network.adopt(model.classifier)
    return lambda image: network.scores(np.stack(model.descriptors(image)))[0]
