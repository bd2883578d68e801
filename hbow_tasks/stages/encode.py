"""Stage: code and pool each new picture's descriptors into its signature."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from hbow.storage import tables
from hbow.storage.errors import DamagedError
from hbow.storage.schema import Kind
from hbow.storage.store import Store
from hbow.storage.tables import Location, Table
from hbow.tasks.coders.stack import Stack
from hbow.tasks.config.settings import Channel
from hbow.tasks.kernels import Device
from hbow.tasks.model import composition
from hbow.tasks.stages.dictionary import Learned
from hbow.tasks.stages.recipe import Index, Recipe, unkeyed
from hbow.tasks.stages.run import Job, Run


@dataclass(frozen=True)
class Encode(Recipe):
    """A table of signatures and, in a job, one shard of it."""

    kind = Kind.SIGNATURES
    channel: Channel
    dictionary: Learned
    inputs: list[str]  # the groups of its descriptors and of any regions
    device: Device = unkeyed()
    shard: dict[str, list[Location]] = unkeyed(default_factory=dict)  # those inputs, by digest

    def table(self, store: Store) -> Table:
        return Table(store, self.kind, self.key)

    def signatures(self) -> dict[str, np.ndarray]:
        stack, digests = (
            Stack(self.channel, self.dictionary.layers(), self.device),
            list(self.shard),
        )
        of_grids, *of_regions = zip(*self.shard.values(), strict=True)
        boxes = {i: own for each in of_regions for i, own in tables.read(each)}
        batch = stack.pictures_at_once(max(each.stop - each.start for each in of_grids))
        grids, found = tables.read(of_grids), dict[str, np.ndarray]()
        while read := dict(islice(grids, batch)):
            coded = composition.encode(
                stack, list(read.values()), [boxes[i] for i in read if boxes]
            )
            found.update(zip((digests[i] for i in read), coded, strict=True))
        return found


def encode(
    run: Run, described: Sequence[Index], dictionaries: Sequence[Sequence[Learned]]
) -> list[list[Index]]:
    """For each trial and channel, the signatures of all pictures. Equal dictionaries share them."""
    channels = [channel.without("weight") for channel in run.config.all_channels.values()]
    inputs = [[grids, *described[len(channels) :]] for grids in described[: len(channels)]]
    groups, device = [[index.group for index in own] for own in inputs], run.executor.device
    recipes = [list(map(partial(Encode, device=device), channels, d, groups)) for d in dictionaries]
    digests, shards = list(_in_storage_order(described[0].locations)), defaultdict(list)
    planned: dict[str, Encode] = {}
    with run.stage("encode") as tally:
        for trial, own in enumerate(recipes):
            for recipe, indexes in zip(own, inputs, strict=True):
                if planned.setdefault(recipe.key, recipe) is not recipe:
                    continue
                held = run.records(recipe.table(run.store), digests, tally)
                for part in run.shards([digest for digest in digests if digest not in held]):
                    shard = {d: [index.locations[d] for index in indexes] for d in part}
                    # A trial's channels share a job, as each job has a fixed cost.
                    shards[trial, tuple(part)].append(replace(recipe, shard=shard))
        jobs = [
            Job(
                f"encode {i}/{len(shards)} ({len(p)} images)",
                partial(_write, run.store, own),
                len(p),
            )
            for i, ((_, p), own) in enumerate(shards.items(), 1)
        ]
        run.compute(tally, jobs, any(Stack(channel).on_any_device for channel in channels))
        found = {key: _index(run, recipe, digests) for key, recipe in planned.items()}
    return [[found[recipe.key] for recipe in own] for own in recipes]


def _write(store: Store, shards: Sequence[Encode]) -> None:
    for shard in shards:
        shard.table(store).add(shard.signatures())


def _index(run: Run, recipe: Encode, digests: Sequence[str]) -> Index:
    records = run.records(recipe.table(run.store), digests)
    if len(records) < len(digests):
        raise DamagedError("a shard of signatures is gone")
    return Index(recipe.key, _in_storage_order({d: each.location for d, each in records.items()}))


def _in_storage_order(locations: dict[str, Location]) -> dict[str, Location]:
    return dict(sorted(locations.items(), key=lambda item: item[1].order))
