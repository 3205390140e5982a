"""What a rule is shown. Validation and prediction both go through it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.similarity import Similarity


@dataclass(eq=False)
class Matches:
    """Some queries beside the training sets, in one space.

    Attributes
    ----------
    labels : (n_training_sets,) array of class numbers
    n_classes : int
    ranks, query_ranks : arrays of the dimension of each training subspace, and of each query
    how : the space, the dimensions, `n_angles` and `softness` that the sets are compared with
    learned : what the rule's `learn` returned, or None
    """

    compare: Callable[[Similarity], Array]
    how: Similarity
    labels: Array
    n_classes: int
    ranks: Array
    query_ranks: Array
    learned: Any = None
    _whole: Array | None = field(default=None, init=False, repr=False)

    def similarity(self, n_components: int | None = None) -> Array:
        """(n_queries, n_training_sets), with the training subspaces cut to `n_components`."""
        if n_components is not None and n_components < self.ranks.max():
            return self.compare(replace(self.how, n_components=n_components))
        if self._whole is None:
            self._whole = self.compare(self.how)
        return self._whole

    def kernel(self) -> Array:
        """The projection kernel, (n_queries, n_training_sets): positive definite, and at most 1."""
        same = self.how.softness or self.how.measure == "kernel"
        return self.similarity() if same else self.compare(self.how.as_kernel())

    def highest(self, values: Array) -> Array:
        """Reduce the last axis from training sets to classes. A class with no set gets 0."""
        counts = np.bincount(self.labels, minlength=self.n_classes)
        present, starts = counts > 0, counts.cumsum() - counts
        scores = np.zeros((*values.shape[:-1], self.n_classes))
        grouped = values.take(self.labels.argsort(), -1)
        scores[..., present] = np.maximum.reduceat(grouped, starts[present], axis=-1)
        return scores
