"""Stage: the cosines between all signatures, which every trial then shares."""

from collections.abc import Sequence

import numpy as np

from hbow_tasks.classify.gram import cosines, cosines_among
from hbow_tasks.classify.svm import blocks
from hbow_tasks.stages.encode import Signatures
from hbow_tasks.stages.run import Job, Run
from storage import tables
from storage.schema import Entry, Kind, key
from storage.store import Store, Stored
from storage.tables import Place

VERSION = 1
STRIPE = 1024

Stripes = list[list[Stored]]  # for each stripe of the lower triangle, one entry a channel


def gram(run: Run, signatures: Sequence[Sequence[Signatures]]) -> list[Stripes]:
    """For each trial, in the order of its main channel. Too many images give no stripes."""
    entries: dict[tuple[str, ...], list[list[Entry]]] = {}
    wanted: dict[Entry, Job] = {}
    for own in signatures:
        if (groups := tuple(each.group for each in own)) in entries:
            continue
        entries[groups], digests = [], list(own[0].places)
        parts = blocks(len(digests), STRIPE) if len(digests) <= run.config.svm.gram_limit else []
        for number, part in enumerate(parts, 1):
            name, members = key(VERSION, part.start, digests[: part.stop]), digests[: part.stop]
            works = {Entry(Kind.GRAM, g, name): [places[d] for d in members] for g, places in own}
            entries[groups].append([Entry(Kind.GRAM, group, name) for group in groups])
            title, area = f"gram {number}/{len(parts)}", part.stop**2 - part.start**2
            wanted |= dict.fromkeys(works, Job(title, _stripe, run.store, works, effort=area))
    with run.stage("gram") as tally:
        stored = run.ensure(tally, dict(reversed(wanted.items())))  # the longest first
    return [
        [[stored[entry] for entry in stripe] for stripe in entries[tuple(s.group for s in own)]]
        for own in signatures
    ]


def columns(stripes: Stripes, shares: Sequence[float], wanted: np.ndarray) -> np.ndarray:
    """(all images, wanted) of the channels' matrices, added in these shares."""
    matrix = np.empty((stripes[-1][0].layouts["cosines"]["shape"][1], len(wanted)), np.float32)
    for stripe in stripes:
        values = np.zeros(stripe[0].layouts["cosines"]["shape"], np.float32)
        for channel, share in zip(stripe, shares, strict=True):
            values += np.multiply(own := channel.read("cosines"), share, out=own)
        start, stop = values.shape[1] - len(values), values.shape[1]
        before, inside = wanted < stop, (start <= wanted) & (wanted < stop)
        matrix[start:stop] = values.take(np.where(before, wanted, 0), axis=1)
        matrix[:start, inside] = values[wanted[inside] - start, :start].T
    return matrix


def among(stripes: Stripes, wanted: np.ndarray) -> np.ndarray:
    """(channels, wanted, wanted)."""
    matrices = np.empty((len(stripes[0]), len(wanted), len(wanted)), np.float32)
    for stripe in stripes:
        count, stop = stripe[0].layouts["cosines"]["shape"]
        before = np.flatnonzero(wanted < stop)
        inside = before[wanted[before] >= stop - count]
        for matrix, channel in zip(matrices, stripe, strict=True):
            values = channel.read("cosines")[wanted[inside] - (stop - count)][:, wanted[before]]
            matrix[np.ix_(inside, before)], matrix[np.ix_(before, inside)] = values, values.T
    return matrices


def _stripe(store: Store, works: dict[Entry, list[Place]]) -> None:
    for entry, places in works.items():
        if not store.find(entry):
            *earlier, last = blocks(len(places), STRIPE)
            own = tables.stack(places[last])
            parts = [cosines(own, tables.stack(places[part])) for part in earlier]
            store.write(entry, {"cosines": np.hstack([*parts, cosines_among(own)])})
