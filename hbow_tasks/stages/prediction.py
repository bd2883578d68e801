"""`hbow predict`: answers for a stream of files, here or on workers."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np

from hbow.storage import files
from hbow.tasks.data import listing
from hbow.tasks.data.listing import File, Skipped, printable
from hbow.tasks.errors import InputError, UnreadableImageError
from hbow.tasks.model.trained import Model
from hbow.tasks.process import one_blas_thread

Answer = dict[str, Any]
Request = tuple[str, File | Skipped]  # the path as the user would write it, and what is there

UNKNOWN = "unknown"


def load_model(location: str) -> Model:
    try:
        return Model.from_bytes(files.read(location), location)
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"There is no model file {location}; `hbow train` makes one.") from None


def requests(locations: Iterable[str]) -> Iterator[Request]:
    for location in locations:
        filesystem, path = files.locate(location)
        try:
            is_folder = filesystem.isdir(path) and not location.startswith(("http:", "https:"))
            is_folder = is_folder or listing.is_archive(location)
            size = 0 if is_folder else filesystem.size(path) or 0
        except (FileNotFoundError, NotADirectoryError):
            yield location, Skipped(location, "no such file or folder")
            continue
        except OSError as error:
            yield location, Skipped(location, f"cannot be read: {error}")
            continue
        if not is_folder:
            yield location, File(files.absolute(location), size)
            continue
        empty = True
        for relative, found in listing.walk(location):
            empty = False
            yield f"{location.rstrip('/')}/{relative}", found
        if empty:
            yield location, Skipped(location, "the folder is empty")


def one_file(location: str) -> File:
    path, found = next(requests([location]))
    if isinstance(found, Skipped):
        raise UnreadableImageError(found.reason)
    if path != location:
        raise UnreadableImageError("it is a folder")
    return found


def answer(model: Model, request: Request, top_k: int, threshold: float) -> Answer:
    path, found = printable(request[0]), request[1]
    if isinstance(found, Skipped):
        return {"path": path, "error": found.reason}
    try:
        picture = found.decoded(model.config.images.max_side).picture
        probabilities, warning = model.probabilities(picture), model.warning(picture)
    except UnreadableImageError as error:
        return {"path": path, "error": str(error)}
    top = [
        {"label": model.classes[i], "score": round(float(probabilities[i]), 6)}
        for i in np.argsort(-probabilities, kind="stable")[:top_k]
    ]
    label = top[0]["label"] if top[0]["score"] >= threshold else UNKNOWN
    return {"path": path, "label": label, "top": top} | ({"warning": warning} if warning else {})


def answers(
    model: Model, wanted: Iterable[Request], top_k: int, threshold: float, threads: int
) -> Iterator[Answer]:
    """In order, holding only a few files at a time."""
    waiting = iter(wanted)
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        while part := list(islice(waiting, 16 * threads)):
            yield from pool.map(lambda request: answer(model, request, top_k, threshold), part)
