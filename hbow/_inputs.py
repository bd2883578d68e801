"""Paths and arrays, as the sources that the stages read."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hbow.storage import files
from hbow.tasks.data import images, listing
from hbow.tasks.data.listing import File
from hbow.tasks.errors import InputError, UnreadableImageError

Picture = str | os.PathLike[str] | np.ndarray


class Pixels(NamedTuple):
    array: np.ndarray
    key: str = ""

    def image(self, side: int) -> Image.Image:
        return images.from_array(self.array)


def sources(pictures: Iterable[Picture]) -> list[File | Pixels]:
    if isinstance(pictures, str | os.PathLike):
        raise InputError("X is one path; give a list of image paths or of arrays.")
    return [source(picture) for picture in pictures]


def source(picture: Any) -> File | Pixels:
    if not isinstance(picture, str | os.PathLike):
        return Pixels(np.asarray(picture))
    path = files.absolute(os.fspath(picture))
    return File(path, os.path.getsize(path) if os.path.isfile(path) else 0)


def keyed(given: File | Pixels) -> File | Pixels | str:
    """With its key, or the reason that it cannot be read."""
    if isinstance(given, File):
        return listing.with_key(given)
    return given._replace(key=images.digest(given.image(0)))


def opened(given: File | Pixels, side: int) -> Image.Image:
    try:
        return given.image(side)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"Cannot use {name(given)}: {error}.") from None


def name(given: File | Pixels) -> str:
    return given.url if isinstance(given, File) else "an array"
