"""Stages: learn the layers without labels, then fine-tune them inside each trial."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hbow_tasks.backend import Device
from hbow_tasks.coding import fine_tuning, hierarchy
from hbow_tasks.coding.gradients import Learned, bare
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

Places = Mapping[str, Mapping[str, Place]]  # by the key of their settings, and then by digest


class Lesson(NamedTuple):
    """What one dictionary may learn from."""

    title: str
    digests: Sequence[str]
    seed: int
    labels: Sequence[int] = ()
    kept_as: str = ""  # a name to file it under in place of its images, so that it outlasts them


def load(dictionary: Stored | None) -> list[Learned]:
    return hierarchy.from_arrays(dictionary.arrays()) if dictionary else []


def load_all(dictionaries: Sequence[Stored]) -> list[Learned]:
    return [layer for dictionary in dictionaries for layer in load(dictionary)]


def learn(run: Run, places: Places, lessons: Sequence[Lesson]) -> list[list[Stored]]:
    """For each lesson and channel an unsupervised dictionary, all a layer at a time."""
    channels = run.config.each_channel()
    learned: dict[tuple[int, int], Stored] = {}  # by lesson and channel
    for depth in range(max(len(channel.layers) for channel in channels)):
        with run.stage(f"train layer {depth + 1}") as tally:
            entries, wanted = {}, {}
            deep_enough = sum(len(channel.layers) > depth for channel in channels)
            spare_core = 2 * len(lessons) * deep_enough <= run.executor.count
            for (i, lesson), (c, config) in product(enumerate(lessons), enumerate(channels)):
                if depth >= len(config.layers):
                    continue
                if config.layers[depth].source:
                    given, group = transferred(config, depth), descriptor_key(config)
                    learned[i, c] = _add_given(run, group, learned.get((i, c)), given)
                    continue
                prefix = f"channels.{c - 1}." * bool(c)
                title = f"train {prefix}layer {depth + 1} {lesson.title}".strip()
                entry, arguments = _plan(run, config, depth, lesson, learned.get((i, c)), places)
                entries[i, c] = entry
                wanted[entry] = Job(title, _learn_layer, *arguments, spare_core, prefix)
            stored = run.ensure(tally, wanted, on_device=True)
            learned |= {place: stored[entry] for place, entry in entries.items()}
    with_layers = [c for c, channel in enumerate(channels) if channel.layers]
    return [[learned[i, c] for c in with_layers] for i in range(len(lessons))]


def _plan(
    run: Run,
    config: Config,
    depth: int,
    lesson: Lesson,
    below: Stored | None,
    places: Places,
) -> tuple[Entry, tuple[object, ...]]:
    layer, group = config.layers[depth], descriptor_key(config)
    seed = derive_seed(lesson.seed, "layer", depth)
    chosen = hierarchy.images_to_sample(lesson.digests, layer, seed)
    name = key(
        VERSION,
        below and below.facts["digest"],
        [lower.geometry for lower in config.layers[:depth]],
        layer.model_copy(update={"rank": 0}).identity(),  # only encoding reads it
        seed,
        lesson.kept_as or chosen,
    )
    entry, located = Entry(Kind.DICTIONARY, group, name), [places[group][d] for d in chosen]
    return entry, (run.store, entry, below, located, config, seed, run.executor.device)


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


def transferred(config: Config, depth: int) -> Learned:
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
    if depth >= len(theirs.config.layers):
        raise InputError(f"{url} has no layer {depth}; remove layers.{depth}.source.")
    ours, other = _interface(config, depth), _interface(theirs.config, depth)
    if differing := [name for name in ours if other.get(name, ours[name]) != ours[name]]:
        fix = " ".join(f"--set {name}={other[name]}" for name in differing)
        raise InputError(f"The layer in {url} does not fit this pipeline; add {fix}.")
    return theirs.dictionary[depth]


def _interface(config: Config, depth: int) -> dict[str, object]:
    layer = config.layers[depth]
    names = ["coder", "codewords", "span", "code_length"][: 3 + layer.codes_gradient]
    own = {f"layers.{depth}.{name}": getattr(layer, name) for name in names}
    if depth:
        return own | {f"layers.{depth - 1}.codewords": config.layers[depth - 1].codewords}
    return own | {
        f"descriptor.{name}": getattr(config.descriptor, name) for name in ("kind", "norm")
    }


def _save(
    store: Store, entry: Entry, layers: Sequence[Learned], curves: dict[str, list[float]]
) -> None:
    arrays = hierarchy.to_arrays(layers)
    store.write(entry, arrays, digest=_digest(arrays), curves=list(curves.items()))


def _digest(arrays: Mapping[str, np.ndarray]) -> str:
    """Later keys come from the weights themselves, since two devices learn different ones."""
    return key([hashlib.sha256(array.data).hexdigest() for array in arrays.values()])


def _curves(dictionary: Stored | None) -> dict[str, list[float]]:
    return dict(dictionary.facts["curves"]) if dictionary else {}


def _add_given(run: Run, group: str, below: Stored | None, given: Learned) -> Stored:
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
    spare_core: bool,
    prefix: str,
) -> None:
    layers = load(below)
    samples = hierarchy.sample(tables.read(places), len(places), layers, config, seed, device)
    layer, curve = hierarchy.learn_layer(
        samples, len(layers), config, seed, device, spare_core, prefix
    )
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
    stack = list(map(bare, load(start)))
    layers, curves = fine_tuning.fine_tune(stack, grids, labels, config, seed, device)
    _save(store, entry, layers, _curves(start) | curves)
