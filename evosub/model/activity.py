"""How much each channel of a recording moves, which tells a sensor at rest from any movement.

A committee may ignore this, if the classes differ in other ways. Rejection must not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosub.geometry.sets import Array

QUIET = 0.05  # movement below this share of a channel's usual movement counts as none


@dataclass(eq=False)
class Activity:
    """The activity of the training sets.

    Attributes
    ----------
    floors : ndarray of shape (2 * n_channels,)
        The movement that counts as none.
    levels : ndarray of shape (n_training_sets, 2 * n_channels)
        What `measure` gives for the training sets.
    reach : float
        The distance from a class's levels up to which the model's probabilities hold.
    """

    floors: Array
    levels: Array
    reach: float = np.inf

    @classmethod
    def of(cls, sets: Sequence[Array]) -> "Activity":
        movements = _movements(sets)
        median = np.median(movements, 0)
        usual = np.where(median > 0, median, movements.mean(0))
        floors = QUIET * np.where(usual > 0, usual, usual.max() or 1)
        return cls(floors, _levels(movements, floors))

    def measure(self, sets: Sequence[Array]) -> Array:
        """The logarithms of how far each channel strays from its mean, and moves in a step."""
        return _levels(_movements(sets), self.floors)

    def trust(self, alike: Array) -> Array:
        """The factor on the logits, which falls from 1 where the `likeness` is out of reach."""
        return np.maximum(-alike / self.reach, 1) ** -2.0


def likeness(queries: Array, references: Array, labels: Array, n_classes: int) -> Array:
    """Minus the distance from each query's levels to each class's nearest, (n_queries, n_classes).

    A class without references gets 0.
    """
    found, left = np.zeros((len(queries), n_classes)), queries.astype(float)
    lengths = np.vecdot(left, left)
    for label in np.unique(labels):
        right = references[labels == label].astype(float)
        squares = lengths + (np.vecdot(right, right) - 2 * left @ right.T).min(1)
        found[:, label] = -np.sqrt(np.maximum(squares, 0) / left.shape[1])
    return found


def _movements(sets: Sequence[Array]) -> Array:
    rows = []
    for values in sets:
        signal = values.reshape(len(values), -1).astype(float)
        strays, steps = np.abs(signal - signal.mean(0)), np.abs(np.diff(signal, axis=0))
        rows.append(np.concatenate([strays.mean(0), steps.sum(0) / max(1, len(steps))]))
    return np.array(rows)


def _levels(movements: Array, floors: Array) -> Array:
    return np.log1p(movements / floors).astype(np.float32)
