"""Stage: code and pool each new picture's descriptors into its signature."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from hbow_tasks.backend import Device, images_that_fit
from hbow_tasks.coding.encoder import Encoder
from hbow_tasks.config import Config
from hbow_tasks.stages.describe import descriptor_key
from hbow_tasks.stages.dictionary import load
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


def encode(
    run: Run, places: Mapping[str, Place], dictionaries: Sequence[Stored]
) -> list[Signatures]:
    """The signatures of all pictures under each dictionary. Equal dictionaries share them."""
    config = run.config
    settings = [layer.geometry for layer in config.layers], config.pooling.model_dump()
    groups = [
        key(VERSION, descriptor_key(config), d.facts["digest"], settings) for d in dictionaries
    ]
    digests, jobs = _in_storage_order(places), []
    with run.stage("encode") as tally:
        for group, dictionary in dict(zip(groups, dictionaries, strict=True)).items():
            table = Table(run.store, Kind.SIGNATURES, group)
            index = table.records()
            run.reuse(tally, [index[name].place.shard.entry for name in digests if name in index])
            for part in run.shards([name for name in digests if name not in index]):
                wanted = {name: places[name] for name in part}
                jobs.append((table, wanted, dictionary, config, run.executor.device))
        named = [
            Job(f"encode {i}/{len(jobs)} ({len(job[1])} images)", _shard, *job)
            for i, job in enumerate(jobs, 1)
        ]
        run.compute(tally, named, on_device=True)
        found = {group: _located(run, group, digests) for group in set(groups)}
    return [found[group] for group in groups]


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


def _shard(
    table: Table, places: dict[str, Place], dictionary: Stored, config: Config, device: Device
) -> None:
    encoder, digests = Encoder(load(dictionary), config, device), list(places)
    positions = max(place.stop - place.start for place in places.values())
    batch = images_that_fit(device, positions * encoder.position_bytes)
    grids, signatures = tables.read(list(places.values())), {}
    while read := dict(islice(grids, batch)):
        for i, signature in zip(read, encoder.signatures(list(read.values())), strict=True):
            signatures[digests[i]] = signature
    table.add(signatures)
