"""Splitting training data into references and held-out queries."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from evosub.geometry.sets import Array

# Fitness looks at no more than these, so that its cost stops growing with the data.
MAX_CLASSES, MAX_REFERENCES, MAX_QUERIES = 100, 200, 400


class Piece(NamedTuple):
    """Set number `owner`, or the given rows of it."""

    owner: int
    rows: Array | None = None


class Split(NamedTuple):
    training: list[Piece]
    queries: list[Piece]


def vectors(sets: list[Array], pieces: Iterable[Piece]) -> list[Array]:
    """The vectors that each piece stands for."""
    return [sets[i] if rows is None else sets[i][rows] for i, rows in pieces]


def splits(lengths: list[int], labels: Array, cv: Any, groups: Any) -> list[Split]:
    """Folds by the user's scikit-learn `cv`, or by `_own_splits` if it is None or a number."""
    if groups is not None and len(groups) != len(labels):
        raise ValueError(f"there are {len(labels)} sets but {len(groups)} groups")
    if cv is None or isinstance(cv, Integral):
        if cv is not None and int(cv) < 2:
            raise ValueError(f"cv must be 2 or more; got {cv}")
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        return list(_own_splits(lengths, labels, cv, groups))
    folds = list(check_cv(cv).split(np.zeros(len(labels)), labels, groups))
    if any(np.intersect1d(training, queries).size for training, queries in folds):
        raise ValueError("cv puts a set on both sides of a split")
    return [Split([*map(Piece, training)], [*map(Piece, queries)]) for training, queries in folds]


def _own_splits(lengths: list[int], labels: Array, cv: Any, groups: Array) -> Iterator[Split]:
    """Hold out whole groups of sets, but contiguous parts where a class has a single group."""
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    counts = np.bincount(np.unique(np.c_[labels, groups], axis=0)[:, 0])
    n_folds = cv or (3 if counts.min() == 1 else min(5, counts.max()))
    # Deal the groups out class by class, so that each class is spread over the folds.
    fold_of = (np.argsort(np.lexsort((first, labels[first]))) % n_folds)[groups]
    for fold in range(n_folds):
        split = Split([], [])
        for i, length in enumerate(lengths):
            if counts[labels[i]] > 1:
                split[int(fold_of[i] == fold)].append(Piece(i))
                continue
            held = np.array_split(np.arange(length), n_folds)[fold]
            if 0 < len(held) < length:
                split.training.append(Piece(i, np.delete(np.arange(length), held)))
                split.queries.append(Piece(i, held))
            else:
                split.training.append(Piece(i))
        yield split


def sample(labels: Array, allowed: Array, limit: int) -> Array:
    """Positions of at most `limit` labels among `allowed`, as even over the classes as can be."""
    positions = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(labels, allowed)))
    positions = positions[np.argsort(labels[positions], kind="stable")]
    place = np.arange(len(positions)) - np.searchsorted(labels[positions], labels[positions])
    ties = np.random.default_rng(len(labels)).random(len(place))
    return np.sort(positions[np.lexsort((ties, place))[:limit]])
