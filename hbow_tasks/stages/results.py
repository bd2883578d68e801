"""Stage: what a run writes into `--out`."""

import json
import platform
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from hbow.storage import files
from hbow.tasks.data.images import shown
from hbow.tasks.data.listing import printable
from hbow.tasks.errors import UnreadableImageError
from hbow.tasks.heads import HEADS, metrics
from hbow.tasks.model import archive
from hbow.tasks.model.explanation import heat_map
from hbow.tasks.report import figures, mistakes
from hbow.tasks.report.heat import overlay
from hbow.tasks.report.page import THUMBNAIL_SIDE, Explained, Prediction, page
from hbow.tasks.report.spreadsheet import csv_table
from hbow.tasks.stages.evaluation import Evaluation, accuracy_without_leaks
from hbow.tasks.stages.run import Run
from hbow.tasks.stages.transfer import RESULT_FILE

FORMAT = 1
LIBRARIES = ("hbow", "numpy", "numba", "pillow", "zarr", "prefect", "dask")
EXPLAINED = 6
EXPLAINED_SIDE = 280


class Outcome(NamedTuple):
    results: dict[str, Any]
    drawings: dict[str, str]


def write_results(run: Run, evaluation: Evaluation, preset: str, device: str, out: str) -> Outcome:
    collection = evaluation.collection
    with run.stage("report"):
        counts = _confusion(evaluation)
        predictions = _predictions(evaluation)
        explained = _explained(evaluation) if HEADS[run.config.classifier].linear else []
        drawings = {"confusion": figures.confusion(counts, collection.classes)}
        first = evaluation.model.stacks[0]
        if first.descriptor.oriented_cells and first.learned and "weights" in first.learned[0]:
            drawings["codewords"] = figures.codewords(first.learned[0]["weights"])
        with csv_table(f"{out}/predictions.csv") as write_row:
            for row in (Prediction._fields, *predictions):
                write_row(row)
        files.write(f"{out}/{RESULT_FILE}", archive.pack(run.config, evaluation.unsupervised, {}))
    results = summarise(run, evaluation, preset, device)
    sources = {sample.path: sample.source for sample in collection.samples}

    def picture(path: str) -> Image.Image | None:
        try:
            return shown(collection.levels.apply(sources[path].decoded(THUMBNAIL_SIDE).picture))
        except UnreadableImageError:  # it has gone since; only its thumbnail is missed
            return None

    title = printable(collection.listing.data.rsplit("/", 1)[-1])
    report = page(title, results, predictions, drawings, explained, picture)
    files.write(f"{out}/report.html", report.encode())
    # Last, so that whoever waits for this file finds the others whole.
    files.write(f"{out}/results.json", json.dumps(results, indent=1, allow_nan=False).encode())
    return Outcome(results, drawings)


def summarise(run: Run, evaluation: Evaluation, preset: str, device: str) -> dict[str, Any]:
    collection = evaluation.collection
    measured = [
        metrics.summary(scores, collection.pictures.labels[split.test])
        for split, scores in zip(evaluation.splits, evaluation.scores, strict=True)
    ]
    spreads = {name: [trial[name] for trial in measured] for name in measured[0]}
    counts = _confusion(evaluation)
    return {
        "format": FORMAT,
        "preset": printable(preset),
        "config": run.config.model_dump(),
        "data": printable(collection.listing.data),
        "classes": collection.classes,
        "images": {
            "used": len(collection.samples),
            "skipped": [file._asdict() for file in collection.listing.skipped],
            "duplicates": collection.duplicates(),
            "suspects": _suspects(evaluation),
            "unlabelled": len(collection.unlabelled),
            "groups": len(set(collection.pictures.groups)),
            "twins": collection.twin_groups(),
            "leaked": [collection.samples[i].path for i in collection.leaked],
        },
        "protocol": {
            "train_per_class": evaluation.train_per_class,
            "split": evaluation.statement,
            "dictionary": _dictionary_statement(run, bool(collection.side("test"))),
        },
        **{k: {"mean": float(np.mean(v)), "std": float(np.std(v))} for k, v in spreads.items()},
        "accuracy_without_leaks": _without_leaks(evaluation),
        "trials": [
            {"seed": split.seed, **trial, "train": len(split.train), "test": len(split.test)}
            | facts
            for split, trial, facts in zip(
                evaluation.splits, measured, evaluation.facts, strict=True
            )
        ],
        "per_class": {
            name: counts[i, i] / counts[i].sum() if counts[i].any() else None
            for i, name in enumerate(collection.classes)
        },
        "warnings": run.warnings,
        "curves": evaluation.curves,
        "stages": [asdict(t) | {"seconds": round(t.seconds, 3)} for t in run.tallies.values()],
        "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        "device": device,
    }


def _without_leaks(evaluation: Evaluation) -> dict[str, float] | None:
    pairs = zip(evaluation.splits, evaluation.scores, strict=True)
    if not evaluation.collection.leaked:
        return None
    found: list[Any] = [
        accuracy_without_leaks(evaluation.collection, s.test, own) for s, own in pairs
    ]
    return None if None in found else {"mean": float(np.mean(found)), "std": float(np.std(found))}


def _dictionary_statement(run: Run, given_split: bool) -> str:
    if not run.config.layers:
        return "There is no dictionary."
    images = "the training folder" if given_split else "all images, and shared by the trials"
    if run.config.dictionary == "per-trial":
        images = "each trial's training images alone"
    statement = f"The dictionary was learned without labels from {images}."
    if run.keep_dictionary:
        statement = (
            "The dictionary is kept from the first run with --keep-dictionary on this data, which "
            f"learned it without labels from {'the training' if given_split else 'all'} images "
            "that were there then."
        )
    if any(layer.source for each in run.config.all_channels.values() for layer in each.layers):
        statement += " A layer with a `source` was taken from there instead."
    return (
        statement + " Each trial fine-tuned it on its own training images." * run.config.supervised
    )


def _suspects(evaluation: Evaluation) -> list[dict[str, Any]]:
    collection, tested = evaluation.collection, [split.test for split in evaluation.splits]
    return [
        {
            "path": collection.samples[image].path,
            "label": collection.samples[image].label,
            "predicted": collection.classes[predicted],
            "wrong": wrong,
            "tested": times,
        }
        for image, predicted, wrong, times in mistakes.suspects(
            evaluation.scores, tested, collection.pictures.labels
        )
    ]


def _explained(evaluation: Evaluation) -> list[Explained]:
    collection, model, found = evaluation.collection, evaluation.model, []
    surest = mistakes.worst(
        evaluation.scores[0], evaluation.splits[0].test, collection.pictures.labels
    )
    for number, predicted, _ in surest[:EXPLAINED]:
        with suppress(UnreadableImageError):  # it has gone since
            path, source, label, *_ = collection.samples[number]
            picture = model.levels.apply(source.decoded(model.config.images.max_side).picture)
            drawn = overlay(picture, heat_map(model, picture, predicted), EXPLAINED_SIDE)
            found.append(Explained(path, label, collection.classes[predicted], drawn))
    return found


def _confusion(evaluation: Evaluation) -> np.ndarray:
    tested = np.concatenate([split.test for split in evaluation.splits])
    predicted = np.concatenate([scores.argmax(axis=1) for scores in evaluation.scores])
    collection = evaluation.collection
    return metrics.confusion(collection.pictures.labels[tested], predicted, len(collection.classes))


def _predictions(evaluation: Evaluation) -> list[Prediction]:
    images, classes = evaluation.collection.samples, evaluation.collection.classes
    paths = [image.path for image in images]
    return sorted(
        Prediction(trial, paths[i], images[i].label, classes[predicted])
        for trial, split in enumerate(evaluation.splits)
        for i, predicted in zip(split.test, evaluation.scores[trial].argmax(axis=1), strict=True)
    )
