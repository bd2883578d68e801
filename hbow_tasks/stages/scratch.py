"""Stored arrays on a worker's own disk, where many passes can read them in any order."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from storage import tables
from storage.tables import Place


@contextmanager
def scratch_copy(
    columns: Sequence[Sequence[Place]],
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Yields a reader of rows. Row i is the bytes at each column's place i, side by side."""
    widths = [math.prod(c[0].grid) * c[0].shard.layouts["values"]["shape"][1] for c in columns]
    length = sum(widths)
    with tempfile.TemporaryFile(buffering=0) as file:
        for number, places in enumerate(columns):
            for row, array in tables.read(places):
                file.seek(row * length + sum(widths[:number]))
                if file.write(array.tobytes()) != widths[number]:
                    raise OSError("No space left in the temporary folder")

        def read(rows: np.ndarray) -> np.ndarray:
            block = np.empty((len(rows), length), np.int8)
            for row, target in zip(rows.tolist(), block, strict=True):
                file.seek(row * length)
                file.readinto(target)
            return block

        yield read
