"""Stage: decode each new file and store its descriptors."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from PIL import Image

from hbow_tasks import images
from hbow_tasks.config import Config
from hbow_tasks.descriptors.dense_sift import dense_sift
from hbow_tasks.errors import UnreadableImageError
from hbow_tasks.stages.run import Job, Run
from hbow_tasks.stages.scan import ChangedError
from storage.errors import DamagedError
from storage.schema import Kind, key
from storage.tables import Place, Table

VERSION = 1


class Source(Protocol):
    @property
    def key(self) -> str: ...

    def image(self, side: int) -> Image.Image: ...


class Described(NamedTuple):
    digest: str
    place: Place


def descriptor_key(config: Config) -> str:
    return key(VERSION, config.images.model_dump(), config.descriptor.model_dump())


def describe(run: Run, sources: Sequence[Source]) -> list[Described | str]:
    """For each source, where its descriptors are, or the reason that it has none."""
    table = Table(run.store, Kind.DESCRIPTORS, descriptor_key(run.config))
    by_key = {source.key: source for source in sources}
    with run.stage("describe") as tally:
        index = table.records()
        run.reuse(tally, [index[name].place.shard.entry for name in by_key if name in index])
        parts = run.shards([source for name, source in by_key.items() if name not in index])
        jobs = [
            Job(f"describe {i}/{len(parts)} ({len(part)} images)", _shard, table, part, run.config)
            for i, part in enumerate(parts, 1)
        ]
        passing = {name: why for found in run.compute(tally, jobs) for name, why in found.items()}
        index = table.records() if jobs else index
    if by_key.keys() - index.keys() - passing.keys():
        raise DamagedError("a shard of descriptors is gone")
    run.keep([index[name].place for name in by_key if name in index])
    outcomes: dict[str, Described | str] = dict(passing)
    for name in by_key.keys() & index.keys():
        place, note = index[name]
        outcomes[name] = Described(note["digest"], place) if "digest" in note else note["reason"]
    return [outcomes[source.key] for source in sources]


def _shard(table: Table, sources: Sequence[Source], config: Config) -> dict[str, str]:
    """Returns the reasons that may pass, which are therefore not stored."""
    grids, notes, passing = {}, {}, {}
    for source in sources:
        try:
            image = source.image(config.images.max_side)
        except ChangedError as error:
            passing[source.key] = str(error)
        except UnreadableImageError as error:
            notes[source.key] = {"reason": str(error)}
        else:
            grey = images.working_grey(image, config.images)
            grids[source.key] = dense_sift(grey, config.descriptor)
            notes[source.key] = {"digest": images.digest(image)}
    if notes:
        table.add(grids, notes)
    return passing
