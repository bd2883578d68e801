"""Arrays of single images, kept in shards and found by the image's key.

A table is the shards of one group. Any shard may hold any image, so adding or removing images
leaves every other image's work valid.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from storage.schema import Entry, Kind, key
from storage.store import CHUNK_BYTES, Store, Stored

SPAN_BYTES = 2**25  # the most that one read holds


class Place(NamedTuple):
    shard: Stored
    start: int
    grid: tuple[int, ...]  # the array's shape without its last axis

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.grid)


class Record(NamedTuple):
    place: Place
    note: dict[str, str]


class Table(NamedTuple):
    store: Store
    kind: Kind
    group: str

    def add(
        self, arrays: Mapping[str, np.ndarray], notes: Mapping[str, dict[str, str]] | None = None
    ) -> None:
        """Write one shard. An image may have a note and no array."""
        notes = notes or {}
        names = list({**arrays, **notes})
        images = [
            [name, arrays[name].shape[:-1] if name in arrays else [0], notes.get(name, {})]
            for name in names
        ]
        rows = [array.reshape(-1, array.shape[-1]) for array in arrays.values()]
        values = {"values": np.concatenate(rows)} if rows else {}
        self.store.write(Entry(self.kind, self.group, key(names)), values, images=images)

    def records(self) -> dict[str, Record]:
        entries = [
            Entry(self.kind, self.group, name.removesuffix(".json"))
            for name in self.store.names(f"{self.kind}/{self.group}")
            if name.endswith(".json")
        ]
        records: dict[str, Record] = {}
        with ThreadPoolExecutor(8) as pool:
            for stored in filter(None, pool.map(self.store.find, entries)):
                shard, start = stored._replace(facts={}), 0
                for name, grid, note in stored.facts["images"]:
                    place = Place(shard, start, tuple(grid))
                    records.setdefault(name, Record(place, note))
                    start = place.stop
        return records


def storage_order(places: Sequence[Place]) -> list[int]:
    return sorted(range(len(places)), key=lambda i: (places[i].shard.entry, places[i].start))


def read(places: Sequence[Place]) -> Iterator[tuple[int, np.ndarray]]:
    """Each place's position in `places` and its array, in the order that reads fastest."""
    by_shard: dict[str, list[int]] = defaultdict(list)
    for i in storage_order(places):
        by_shard[places[i].shard.url].append(i)
    for members in by_shard.values():
        shard = places[members[0]].shard
        for span in _spans(places, members, shard.layouts["values"]):
            first = places[span[0]].start
            values = shard.read("values", slice(first, places[span[-1]].stop))
            for i in span:
                place = places[i]
                yield i, values[place.start - first : place.stop - first].reshape(*place.grid, -1)


def stack(places: Sequence[Place]) -> np.ndarray:
    """The arrays of equal shape at these places, in their order."""
    layout = places[0].shard.layouts["values"]
    stacked = np.empty((len(places), *places[0].grid, layout["shape"][1]), layout["data_type"])
    for i, array in read(places):
        stacked[i] = array
    return stacked


def _spans(places: Sequence[Place], members: list[int], layout: Any) -> list[list[int]]:
    """Neighbours that are cheaper to read together."""
    row_bytes = layout["shape"][1] * np.dtype(layout["data_type"]).itemsize
    spans = [[members[0]]]
    for i in members[1:]:
        gap = places[i].start - places[spans[-1][-1]].stop
        size = places[i].stop - places[spans[-1][0]].start
        if gap * row_bytes > 2 * CHUNK_BYTES or size * row_bytes > SPAN_BYTES:
            spans.append([])
        spans[-1].append(i)
    return spans
