"""Stage: the cosines between all signatures, which every trial then shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hbow.storage import tables
from hbow.storage.schema import Kind
from hbow.storage.store import Stored
from hbow.tasks.coders.coder import Arrays
from hbow.tasks.coders.stack import Stack
from hbow.tasks.heads.gram import cosines, cosines_among
from hbow.tasks.heads.head import blocks
from hbow.tasks.kernels import Device, here
from hbow.tasks.signatures import ChannelLayout
from hbow.tasks.stages.recipe import Index, Recipe, Rows, unkeyed
from hbow.tasks.stages.run import Plan, Run

STRIPE = 1024

Stripes = list[list[Stored]]  # for each stripe of the lower triangle, one entry a channel


@dataclass(frozen=True)
class Stripe(Recipe):
    """The cosines of the signatures from `start` on with all of them."""

    kind = Kind.GRAM
    signatures: Rows
    start: int
    lengths: list[int]  # of a signature's parts, which each have their own cosines
    device: Device = unkeyed()

    def compute(self) -> tuple[Arrays, dict[str, Any]]:
        locations, parts = (
            self.signatures.locations,
            ChannelLayout.of(self.lengths, self.lengths).parts,
        )
        own, found, device = tables.stack(locations[self.start :]), [], here(self.device)
        for block in blocks(self.start, STRIPE):
            others = tables.stack(locations[block])
            found.append([cosines(own[:, part], others[:, part], device) for part in parts])
        found.append([cosines_among(own[:, part], device) for part in parts])
        return {
            f"cosines.{i}": np.hstack(row) for i, row in enumerate(zip(*found, strict=True))
        }, {}


def gram(run: Run, signatures: Sequence[Sequence[Index]]) -> list[Stripes]:
    """For each trial, with the pictures in the order of its first channel's index."""
    plans: dict[tuple[str, ...], list[Plan]] = {}
    lengths = [list(Stack(each).parts.values()) for each in run.config.all_channels.values()]
    groups = [tuple(index.group for index in own) for own in signatures]
    for name, own in dict(zip(groups, signatures, strict=True)).items():
        digests, plans[name] = list(own[0].locations), []
        for number, part in enumerate(parts := blocks(len(digests), STRIPE), 1):
            stripes = [
                Stripe(index.rows(digests[: part.stop]), part.start, each, run.executor.device)
                for index, each in zip(own, lengths, strict=True)
            ]
            area = part.stop**2 - part.start**2
            plans[name].append(Plan(f"gram {number}/{len(parts)}", stripes, area))
    stored = run.ensure("gram", [plan for own in plans.values() for plan in own[::-1]], "either")
    return [[[stored[r.entry] for r in plan.recipes] for plan in plans[name]] for name in groups]


class StoredGram(NamedTuple):
    """What a head reads of the stripes. `rows` are the places of a trial's pictures in them."""

    stripes: Stripes
    rows: np.ndarray

    def columns(self, shares: Sequence[float], count: int) -> np.ndarray:
        wanted = self.rows[:count]
        matrix = np.empty((_shape(self.stripes[-1])[1], count), np.float32)
        for stripe in self.stripes:
            values = np.zeros(_shape(stripe), np.float32)
            for (stored, name), share in zip(_parts(stripe), shares, strict=True):
                if share:
                    values += np.multiply(own := stored.read(name), share, out=own)
            start, stop = values.shape[1] - len(values), values.shape[1]
            before, inside = wanted < stop, (start <= wanted) & (wanted < stop)
            matrix[start:stop] = values.take(np.where(before, wanted, 0), axis=1)
            matrix[:start, inside] = values[wanted[inside] - start, :start].T
        return matrix[self.rows]

    def among(self, rows: np.ndarray) -> np.ndarray:
        wanted = self.rows[rows]
        matrices = np.empty((len(_parts(self.stripes[0])), len(rows), len(rows)), np.float32)
        for stripe in self.stripes:
            count, stop = _shape(stripe)
            before = np.flatnonzero(wanted < stop)
            inside = before[wanted[before] >= stop - count]
            for matrix, (stored, name) in zip(matrices, _parts(stripe), strict=True):
                if len(inside):
                    values = stored.read(name)[wanted[inside] - (stop - count)][:, wanted[before]]
                    matrix[np.ix_(inside, before)], matrix[np.ix_(before, inside)] = (
                        values,
                        values.T,
                    )
        return matrices


def _shape(stripe: Sequence[Stored]) -> tuple[int, int]:
    return tuple(stripe[0].layouts["cosines.0"]["shape"])


def _parts(stripe: Sequence[Stored]) -> list[tuple[Stored, str]]:
    return [(stored, f"cosines.{i}") for stored in stripe for i in range(len(stored.layouts))]
