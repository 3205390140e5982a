"""How a model did on sets that were held out, from which all that it claims is derived."""

from dataclasses import dataclass, fields, replace

import numpy as np

from evosub.geometry.dealing import sample
from evosub.geometry.sets import Array

MAX_QUERIES = 400  # about the most held-out sets that a model is measured on
SAMPLE = (600, 2400)
# More sets of a class help less and less. At this many, they have done half of what they can.
HALFWAY = 20


@dataclass(eq=False)
class HeldOut:
    """The results for held-out sets. Each array has a row for each query: a set or a part of one.

    Attributes
    ----------
    owners : ndarray
        The position of the query's set. Validation sets are numbered after the training sets.
    targets : ndarray
        Its class, as a column of `votes`.
    groups : ndarray
        A number that is shared by the queries that are not independent of each other.
    votes : ndarray of shape (n_queries, n_classes)
        Its class scores, before any calibration.
    signs : ndarray of shape (n_queries, n_signs)
        What its familiarity is computed from.
    kept : ndarray
        The share of its class's training vectors that its fold was trained on.
    gains : ndarray
        How many times as far apart its class and the others lie in the model as in its fold.
    size : ndarray
        The share of its set that it consists of.
    unseen : bool
        Whether the votes come from committees that were chosen without these sets.
    """

    owners: Array
    targets: Array
    groups: Array
    votes: Array
    signs: Array
    kept: Array
    gains: Array
    size: Array
    unseen: bool = True

    @property
    def arrays(self) -> dict[str, Array]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "unseen"}

    def rows(self, which: Array) -> "HeldOut":
        arrays: dict = {name: values[which] for name, values in self.arrays.items()}
        return replace(self, **arrays)

    @classmethod
    def joined(cls, folds: list["HeldOut"]) -> "HeldOut":
        arrays = {k: np.concatenate([one.arrays[k] for one in folds]) for k in folds[0].arrays}
        return cls(**arrays, unseen=all(one.unseen for one in folds))

    def weights(self, labels: Array) -> Array:
        """How much each query counts, given the classes of the training sets. The sum is 1.

        All sets of a class count alike, and a class counts by its share of the training sets, even
        if only a sample was held out. Validation sets are taken to come in their true shares.
        """
        weights = 1 / np.bincount(self.owners)[self.owners]
        if self.owners.max() < len(labels):
            tested = np.bincount(self.targets, weights)[self.targets]
            weights *= np.bincount(labels)[self.targets] / tested
        return weights / weights.sum()


def measured_on(labels: Array) -> Array:
    """The positions of the training sets that a model is measured on, which bounds the work.

    That is a third of them, within the limits of `SAMPLE`, or else three for each class.
    """
    size = max(int(np.clip(len(labels) / 3, *SAMPLE)), 3 * (labels.max() + 1))
    return sample(labels, np.arange(len(labels)), labels, size)


def gain(kept: Array, n_groups: Array) -> Array:
    """The `gains` of queries whose classes have so many groups, of which their folds kept a share.

    This is the learning curve of a linear discriminant: with m examples of each class, the squared
    distance between two classes is in proportion to m / (m + HALFWAY).
    """
    return np.sqrt((n_groups + HALFWAY / kept) / (n_groups + HALFWAY))


def spread_of(scores: Array) -> float:
    """The typical standard deviation of one set's scores."""
    return float(scores.std(1).mean()) + 1e-6
