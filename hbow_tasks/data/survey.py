"""What is noted of each picture as it is first decoded, for the checks of a whole data set."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hbow.tasks.data import images, levels, twins
from hbow.tasks.data.formats import Decoded
from hbow.tasks.data.images import Raster

FLAT_LEVELS = 6  # of 64; a mask has nearly all of its pixels in so few


class Survey(NamedTuple):
    digest: str
    format: str
    size: list[int]
    depth: str
    bands: int
    family: str  # of `levels`
    extent: list[list[float]]
    more_frames: bool
    flat: bool
    thumbnail: Any = None  # (twins.SIDE, twins.SIDE) uint8


def survey(decoded: Decoded) -> Survey:
    picture, family, extent = decoded.picture, "", list[list[float]]()
    if isinstance(picture, Raster):
        kind, bands = picture.values.dtype, picture.values.shape[2]
        family, extent = levels.family(picture), levels.extent(picture)
        depth = f"{8 * kind.itemsize}-bit{ {'f': ' float', 'i': ' signed'}.get(kind.kind, '') }"
        values = images.bands_of(images.in_bytes(picture, *np.transpose(extent)))
        grey = Image.fromarray(values.mean(axis=2, dtype="f").astype(np.uint8))
    else:
        depth, bands, grey = "8-bit", len(picture.mode), picture.convert("L")
    counts = np.bincount(np.asarray(grey.resize((32, 32), Image.Resampling.NEAREST)).ravel() // 4)
    return Survey(
        images.digest(picture),
        decoded.format,
        list(decoded.size),
        f"{depth} { {1: 'grey', 3: 'colour'}.get(bands, f'with {bands} bands') }",
        bands,
        family,
        extent,
        decoded.more_frames,
        bool(np.sort(counts)[-FLAT_LEVELS:].sum() >= 0.97 * counts.sum()),
        twins.thumbnail(grey),
    )
