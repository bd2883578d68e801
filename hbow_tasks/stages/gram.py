"""Stage: the cosines between all signatures, which every trial then shares."""

from collections.abc import Sequence

import numpy as np

from hbow_tasks.classify.gram import cosines
from hbow_tasks.classify.svm import blocks
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.run import Job, Run
from storage import tables
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1
STRIPE = 1024


def gram(run: Run, signatures: Sequence[Signatures]) -> dict[str, list[Stored]]:
    """By group, the stripes of the lower triangle. A group of too many images has none."""
    stripes: dict[str, list[Entry]] = {}
    wanted = {}
    for group, places in {each.group: each.places for each in signatures}.items():
        stripes[group], digests, located = [], list(places), list(places.values())
        parts = blocks(len(places), STRIPE) if len(places) <= run.config.svm.gram_limit else []
        for number, part in enumerate(parts, 1):
            entry = Entry(Kind.GRAM, group, key(VERSION, part.start, digests[: part.stop]))
            stripes[group].append(entry)
            wanted[entry] = Job(
                f"gram {number}/{len(parts)}", _stripe, run.store, entry, located[: part.stop]
            )
    with run.stage("gram") as tally:
        stored = run.ensure(tally, dict(reversed(wanted.items())))  # the longest first
    return {group: [stored[entry] for entry in entries] for group, entries in stripes.items()}


def columns(stripes: Sequence[Stored], wanted: np.ndarray) -> np.ndarray:
    """(all images, wanted) of the whole symmetric matrix."""
    matrix = np.empty((stripes[-1].layouts["cosines"]["shape"][1], len(wanted)), np.float32)
    for stripe in stripes:
        values = stripe.read("cosines")
        start, stop = values.shape[1] - len(values), values.shape[1]
        before, inside = wanted < stop, (start <= wanted) & (wanted < stop)
        matrix[start:stop] = values.take(np.where(before, wanted, 0), axis=1)
        matrix[:start, inside] = values[wanted[inside] - start, :start].T
    return matrix


def _stripe(store: Store, entry: Entry, places: list[Place]) -> None:
    *earlier, last = blocks(len(places), STRIPE)
    own = tables.stack(places[last])
    parts = [cosines(own, tables.stack(places[part])) for part in earlier]
    store.write(entry, {"cosines": np.concatenate([*parts, cosines(own, own)], axis=1)})
