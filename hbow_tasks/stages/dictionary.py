"""Stages: learn the layers without labels, then fine-tune them inside each trial."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hbow_tasks.backend import Device
from hbow_tasks.coding import fine_tuning, hierarchy
from hbow_tasks.coding.rbm import Rbm
from hbow_tasks.config import Config
from hbow_tasks.errors import InputError
from hbow_tasks.model import archive
from hbow_tasks.splits import derive_seed, ranked
from hbow_tasks.stages.describe import descriptor_key
from hbow_tasks.stages.run import Job, Run
from storage import files, tables
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1
RESULT_FILE = "dictionary.hbow"


class Lesson(NamedTuple):
    """What one dictionary may learn from."""

    title: str
    digests: Sequence[str]
    seed: int
    labels: Sequence[int] = ()
    kept_as: str = ""  # a name to file it under in place of its images, so that it outlasts them


def load(dictionary: Stored | None) -> list[Rbm]:
    return hierarchy.from_arrays(dictionary.arrays()) if dictionary else []


def learn(run: Run, places: Mapping[str, Place], lessons: Sequence[Lesson]) -> list[Stored]:
    """One unsupervised dictionary for each lesson, a layer at a time."""
    config, group = run.config, descriptor_key(run.config)
    learned: list[Stored | None] = [None] * len(lessons)
    for depth, layer in enumerate(config.layers):
        with run.stage(f"train layer {depth + 1}") as tally:
            if layer.source:
                given = transferred(config, depth)
                learned = [_add_given(run, group, below, given) for below in learned]
                continue
            entries, wanted = [], {}
            for lesson, below in zip(lessons, learned, strict=True):
                seed = derive_seed(lesson.seed, "layer", depth)
                chosen = hierarchy.images_to_sample(lesson.digests, layer, seed)
                name = key(
                    VERSION,
                    below and below.facts["digest"],
                    [lower.geometry for lower in config.layers[:depth]],
                    layer.model_dump(),
                    seed,
                    lesson.kept_as or chosen,
                )
                entries.append(entry := Entry(Kind.DICTIONARY, group, name))
                wanted[entry] = Job(
                    f"train layer {depth + 1} {lesson.title}".strip(),
                    _learn_layer,
                    *(run.store, entry, below, [places[digest] for digest in chosen]),
                    *(config, seed, run.executor.device),
                )
            stored = run.ensure(tally, wanted, on_device=True)
            learned = [stored[entry] for entry in entries]
    return [dictionary for dictionary in learned if dictionary]


def fine_tune(
    run: Run, places: Mapping[str, Place], starts: Sequence[Stored], lessons: Sequence[Lesson]
) -> list[Stored]:
    config, entries, wanted = run.config, [], {}
    for lesson, start in zip(lessons, starts, strict=True):
        seed = derive_seed(lesson.seed, "fine-tuning")
        held = set(ranked(lesson.digests, seed)[: config.fine_tuning.images])
        pairs = [
            (d, int(c)) for d, c in zip(lesson.digests, lesson.labels, strict=True) if d in held
        ]
        name = key(
            VERSION,
            start.facts["digest"],
            [layer.geometry for layer in config.layers],
            config.fine_tuning.model_dump(),
            config.pooling.competition,
            seed,
            pairs,
        )
        entries.append(entry := Entry(Kind.DICTIONARY, start.entry.group, name))
        wanted[entry] = Job(
            f"fine-tune {lesson.title}",
            _fine_tune,
            *(run.store, entry, start, [places[digest] for digest, _ in pairs]),
            *(np.array([label for _, label in pairs]), config, seed, run.executor.device),
        )
    with run.stage("fine-tune") as tally:
        stored = run.ensure(tally, wanted, on_device=True)
    return [stored[entry] for entry in entries]


def transferred(config: Config, depth: int) -> Rbm:
    """The layer that `layers.N.source` names."""
    location = config.layers[depth].source
    filesystem, path = files.locate(location)
    url = f"{location}/{RESULT_FILE}" if filesystem.isdir(path) else location
    try:
        theirs = archive.unpack(files.read(url), url)
    except FileNotFoundError:
        raise InputError(
            f"layers.{depth}.source names {url}, which does not exist; give a model file or the "
            "results folder of a run."
        ) from None
    if depth >= len(theirs.dictionary):
        raise InputError(f"{url} has no layer {depth}; remove layers.{depth}.source.")
    ours, other = _interface(config, depth), _interface(theirs.config, depth)
    if differing := [name for name in ours if ours[name] != other[name]]:
        fix = " ".join(f"--set {name}={other[name]}" for name in differing)
        raise InputError(f"The layer in {url} does not fit this pipeline; add {fix}.")
    return theirs.dictionary[depth]


def _interface(config: Config, depth: int) -> dict[str, object]:
    layer = config.layers[depth]
    own = {
        f"layers.{depth}.{name}": getattr(layer, name) for name in ("coder", "codewords", "span")
    }
    if depth:
        return own | {f"layers.{depth - 1}.codewords": config.layers[depth - 1].codewords}
    return own | {"descriptor.norm": config.descriptor.norm}


def _save(store: Store, entry: Entry, layers: list[Rbm], curves: dict[str, list[float]]) -> None:
    arrays = hierarchy.to_arrays(layers)
    store.write(entry, arrays, digest=_digest(arrays), curves=list(curves.items()))


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    """Later keys come from the weights themselves, since two devices learn different ones."""
    return key([hashlib.sha256(array.data).hexdigest() for array in arrays.values()])


def _curves(dictionary: Stored | None) -> dict[str, list[float]]:
    return dict(dictionary.facts["curves"]) if dictionary else {}


def _add_given(run: Run, group: str, below: Stored | None, given: Rbm) -> Stored:
    layers = [*load(below), given]
    entry = Entry(Kind.DICTIONARY, group, _digest(hierarchy.to_arrays(layers)))
    run.used.add(entry)
    if not run.store.find(entry):
        _save(run.store, entry, layers, _curves(below))
    return run.store.get(entry)


def _learn_layer(
    store: Store,
    entry: Entry,
    below: Stored | None,
    places: list[Place],
    config: Config,
    seed: int,
    device: Device,
) -> None:
    layers = load(below)
    samples = hierarchy.sample(tables.read(places), len(places), layers, config, seed, device)
    layer, curve = hierarchy.learn_layer(samples, len(layers), config, seed, device)
    curves = {f"Layer {len(layers) + 1}: reconstruction error": curve} if curve else {}
    _save(store, entry, [*layers, layer], _curves(below) | curves)


def _fine_tune(
    store: Store,
    entry: Entry,
    start: Stored,
    places: list[Place],
    labels: np.ndarray,
    config: Config,
    seed: int,
    device: Device,
) -> None:
    read = {i: grid.copy() for i, grid in tables.read(places)}  # a view would hold its whole span
    grids = [read[i] for i in range(len(places))]
    layers, curves = fine_tuning.fine_tune(load(start), grids, labels, config, seed, device)
    _save(store, entry, layers, _curves(start) | curves)
