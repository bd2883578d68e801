"""Stored arrays on a worker's own disk, where many passes can read them in any order."""

import os
import tempfile
from collections.abc import Sequence

import numpy as np

from hbow.storage import files, tables
from hbow.storage.tables import Location


class ScratchCopy:
    """Row i is the array at each column's location i."""

    def __init__(self, columns: Sequence[Sequence[Location]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # `close` ends it
        self._rows: list[list[tuple[int, int, np.dtype, tuple[int, ...]]]] = [
            [] for _ in columns[0]
        ]
        with files.naming(tempfile.gettempdir()):
            self._fill(columns)

    def _fill(self, columns: Sequence[Sequence[Location]]) -> None:
        for locations in columns:
            for row, array in tables.read(locations):
                self._rows[row].append((array.nbytes, self._file.tell(), array.dtype, array.shape))
                self._file.write(array.tobytes())
        self._file.flush()

    def read(self, rows: np.ndarray) -> list[list[np.ndarray]]:
        return [
            [
                np.frombuffer(os.pread(self._file.fileno(), size, start), kind).reshape(shape)
                for size, start, kind, shape in self._rows[row]
            ]
            for row in rows
        ]

    def close(self) -> None:
        self._file.close()
