"""Stage: the cosines between all signatures, which every trial then shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hbow.storage import tables
from hbow.storage.schema import Kind
from hbow.storage.store import Stored
from hbow.tasks.coders.coder import Arrays
from hbow.tasks.heads.gram import cosines, cosines_among
from hbow.tasks.heads.head import blocks
from hbow.tasks.stages.recipe import Index, Recipe, Rows
from hbow.tasks.stages.run import Plan, Run

STRIPE = 1024

Stripes = list[list[Stored]]  # for each stripe of the lower triangle, one entry a channel


@dataclass(frozen=True)
class Stripe(Recipe):
    """The cosines of the signatures from `start` on with all of them."""

    kind = Kind.GRAM
    signatures: Rows
    start: int

    def compute(self) -> tuple[Arrays, dict[str, Any]]:
        locations = self.signatures.locations
        own = tables.stack(locations[self.start :])
        parts = [cosines(own, tables.stack(locations[b])) for b in blocks(self.start, STRIPE)]
        return {"cosines": np.hstack([*parts, cosines_among(own)])}, {}


def gram(run: Run, signatures: Sequence[Sequence[Index]]) -> list[Stripes]:
    """For each trial, with the pictures in the order of its first channel's index."""
    plans: dict[tuple[str, ...], list[Plan]] = {}
    groups = [tuple(index.group for index in own) for own in signatures]
    for name, own in dict(zip(groups, signatures, strict=True)).items():
        digests, plans[name] = list(own[0].locations), []
        for number, part in enumerate(parts := blocks(len(digests), STRIPE), 1):
            stripes = [Stripe(index.rows(digests[: part.stop]), part.start) for index in own]
            area = part.stop**2 - part.start**2
            plans[name].append(Plan(f"gram {number}/{len(parts)}", stripes, area))
    stored = run.ensure("gram", [plan for own in plans.values() for plan in own[::-1]])
    return [[[stored[r.entry] for r in plan.recipes] for plan in plans[name]] for name in groups]


class StoredGram(NamedTuple):
    """What a head reads of the stripes. `rows` are the places of a trial's pictures in them."""

    stripes: Stripes
    rows: np.ndarray

    def columns(self, shares: Sequence[float], count: int) -> np.ndarray:
        stripes, wanted = self.stripes, self.rows[:count]
        matrix = np.empty((stripes[-1][0].layouts["cosines"]["shape"][1], len(wanted)), np.float32)
        for stripe in stripes:
            values = np.zeros(stripe[0].layouts["cosines"]["shape"], np.float32)
            for channel, share in zip(stripe, shares, strict=True):
                values += np.multiply(own := channel.read("cosines"), share, out=own)
            start, stop = values.shape[1] - len(values), values.shape[1]
            before, inside = wanted < stop, (start <= wanted) & (wanted < stop)
            matrix[start:stop] = values.take(np.where(before, wanted, 0), axis=1)
            matrix[:start, inside] = values[wanted[inside] - start, :start].T
        return matrix[self.rows]

    def among(self, rows: np.ndarray) -> np.ndarray:
        stripes, wanted = self.stripes, self.rows[rows]
        matrices = np.empty((len(stripes[0]), len(wanted), len(wanted)), np.float32)
        for stripe in stripes:
            count, stop = stripe[0].layouts["cosines"]["shape"]
            before = np.flatnonzero(wanted < stop)
            inside = before[wanted[before] >= stop - count]
            for matrix, channel in zip(matrices, stripe, strict=True):
                values = channel.read("cosines")[wanted[inside] - (stop - count)][:, wanted[before]]
                matrix[np.ix_(inside, before)], matrix[np.ix_(before, inside)] = values, values.T
        return matrices
