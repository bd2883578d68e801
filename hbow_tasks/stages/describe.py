"""Stage: decode each new file, and store its descriptors and any regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from hbow.storage.errors import DamagedError
from hbow.storage.schema import Kind
from hbow.storage.store import Store
from hbow.storage.tables import Location, Table
from hbow.tasks.config.settings import Config, Images, Regions
from hbow.tasks.data import images
from hbow.tasks.data.listing import ChangedError
from hbow.tasks.errors import UnreadableImageError
from hbow.tasks.model import composition
from hbow.tasks.stages.recipe import Recipe
from hbow.tasks.stages.run import Job, Run


class Source(Protocol):
    @property
    def key(self) -> str: ...

    def image(self, side: int) -> Image.Image: ...


@dataclass(frozen=True)
class Describe(Recipe):
    kind = Kind.DESCRIPTORS
    size: Images
    description: composition.Description

    def table(self, store: Store) -> Table:
        kind = Kind.REGIONS if isinstance(self.description, Regions) else self.kind
        return Table(store, kind, self.key)


class Described(NamedTuple):
    digest: str
    locations: list[Location]  # in the order of `recipes`


def recipes(config: Config) -> list[Describe]:
    return [Describe(config.images, each) for each in composition.descriptions(config)]


def describe(run: Run, sources: Sequence[Source]) -> list[Described | str]:
    """For each source, where its descriptors are, or the reason that it has none."""
    by_key, wanted = {source.key: source for source in sources}, recipes(run.config)
    with run.stage("describe") as tally:
        held = {each: run.records(each.table(run.store), by_key, tally) for each in wanted}
        lacking = {name: [each for each in held if name not in held[each]] for name in by_key}
        parts = run.shards([(by_key[name], own) for name, own in lacking.items() if own])
        jobs = [
            Job(
                f"describe {i}/{len(parts)} ({len(p)} images)",
                partial(_shard, run.store, p),
                len(p),
            )
            for i, p in enumerate(parts, 1)
        ]
        transient = {name: why for found in run.compute(tally, jobs) for name, why in found.items()}
        held = {each: run.records(each.table(run.store), by_key) for each in held} if jobs else held
    outcomes, in_order = dict[str, Described | str](transient), [held[each] for each in wanted]
    for name in by_key.keys() - transient.keys():
        if not all(name in records for records in in_order):
            raise DamagedError("a shard of descriptors is gone")
        note, locations = in_order[0][name].note, [records[name].location for records in in_order]
        outcomes[name] = note.get("reason") or Described(note["digest"], locations)
    return [outcomes[source.key] for source in sources]


def _shard(store: Store, part: Sequence[tuple[Source, list[Describe]]]) -> dict[str, str]:
    """Decode each file once for all the tables that lack it.

    Returns the reasons that may not hold next time, which are therefore not stored.
    """
    arrays = {recipe: dict[str, np.ndarray]() for _, lacking in part for recipe in lacking}
    notes, transient = {}, {}
    for source, lacking in part:
        try:
            image = source.image(lacking[0].size.max_side)
        except ChangedError as error:
            transient[source.key] = str(error)
        except UnreadableImageError as error:
            notes[source.key] = {"reason": str(error)}
        else:
            described = composition.describe(
                image, lacking[0].size, [r.description for r in lacking]
            )
            for recipe, array in zip(lacking, described, strict=True):
                arrays[recipe][source.key] = array
            notes[source.key] = {"digest": images.digest(image)}
    for recipe in list(arrays):
        names = [source.key for source, lacking in part if recipe in lacking]
        if own := {name: notes[name] for name in names if name in notes}:
            recipe.table(store).add(arrays.pop(recipe), own)
    return transient
