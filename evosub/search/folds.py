"""Splitting the training data into folds.

Each fold has training sets, and held-out sets (its queries), which it classifies.
"""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from evosub.geometry.dealing import count_groups, dealt
from evosub.geometry.sets import Array, SetError
from evosub.model.roster import check_groups
from evosub.search.copies import find_copies, joined


class Piece(NamedTuple):
    """The set at position `owner`: all of it if `rows` is None, and otherwise those rows."""

    owner: int
    rows: Array | None = None

    @property
    def mark(self) -> tuple[int, bytes | None]:
        """A hashable value that equal pieces share."""
        return int(self.owner), None if self.rows is None else self.rows.tobytes()

    def part(self, rows: Array | None) -> "Piece":
        """The piece that consists of these of its own rows, or all of it for None."""
        if rows is None:
            return self
        return Piece(self.owner, rows if self.rows is None else self.rows[rows])


class Split(NamedTuple):
    """One fold: the pieces that it trains on, and the held-out pieces that it classifies."""

    training: list[Piece]
    queries: list[Piece]


def vectors(sets: list[Array], pieces: Iterable[Piece]) -> list[Array]:
    """The vectors that each piece stands for."""
    return [sets[i] if rows is None else sets[i][rows] for i, rows in pieces]


def splits(
    sets: list[Array], labels: Array, cv: Any, groups: Any, copies: Array | None = None
) -> list[Split]:
    """Folds by the user's scikit-learn `cv`, or by `_own_splits` if it is None or a number.

    `copies` is the result of `find_copies`, for a caller that already has it.
    """
    check_groups(groups, len(labels))
    copies = find_copies(sets, labels) if copies is None else copies
    if cv is None or isinstance(cv, Integral):
        if cv is not None and int(cv) < 2:
            raise ValueError(f"cv must be 2 or more; got {cv}")
        return list(_own_splits([*map(len, sets)], labels, cv, groups, copies))
    folds = list(check_cv(cv).split(np.zeros(len(labels)), labels, groups))
    made = [Split([*map(Piece, training)], [*map(Piece, queries)]) for training, queries in folds]
    for split in made:
        if on_both_sides(split, np.arange(len(labels))):
            raise ValueError("cv puts a set on both sides of a split")
        if groups is not None and (pair := on_both_sides(split, np.asarray(groups))):
            raise ValueError(
                f"group {np.asarray(groups)[pair[0]]} would be on both sides of a split; with "
                "groups, cv must respect them, as GroupKFold does"
            )
        if pair := on_both_sides(split, copies):
            raise SetError(
                pair[1],
                " is a copy of ",
                pair[0],
                ", in whole or for the most part, and they are on opposite sides of a split that "
                "you gave; remove one of them, or let evosub make the folds",
            )
    return made


def splits_of(
    pieces: list[Piece], lengths: list[int], labels: Array, groups: Array, copies: Array
) -> list[Split]:
    """Divide the training pieces of a fold into two folds of their own.

    `lengths`, `labels`, `groups` and `copies` describe all sets. Pieces are cut only if most
    classes have a single one, as the others can make the choice without them.
    """
    owners = [piece.owner for piece in pieces]
    own_lengths = [lengths[i] if rows is None else len(rows) for i, rows in pieces]
    counts = np.bincount(labels[owners])
    own_groups = None if np.mean(counts[counts > 0] == 1) > 0.5 else groups[owners]
    together = groups[owners] if own_groups is None else copies[owners]
    return [
        Split(*([pieces[i].part(rows) for i, rows in side] for side in split))
        for split in _own_splits(own_lengths, labels[owners], 2, own_groups, together)
    ]


def on_both_sides(split: Split, groups: Array) -> tuple[int, int] | None:
    """A training set and a held-out set of the same group, if there are any."""
    training, queries = ([piece.owner for piece in side] for side in split)
    _, left, right = np.intersect1d(groups[training], groups[queries], return_indices=True)
    return (training[left[0]], queries[right[0]]) if len(left) else None


def _own_splits(
    lengths: list[int], labels: Array, cv: Any, groups: Any, copies: Array
) -> Iterator[Split]:
    """Make folds that hold out whole groups of sets, where copies count as one group.

    A class with a single group cannot be held out whole, because it would be missing from training.
    Its sets are cut into contiguous parts, and each fold holds out one part, in two cases: if the
    class has just one set and no groups are given, or if fewer than two classes have several
    groups. Otherwise it stays in training, unless its group is held out for another class.
    """
    together = joined(copies) if groups is None else joined(copies, groups)
    counts = count_groups(labels, together)
    lone = counts[labels] == 1
    cut = lone
    if (counts > 1).sum() > 1:
        cut = lone & (np.bincount(together)[together] == 1) & (groups is None)
    staying = ~cut & ~np.isin(together, together[~lone])
    n_folds = cv or (3 if cut.any() else min(5, counts.max()))
    fold_of = dealt(labels, together, staying, n_folds)
    # Of the copies that are cut into parts, each class uses only the first. Otherwise a held-out
    # part of one copy would be in training as part of another.
    originals = np.unique(np.c_[labels, copies], axis=0, return_index=True)[1]
    used = np.union1d(originals, np.flatnonzero(~cut)).tolist()
    for fold in range(n_folds):
        split = Split([], [])
        for i in used:
            if not cut[i]:
                split[int(fold_of[i] == fold)].append(Piece(i))
                continue
            held = np.array_split(np.arange(lengths[i]), n_folds)[fold]
            if 0 < len(held) < lengths[i]:
                split.training.append(Piece(i, np.delete(np.arange(lengths[i]), held)))
                split.queries.append(Piece(i, held))
            else:
                split.training.append(Piece(i))
        yield split
