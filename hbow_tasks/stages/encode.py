"""Stage: code and pool each new picture's descriptors into its signature."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hbow_tasks.backend import Device, images_that_fit
from hbow_tasks.coding.encoder import Encoder, used_rank
from hbow_tasks.config import Config
from hbow_tasks.stages.describe import descriptor_key, regions_key
from hbow_tasks.stages.dictionary import Places, load
from hbow_tasks.stages.run import Job, Run
from storage import tables
from storage.errors import DamagedError
from storage.schema import Kind, key
from storage.store import Stored
from storage.tables import Place, Table

VERSION = 1


class Signatures(NamedTuple):
    group: str
    places: dict[str, Place]  # by digest, in the order of the store


class _Work(NamedTuple):
    table: Table
    descriptors: dict[str, Place]
    regions: list[Place]  # for the classifier that pools in them
    dictionary: Stored
    config: Config


def encode(
    run: Run, places: Places, dictionaries: Sequence[Sequence[Stored]]
) -> list[list[Signatures]]:
    """For each trial and channel, the signatures of all pictures. Equal dictionaries share them."""
    channels = run.config.each_channel()
    groups = [list(map(_group, channels, own)) for own in dictionaries]
    regions = places.get(regions_key(run.config), {})
    digests = _in_storage_order(places[descriptor_key(run.config)])
    seen, works = set(), defaultdict(list)
    with run.stage("encode") as tally:
        for trial, own in enumerate(dictionaries):
            for config, group, dictionary in zip(channels, groups[trial], own, strict=True):
                if group in seen:
                    continue
                seen.add(group)
                table, grids = (
                    Table(run.store, Kind.SIGNATURES, group),
                    places[descriptor_key(config)],
                )
                index = table.records()
                run.reuse(tally, [index[d].place.shard.entry for d in digests if d in index])
                for part in run.shards([digest for digest in digests if digest not in index]):
                    located = {d: grids[d] for d in part}, [regions[d] for d in part if regions]
                    # A trial's channels share a task, as each task has a fixed cost.
                    works[trial, tuple(part)].append(_Work(table, *located, dictionary, config))
        jobs = [
            Job(
                f"encode {i}/{len(works)} ({len(part)} images)",
                _shards,
                own,
                run.executor.device,
                effort=len(part),
            )
            for i, ((_, part), own) in enumerate(works.items(), 1)
        ]
        run.compute(tally, jobs, on_device=not run.config.descriptor.bits)
        found = {group: _located(run, group, digests) for group in seen}
    return [[found[group] for group in own] for own in groups]


def _group(config: Config, dictionary: Stored) -> str:
    pooled_in = regions_key(config) if config.classifier == "knn" else config.pooling.identity()
    settings = [layer.geometry for layer in config.layers], pooled_in
    rank = filter(None, [used_rank(config)])
    return key(VERSION, descriptor_key(config), dictionary.facts["digest"], settings, *rank)


def _in_storage_order(places: Mapping[str, Place]) -> list[str]:
    names = list(places)
    return [names[i] for i in tables.storage_order(list(places.values()))]


def _located(run: Run, group: str, digests: Sequence[str]) -> Signatures:
    index = Table(run.store, Kind.SIGNATURES, group).records()
    if not index.keys() >= set(digests):
        raise DamagedError("a shard of signatures is gone")
    places = {digest: index[digest].place for digest in digests}
    run.keep(list(places.values()))
    return Signatures(group, {digest: places[digest] for digest in _in_storage_order(places)})


def _shards(works: Sequence[_Work], device: Device) -> None:
    for work in works:
        encoder, digests = (
            Encoder(load(work.dictionary), work.config, device),
            list(work.descriptors),
        )
        places, boxes = list(work.descriptors.values()), dict(tables.read(work.regions))
        positions = max(place.stop - place.start for place in places)
        batch = images_that_fit(encoder.device, positions * encoder.position_bytes)
        grids, signatures = tables.read(places), dict[str, np.ndarray]()
        while read := dict(islice(grids, batch)):
            if boxes:
                coded = [encoder.region_means(grid, boxes[i]) for i, grid in read.items()]
            else:
                coded = list(encoder.signatures(list(read.values())))
            signatures.update(zip((digests[i] for i in read), coded, strict=True))
        work.table.add(signatures)
