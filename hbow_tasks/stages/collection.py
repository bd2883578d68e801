"""Stage: from listed samples to a checked data set whose pictures are all described."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from hbow.storage import tables
from hbow.storage.schema import Entry, Kind, key
from hbow.storage.tables import Record
from hbow.tasks.config import rules
from hbow.tasks.config.bands import for_bands
from hbow.tasks.data import splits
from hbow.tasks.data.dataset import Dataset, assemble
from hbow.tasks.data.images import Raster
from hbow.tasks.data.levels import Levels
from hbow.tasks.data.listing import with_keys
from hbow.tasks.data.samples import Listing, Source
from hbow.tasks.data.survey import Survey
from hbow.tasks.data.unlabelled import admitted
from hbow.tasks.errors import InputError, UnreadableImageError
from hbow.tasks.model.trained import prepared
from hbow.tasks.stages.describe import Describe, describe, recipes
from hbow.tasks.stages.recipe import Index
from hbow.tasks.stages.run import Run


@dataclass
class Collection(Dataset):
    described: list[Index]  # each channel's descriptors, and then any regions
    unlabelled: list[str]  # digests


def without_classes(listing: Listing, classes: Sequence[str]) -> Listing:
    unwanted = {name.casefold() for name in classes}
    return replace(
        listing, samples=[s for s in listing.samples if s.label.casefold() not in unwanted]
    )


def check_split(listing: Listing, per_class: int | None) -> None:
    """Refuse early what the number of files already rules out."""
    counts = Counter(sample.label for sample in listing.samples if sample.split != "test")
    given = any(sample.split == "test" for sample in listing.samples)
    if per_class:  # without it, a folder of other files would pass for a small class
        splits.choose_train_per_class(counts, per_class, held_out=not given)


def collect(run: Run, listing: Listing) -> Collection:
    """Pictures of many bands give `run` a config with channels for them all."""
    given, count = [*listing.samples, *listing.unlabelled], len(listing.samples)
    with run.stage("scan"):
        run.config = prepared(run.config)
        keyed = with_keys([sample.source for sample in given])
    samples = [sample._replace(source=own) for sample, own in zip(given, keyed, strict=True)]
    sources, size = [source for source in keyed if not isinstance(source, str)], run.config.images
    # Ordinary pictures need nothing from the survey, so one decoding serves both.
    early = recipes(run.config, Levels()) if _seem_ordinary(sources, size.max_side) else []
    found = _by_key(run, sources, [Describe(size), *early])
    with run.stage("check data"):
        surveys = _surveys(found)
        surveyed = [own if isinstance(own, str) else surveys[own.key] for own in keyed]
        labelled = replace(listing, samples=samples[:count], notes=list(listing.notes))
        dataset = assemble(labelled, surveyed[:count], run.config.groups.twins)
        readable = [own for own in surveyed[:count] if not isinstance(own, str)]
        more = (
            admitted(dataset, readable, samples[count:], surveyed[count:]) if given[count:] else {}
        )

    dataset.levels = _kept(run, dataset) if run.keep_dictionary else dataset.levels
    run.config = rules.check(for_bands(run.config, dataset.bands))
    usable = dict(zip(dataset.pictures.digests, dataset.samples, strict=True)) | more
    if (wanted := recipes(run.config, dataset.levels)) != early:
        found = _by_key(run, [sample.source for sample in usable.values()], wanted)
    indexes = [Index(recipe.key, {}) for recipe in wanted]
    for digest, sample in usable.items():
        if isinstance(records := found[sample.source.key], str):
            raise InputError(f"Cannot use {sample.path}: {records}.")
        for index, record in zip(indexes, records[-len(wanted) :], strict=True):
            index.locations[digest] = record.location
    run.warn(dataset.listing.warnings)
    return Collection(**vars(dataset), described=indexes, unlabelled=list(more))


def _by_key(
    run: Run, sources: Sequence[Source], wanted: Sequence[Describe]
) -> dict[str, list[Record] | str]:
    return dict(
        zip((source.key for source in sources), describe(run, sources, wanted), strict=True)
    )


def _surveys(found: dict[str, list[Record] | str]) -> dict[str, Survey | str]:
    records = {name: own[0] for name, own in found.items() if not isinstance(own, str)}
    thumbnails = dict(tables.read([record.location for record in records.values()]))
    surveys = {
        n: Survey(**r.note, thumbnail=thumbnails[i]) for i, (n, r) in enumerate(records.items())
    }
    return {name: own if isinstance(own, str) else surveys[name] for name, own in found.items()}


def _seem_ordinary(sources: Sequence[Source], side: int) -> bool:
    for source in sources[:: len(sources) // 4 or 1]:
        with suppress(UnreadableImageError):
            return not isinstance(source.decoded(side).picture, Raster)
    return True


def _kept(run: Run, dataset: Dataset) -> Levels:
    """A kept dictionary keeps its range too, or a new picture could change every descriptor."""
    if dataset.levels == Levels():
        return dataset.levels
    name = key("levels", dataset.listing.data)
    run.used.add(entry := Entry(Kind.DICTIONARY, name[:2], name))
    if not run.store.find(entry):
        run.store.write(entry, {}, **asdict(dataset.levels))
    return Levels.from_json(run.store.get(entry).facts)
