"""What the splits of a comparison have in common, which decides how it is tested."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from evosub.comparison.splitting import Material, Trial
from evosub.geometry.sets import Array
from evosub.search.copies import joined
from evosub.search.folds import Piece


class Design(NamedTuple):
    """How the splits relate. A unit is a test set, or all test sets of a group or of copies."""

    shared_training: float  # the mean share of a training part's vectors that another one has
    shared_test: float  # the same for the units of the test parts
    test_ratio: float  # test vectors per training vector; infinite if the two never swap roles
    units: dict[int, Array]  # for each split, the unit of each of its test sets

    @property
    def overlap(self) -> float:
        """r / (1 - r), if scores correlate as much as their training parts overlap."""
        return self.shared_training / max(1 - self.shared_training, 1e-12)

    @property
    def resampled(self) -> bool:
        """Whether the splits are folds or the like, which train on most of one pool of sets."""
        return self.test_ratio <= self.overlap


def design_of(material: Material, trials: list[Trial]) -> Design:
    """Read the design from the vectors, so that it does not matter how the splits were given."""
    splits = {trial.number: trial.split for trial in trials}
    marks = [_marks(values, label) for values, label in zip(material.sets, material.labels)]
    wholes = np.array([hash(np.sort(one).tobytes()) for one in marks])

    def vectors_of(pieces: list[Piece]) -> Array:
        rows = [marks[i] if rows is None else marks[i][rows] for i, rows in pieces]
        found = np.concatenate(rows)
        _, inverse, counts = np.unique(found, return_inverse=True, return_counts=True)
        # A vector that recurs within a part, as in discrete data, is known only with its set.
        owners = np.repeat(wholes[[i for i, _ in pieces]], [*map(len, rows)])
        return np.unique(np.where(counts[inverse] > 1, found ^ owners, found))

    training = [vectors_of(split.training) for split in splits.values()]
    test = [vectors_of(split.queries) for split in splits.values()]
    swap = np.isin(np.concatenate(test), np.concatenate(training)).mean() > 0.5
    ratio = sum(map(len, test)) / sum(map(len, training)) if swap else np.inf

    # Equal sets are one unit if they recur in another split. Within one, `copies` decides.
    identities, seen = np.arange(len(wholes)), dict[tuple[int, int], int]()
    for split in splits.values():
        times = Counter[int]()
        for owner, _ in split.queries:
            times[wholes[owner]] += 1
            identities[owner] = seen.setdefault((wholes[owner], times[wholes[owner]]), owner)
    together = joined(material.copies, *([] if material.groups is None else [material.groups]))
    if not swap or ratio > 1:
        together = joined(together, identities)
    numbers: dict[tuple[int, int], int] = {}
    units = {
        number: np.array(
            [
                numbers.setdefault((together[i], -1 if rows is None else rows[0]), len(numbers))
                for i, rows in split.queries
            ]
        )
        for number, split in splits.items()
    }
    return Design(_shared(training), _shared(map(np.unique, units.values())), ratio, units)


def _marks(values: Array, label: int) -> Array:
    """A number for each vector, which equal vectors of a class share whatever their dtype."""
    with np.errstate(over="ignore"):
        rows = values.reshape(len(values), -1).astype(np.float32, order="C")
    return np.array([hash((row.tobytes(), int(label))) for row in rows])


def _shared(parts: Iterable[Array]) -> float:
    """The mean share of a part's items that a given other part has too."""
    parts = list(parts)
    if len(parts) == 1:
        return 1.0
    counts = np.unique(np.concatenate(parts), return_counts=True)[1]
    return float((counts * (counts - 1)).sum() / counts.sum() / (len(parts) - 1))
