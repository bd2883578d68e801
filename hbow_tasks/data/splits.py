"""Which images train and which test.

Every choice is a ranking by a hash of the seed and the picture's content. So it does not depend
on names or order, and a picture's copies always fall together.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hbow.tasks.errors import InputError


class Split(NamedTuple):
    """Indices of images, each side in the order of their digests."""

    seed: int
    train: np.ndarray
    test: np.ndarray


def derive_seed(*parts: object) -> int:
    """48 bits, which every reader of JSON keeps exactly."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest())


def ranked(digests: Sequence[str], seed: int) -> list[str]:
    """The distinct digests, in a random order."""
    return sorted(set(digests), key=lambda digest: (derive_seed(seed, digest), digest))


def choose_train_per_class(counts: dict[str, int], asked: int | None, held_out: int = 1) -> int:
    """`counts` are distinct pictures. By default, half of the smallest class trains."""
    name, smallest = min(counts.items(), key=lambda item: item[1])
    wanted = asked or max(smallest // 2, 1)
    if smallest >= wanted + held_out:
        return wanted
    fix = "add images to it or remove the class"
    if smallest > held_out:
        fix = f"use --train-per-class {smallest - held_out} or less, or add images"
    raise InputError(
        f"The class '{name}' has {smallest} distinct usable image{'s' * (smallest != 1)}, but "
        f"training on {wanted}{' and testing on at least 1' * held_out} needs "
        f"{wanted + held_out}; {fix}."
    )


def distinct(digests: Sequence[str], labels: np.ndarray, among: Sequence[int]) -> np.ndarray:
    """One image for each pair of picture and label, in the order of their digests."""
    first = {(digests[i], int(labels[i])): i for i in reversed(among)}
    return np.array([first[pair] for pair in sorted(first)], int)


def draw(
    digests: Sequence[str],
    labels: np.ndarray,
    may_train: Sequence[int],
    may_test: Sequence[int],
    per_class: int | np.ndarray | None,
    seed: int,
) -> Split:
    """Train on `per_class` pictures a class, or on all; test on what is not a copy of those."""
    train = distinct(digests, labels, may_train)
    if per_class is not None:
        quotas = per_class[labels[train]] if isinstance(per_class, np.ndarray) else per_class
        train = train[_rank_in_class(digests, labels, train, seed) < quotas]
    seen = {digests[i] for i in train}
    test = sorted((i for i in may_test if digests[i] not in seen), key=lambda i: digests[i])
    return Split(seed, train, np.array(test, int))


def folds(
    digests: Sequence[str], labels: np.ndarray, among: np.ndarray, count: int, seed: int
) -> list[Split]:
    """Stratified cross-validation. A class's only picture always trains."""
    rank = _rank_in_class(digests, labels, among, seed)
    fold = np.where(np.bincount(labels[among])[labels[among]] > 1, rank % count, -1)
    splits = (
        draw(digests, labels, list(among[fold != f]), list(among[fold == f]), None, seed + f)
        for f in range(count)
    )
    return [split for split in splits if len(split.test)]


def _rank_in_class(
    digests: Sequence[str], labels: np.ndarray, among: np.ndarray, seed: int
) -> np.ndarray:
    chance = [derive_seed(seed, digests[i]) for i in among]
    order = np.lexsort((chance, labels[among]))
    in_order = labels[among][order]
    rank = np.empty(len(among), int)
    rank[order] = np.arange(len(among)) - np.searchsorted(in_order, in_order)
    return rank
