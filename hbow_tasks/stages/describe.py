"""Stages: decode each new file, and store its descriptors or its regions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from hbow_tasks import images
from hbow_tasks.config import Config, Descriptor, Regions
from hbow_tasks.descriptors.grids import grids
from hbow_tasks.errors import UnreadableImageError
from hbow_tasks.stages.run import Job, Run
from hbow_tasks.stages.scan import ChangedError
from storage.errors import DamagedError
from storage.schema import Kind, key
from storage.tables import Place, Table

VERSION = 1

Describer = Callable[[Image.Image, Sequence], list[np.ndarray]]  # one array for each of settings


class Source(Protocol):
    @property
    def key(self) -> str: ...

    def image(self, side: int) -> Image.Image: ...


class Described(NamedTuple):
    digest: str
    places: dict[str, Place]  # by the key of their settings


def descriptor_key(config: Config) -> str:
    return key(VERSION, config.images.identity(), config.descriptor.identity())


def regions_key(config: Config) -> str:
    return key(VERSION, config.images.max_side, config.regions.identity())


def describe(run: Run, sources: Sequence[Source]) -> list[Described | str]:
    """For each source, where its descriptors are, or the reason that it has none."""
    config = run.config
    wanted = {
        Table(run.store, Kind.DESCRIPTORS, descriptor_key(channel)): channel.descriptor
        for channel in config.each_channel()
    }
    found = _stage(run, "describe", sources, wanted, partial(_grids, config))
    if config.classifier == "knn":
        table = Table(run.store, Kind.REGIONS, regions_key(config))
        readable = [source for source in sources if not isinstance(found[source.key], str)]
        for name, more in _stage(run, "regions", readable, {table: config.regions}, _boxes).items():
            if isinstance(more, Described) and isinstance(first := found[name], Described):
                more = Described(more.digest, first.places | more.places)
            found[name] = more
    return [found[source.key] for source in sources]


def _grids(config: Config, image: Image.Image, wanted: Sequence[Descriptor]) -> list[np.ndarray]:
    return grids(image, config.images, wanted)


def _boxes(image: Image.Image, wanted: Sequence[Regions]) -> list[np.ndarray]:
    from hbow_tasks.descriptors.regions import regions  # only this needs OpenCV

    return [regions(image, settings) for settings in wanted]


def _stage(
    run: Run,
    name: str,
    sources: Sequence[Source],
    wanted: Mapping[Table, object],
    describer: Describer,
) -> dict[str, Described | str]:
    by_key, side = {source.key: source for source in sources}, run.config.images.max_side
    with run.stage(name) as tally:
        indexes = {table: table.records() for table in wanted}
        for index in indexes.values():
            run.reuse(tally, [index[file].place.shard.entry for file in by_key if file in index])
        lacking = {f: [table for table in wanted if f not in indexes[table]] for f in by_key}
        parts = run.shards([(by_key[file], tables) for file, tables in lacking.items() if tables])
        jobs = [
            Job(
                f"{name} {i}/{len(parts)} ({len(p)} images)",
                _shard,
                p,
                wanted,
                describer,
                side,
                effort=len(p),
            )
            for i, p in enumerate(parts, 1)
        ]
        passing = {file: why for found in run.compute(tally, jobs) for file, why in found.items()}
        indexes = {table: table.records() for table in wanted} if jobs else indexes
    outcomes: dict[str, Described | str] = dict(passing)
    for file in by_key.keys() - passing.keys():
        if not all(file in index for index in indexes.values()):
            raise DamagedError("a shard of descriptors is gone")
        places = {table.group: index[file].place for table, index in indexes.items()}
        run.keep(list(places.values()))
        note = next(iter(indexes.values()))[file].note
        outcomes[file] = Described(note["digest"], places) if "digest" in note else note["reason"]
    return outcomes


def _shard(
    part: Sequence[tuple[Source, list[Table]]],
    wanted: Mapping[Table, object],
    describer: Describer,
    side: int,
) -> dict[str, str]:
    """A file is decoded once for all the tables that lack it.

    Returns the reasons that may pass, which are therefore not stored.
    """
    arrays: dict[Table, dict[str, np.ndarray]] = {table: {} for table in wanted}
    notes, passing = {}, {}
    for source, tables in part:
        try:
            image = source.image(side)
        except ChangedError as error:
            passing[source.key] = str(error)
        except UnreadableImageError as error:
            notes[source.key] = {"reason": str(error)}
        else:
            described = describer(image, [wanted[table] for table in tables])
            for table, array in zip(tables, described, strict=True):
                arrays[table][source.key] = array
            notes[source.key] = {"digest": images.digest(image)}
    for table in wanted:
        if own := {s.key: notes[s.key] for s, tables in part if table in tables and s.key in notes}:
            table.add(arrays.pop(table), own)
    return passing
