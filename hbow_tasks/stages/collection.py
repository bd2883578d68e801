"""Stage: from listed samples to a checked data set whose pictures are all described."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from hbow.storage import tables
from hbow.storage.schema import Entry, Kind, key
from hbow.tasks.config import rules
from hbow.tasks.config.bands import for_bands
from hbow.tasks.data import splits
from hbow.tasks.data.dataset import Dataset, assemble
from hbow.tasks.data.images import Raster
from hbow.tasks.data.levels import Levels
from hbow.tasks.data.listing import with_keys
from hbow.tasks.data.samples import Listing, Source
from hbow.tasks.data.survey import Survey
from hbow.tasks.errors import HbowError, InputError, UnreadableImageError
from hbow.tasks.stages.describe import Describe, describe, recipes
from hbow.tasks.stages.recipe import Index
from hbow.tasks.stages.run import Run


@dataclass
class Collection(Dataset):
    described: list[Index]  # each channel's descriptors, and then any regions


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
    with run.stage("scan"):
        keyed = with_keys([sample.source for sample in listing.samples])
    sources, size = [source for source in keyed if not isinstance(source, str)], run.config.images
    # Ordinary pictures need nothing from the survey, so one decoding serves both.
    early = recipes(run.config, Levels()) if _seem_ordinary(sources, size.max_side) else []
    outcomes = iter(describe(run, sources, [Describe(size), *early]))
    found = [source if isinstance(source, str) else next(outcomes) for source in keyed]
    with run.stage("check data"):
        records = [own[0] for own in found if not isinstance(own, str)]
        thumbnails = dict(tables.read([record.location for record in records]))
        surveys = (
            Survey(**record.note, thumbnail=thumbnails[i]) for i, record in enumerate(records)
        )
        samples = [
            s._replace(source=source) for s, source in zip(listing.samples, keyed, strict=True)
        ]
        surveyed = [own if isinstance(own, str) else next(surveys) for own in found]
        dataset = assemble(replace(listing, samples=samples), surveyed, run.config.groups.twins)

    dataset.levels = _kept(run, dataset) if run.keep_dictionary else dataset.levels
    run.config = rules.check(for_bands(run.config, dataset.bands))
    usable, wanted = (
        [sample.source for sample in dataset.samples],
        recipes(run.config, dataset.levels),
    )
    if wanted == early:
        by_key = {
            s.source.key: own[1:]
            for s, own in zip(samples, found, strict=True)
            if isinstance(own, list)
        }
        described: list = [by_key[source.key] for source in usable]
    else:
        described = describe(run, usable, wanted)
    for sample, own in zip(dataset.samples, described, strict=True):
        if isinstance(own, str):
            raise (InputError if "band" in own else HbowError)(f"Cannot use {sample.path}: {own}.")
    digests = dataset.pictures.digests
    indexes = [
        Index(recipe.key, {d: own[i].location for d, own in zip(digests, described, strict=True)})
        for i, recipe in enumerate(wanted)
    ]
    run.warn(dataset.listing.warnings)
    return Collection(**vars(dataset), described=indexes)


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
