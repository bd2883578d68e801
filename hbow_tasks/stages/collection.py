"""Stage: a folder's labelled images, first as listed and then as described."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hbow.tasks.data import layouts, splits
from hbow.tasks.data.layouts import Labelled, Skipped
from hbow.tasks.data.listing import File, check_folder, walk, with_keys
from hbow.tasks.errors import InputError
from hbow.tasks.stages.describe import Source, describe, recipes
from hbow.tasks.stages.recipe import Index
from hbow.tasks.stages.run import Run


class Listing(NamedTuple):
    data: str
    images: list[Labelled]
    files: dict[str, File]
    skipped: list[Skipped]

    def without(self, classes: Sequence[str]) -> "Listing":
        unwanted = {name.casefold() for name in classes}
        return self._replace(images=[i for i in self.images if i.label.casefold() not in unwanted])

    def check_split(self, per_class: int | None) -> None:
        """Refuse early what the number of files already rules out."""
        counts = Counter(image.label for image in self.images if image.side != "test")
        given = any(image.side == "test" for image in self.images)
        if per_class:  # without it, a folder of other files would pass for a small class
            splits.choose_train_per_class(counts, per_class, held_out=not given)


@dataclass
class Collection:
    """Usable images, in any order."""

    data: str
    classes: list[Any]
    images: list[Labelled]
    sources: list[Source]
    labels: np.ndarray
    digests: list[str]
    described: list[Index]  # each channel's descriptors, and then any regions
    skipped: list[Skipped]

    def side(self, *sides: layouts.Side) -> list[int]:
        return [i for i, image in enumerate(self.images) if image.side in sides]

    def training_counts(self) -> dict[Any, int]:
        usable = splits.distinct(self.digests, self.labels, self.side("train", "any"))
        counts = np.bincount(self.labels[usable], minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def duplicates(self) -> list[dict[str, Any]]:
        copies = defaultdict(list)
        for image, digest in zip(self.images, self.digests, strict=True):
            copies[digest].append(image)
        return [
            {
                "paths": [layouts.printable(image.path) for image in group],
                "labels": sorted({image.label for image in group}),
            }
            for group in copies.values()
            if len(group) > 1
        ]


def list_folder(data: str, without: Sequence[str] = ()) -> Listing:
    check_folder(data)
    found = dict(walk(data, without))
    files = {path: file for path, file in found.items() if isinstance(file, File)}
    images, misplaced = layouts.label_paths(list(files))
    skipped = [file for file in found.values() if isinstance(file, Skipped)] + misplaced
    layouts.check_classes(images, data, skipped)
    return Listing(data, images, files, skipped)


def collect(run: Run, listing: Listing) -> Collection:
    with run.stage("scan"):
        keyed = with_keys([listing.files[image.path] for image in listing.images])
    collection = _described(run, listing.data, listing.images, keyed, listing.skipped)
    layouts.check_classes(collection.images, listing.data, collection.skipped)
    if collection.side("train") and not collection.side("test"):
        raise InputError(
            f"No test image under {listing.data} is readable and different from the training "
            "images; add some, or give the training folder alone."
        )
    return collection


def collect_sources(
    run: Run, names: Sequence[str], keyed: Sequence[Source | str], labels: Sequence[Any]
) -> Collection:
    """For images that come from a program rather than a folder."""
    images = [Labelled(name, label, "any") for name, label in zip(names, labels, strict=True)]
    return _described(run, "", images, keyed, [])


def _described(
    run: Run,
    data: str,
    images: Sequence[Labelled],
    keyed: Sequence[Source | str],
    skipped: Sequence[Skipped],
) -> Collection:
    outcomes = iter(describe(run, [source for source in keyed if not isinstance(source, str)]))
    skipped, usable = list(skipped), []
    for image, source in zip(images, keyed, strict=True):
        if isinstance(source, str):
            skipped.append(Skipped(image.path, source))
        elif isinstance(outcome := next(outcomes), str):
            skipped.append(Skipped(image.path, outcome))
        else:
            usable.append((image, source, outcome))

    trained_on = {found.digest for image, _, found in usable if image.side == "train"}
    leaks = {i.path for i, _, found in usable if i.side == "test" and found.digest in trained_on}
    skipped += [Skipped(path, "a copy of a training image") for path in leaks]
    usable = [item for item in usable if item[0].path not in leaks]
    classes = sorted({image.label for image, _, _ in usable})
    number = {name: i for i, name in enumerate(classes)}
    described = [
        Index(recipe.key, {found.digest: found.locations[i] for _, _, found in usable})
        for i, recipe in enumerate(recipes(run.config))
    ]
    return Collection(
        data,
        classes,
        [image for image, _, _ in usable],
        [source for _, source, _ in usable],
        np.array([number[image.label] for image, _, _ in usable], int),
        [found.digest for _, _, found in usable],
        described,
        sorted(Skipped(layouts.printable(path), reason) for path, reason in skipped),
    )
