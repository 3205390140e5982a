"""The train/test splits of a comparison."""

from copy import copy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from evosub.fingerprints import digest
from evosub.geometry.sets import Array
from evosub.search import folds
from evosub.search.folds import Piece, Split


class Trial(NamedTuple):
    """What every method runs on once. Trials with the same split have the same `number`."""

    split: Split
    number: int
    fingerprint: str
    random_state: int


def plan(
    lengths: list[int], labels: Array, groups: Any, cv: Any, n_repeats: int | None, entropy: int
) -> list[Trial]:
    """All trials, repeat by repeat. More repeats leave the earlier ones as they were.

    Our own folds are dealt anew for each repeat; the user's are repeated as they are.
    """
    own = cv is None or isinstance(cv, Integral)
    if getattr(cv, "random_state", 0) is None:
        cv = copy(cv)
        cv.random_state = entropy
    try:
        splits = folds.splits(lengths, labels, cv, groups)
        _check(splits, labels, groups)
    except (IndexError, TypeError) as error:
        raise ValueError(
            f"cv must give pairs of indices into {len(labels)} sets: {error}"
        ) from None
    trials, numbers = [], dict[str, int]()
    for repeat in range(n_repeats or (3 if own else 1)):
        rng = np.random.default_rng([entropy, repeat])
        if own:
            splits = _dealt(lengths, labels, cv, groups, rng.permutation(len(labels)))
            _check(splits, labels, groups)
        for split in splits:
            mark = digest(
                [
                    np.r_[side, i, [] if rows is None else rows]
                    for side in (0, 1)
                    for i, rows in _sorted(split[side])
                ]
            )
            number = numbers.setdefault(mark, len(numbers))
            trials.append(Trial(split, number, mark, int(rng.integers(2**31))))
    return trials


def _dealt(lengths: list[int], labels: Array, cv: Any, groups: Any, order: Array) -> list[Split]:
    """The folds that the sets would get if they came in this order."""
    groups = None if groups is None else groups[order]
    return [
        Split(*(_sorted([Piece(order[i], rows) for i, rows in side]) for side in split))
        for split in folds.splits([lengths[i] for i in order], labels[order], cv, groups)
    ]


def _sorted(pieces: list[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: piece.owner)


def _check(splits: list[Split], labels: Array, groups: Any) -> None:
    if not splits:
        raise ValueError("cv gives no splits")
    for split in splits:
        training, test = ([piece.owner for piece in side] for side in split)
        if not (labels[training].size and labels[test].size):
            raise ValueError("a split has no sets to train or to test on; use fewer folds")
        if groups is not None and (both := np.intersect1d(groups[training], groups[test])).size:
            raise ValueError(
                f"group {both[0]} would be on both sides of a split: every class needs two "
                "groups, and cv must respect them"
            )
