"""A trained pipeline: all that it takes to name the class of a new picture."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from hbow.tasks.coders.coder import Arrays
from hbow.tasks.coders.stack import Stack
from hbow.tasks.config.settings import Config
from hbow.tasks.errors import InputError
from hbow.tasks.heads import HEADS
from hbow.tasks.heads.calibration import softmax
from hbow.tasks.heads.head import Head, layout
from hbow.tasks.model import archive, composition
from hbow.tasks.signatures import ChannelLayout


@dataclass
class Featuriser:
    """From a picture to its features."""

    config: Config
    dictionary: archive.Dictionary

    @cached_property
    def stacks(self) -> list[Stack]:
        return list(map(Stack, self.config.all_channels.values(), self.dictionary))

    def __getstate__(self) -> dict[str, Any]:
        """A layer's weights are packed for this processor, so a copy packs its own."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def describe(self, image: Image.Image) -> list[np.ndarray]:
        wanted = composition.descriptions(self.config)
        return composition.describe(image, self.config.images, wanted)

    def features(self, image: Image.Image) -> list[np.ndarray]:
        """What the head reads of each channel."""
        described = self.describe(image)
        if HEADS[self.config.classifier].reads == "descriptors":
            return described
        boxes, pairs = described[len(self.stacks) :], zip(self.stacks, described, strict=False)
        return [composition.encode(stack, [grid], boxes)[0] for stack, grid in pairs]

    def signature(self, image: Image.Image) -> np.ndarray:
        """(length,) float32, of unit length."""
        return layout(self.stacks).vectors(ChannelLayout.join([self.features(image)]))[0]


@dataclass
class Model(Featuriser):
    classes: list[Any]
    classifier: Arrays
    inverse_temperature: float
    training: dict[str, Any]  # how many images it saw, and its estimated accuracy

    @cached_property
    def head(self) -> Head:
        head = HEADS[self.config.classifier](self.config, self.stacks, len(self.classes))
        head.load(self.classifier)
        return head

    def scores(self, image: Image.Image) -> np.ndarray:
        """(classes,), before calibration."""
        return self.head.scores([self.features(image)])[0]

    def probabilities(self, image: Image.Image) -> np.ndarray:
        return softmax(self.inverse_temperature * self.scores(image).astype(np.float64))

    def to_bytes(self) -> bytes:
        facts: dict[str, Any] = {"sharpness": self.inverse_temperature, "training": self.training}
        parts = self.config, self.dictionary, self.classifier
        return archive.pack(*parts, classes=self.classes, **facts)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Model":
        config, dictionary, header, arrays = archive.unpack(content, name)
        if "classes" not in header:
            raise InputError(f"{name} holds a dictionary but no classifier; use `hbow train`.")
        require_packages(config)
        try:
            facts = header["classes"], arrays, float(header["sharpness"]), header["training"]
            model = cls(config, dictionary, *facts)
            _ = model.head
        except (KeyError, TypeError, ValueError):
            raise archive.damaged(name) from None
        return model


def require_packages(config: Config) -> None:
    if message := HEADS[config.classifier].missing_package():
        raise InputError(message)
