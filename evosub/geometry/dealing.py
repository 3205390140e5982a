"""Dealing sets into folds and samples, so that each class is spread evenly.

Labels and groups are given as numbers.
"""

from typing import Any

import numpy as np

from evosub.geometry.sets import Array


def firsts(values: Any) -> Array:
    """Return, for each value, the position where it first occurs."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]


def count_groups(labels: Array, groups: Array) -> Array:
    """How many groups each class has."""
    return np.bincount(np.unique(np.c_[labels, groups], axis=0)[:, 0])


def dealt(labels: Array, groups: Array, staying: Array, n_folds: int) -> Array:
    """Return the fold that holds out each set, or -1 where the mask `staying` keeps it in training.

    A group is numbered by the position of its first set. The groups are dealt out class by class.
    """
    heads, folds = np.unique(groups[~staying]), np.full(len(labels), -1)
    folds[heads] = np.argsort(np.lexsort((heads, labels[heads]))) % n_folds
    return folds[groups]


def sample(labels: Array, owners: Array, allowed: Array, limit: int) -> Array:
    """Choose at most `limit` positions whose labels are in `allowed`, evenly over the classes.

    `owners` gives the set at each position. Each set has a fixed random priority, so that all folds
    prefer the same sets.
    """
    luck = np.random.default_rng(0).random(owners.max(initial=0) + 1)[owners]
    positions = np.flatnonzero(np.isin(labels, allowed))
    positions = positions[np.lexsort((luck[positions], labels[positions]))]
    place = np.arange(len(positions)) - np.searchsorted(labels[positions], labels[positions])
    return np.sort(positions[np.lexsort((luck[positions], place))[:limit]])
