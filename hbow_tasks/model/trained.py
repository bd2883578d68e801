"""A trained pipeline: all that it takes to name the class of a new picture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from hbow_tasks import images
from hbow_tasks.classify.calibration import softmax
from hbow_tasks.classify.svm import Linear
from hbow_tasks.coding.encoder import Encoder
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config
from hbow_tasks.descriptors.dense_sift import dense_sift
from hbow_tasks.errors import InputError
from hbow_tasks.model import archive
from hbow_tasks.pooling import normalised


@dataclass
class Featuriser:
    """From a picture to its compact signature."""

    config: Config
    dictionary: list[Rbm]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.dictionary, self.config)

    def __getstate__(self) -> dict[str, Any]:
        """The encoder's weights are packed for this processor, so a copy packs its own."""
        return {name: value for name, value in vars(self).items() if name != "encoder"}

    def signature(self, image: Image.Image) -> np.ndarray:
        grey = images.working_grey(image, self.config.images)
        return self.encoder.signatures([dense_sift(grey, self.config.descriptor)])[0]


@dataclass
class Model(Featuriser):
    classes: list[Any]
    linear: Linear
    sharpness: float
    training: dict[str, Any]  # how many images it saw, and its estimated accuracy

    def probabilities(self, image: Image.Image) -> np.ndarray:
        signature = normalised(self.signature(image)[None])[0]
        # einsum's order of addition, unlike BLAS's, does not change with the thread count.
        scores = np.einsum("i,ic->c", signature, self.linear.weights) + self.linear.bias
        return softmax(self.sharpness * scores.astype(np.float64))

    def to_bytes(self) -> bytes:
        return archive.pack(
            self.config,
            self.dictionary,
            {"svm_weights": self.linear.weights, "svm_bias": self.linear.bias},
            classes=self.classes,
            sharpness=self.sharpness,
            training=self.training,
        )

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Model":
        config, dictionary, header, arrays = archive.unpack(content, name)
        if "classes" not in header:
            raise InputError(f"{name} holds a dictionary but no classifier; use `hbow train`.")
        try:
            linear = Linear(arrays["svm_weights"], arrays["svm_bias"])
            facts = header["classes"], linear, float(header["sharpness"]), header["training"]
            if linear.weights.shape == (config.signature_length, len(header["classes"])):
                return cls(config, dictionary, *facts)
        except (KeyError, TypeError, ValueError):
            pass
        raise archive.damaged(name)
