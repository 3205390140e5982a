"""The nearest-subspace rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.similarity import TILE, Located, Matcher, similarities
from evosub.geometry.subspaces import subspaces


def nearest_per_class(similarity: Array, labels: Array, n_classes: int) -> Array:
    """Reduce the last axis from references to classes; a class with no reference scores 0."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    scores = np.zeros((*similarity.shape[:-1], n_classes))
    scores[..., present] = np.maximum.reduceat(similarity[..., order], starts, axis=-1)
    return scores


@dataclass(eq=False)
class Gallery:
    """The training subspaces, and the committee of matchers that compares new sets with them.

    Attributes
    ----------
    bases : (n_sets, k, n_features) array
    labels : (n_sets,) array of class numbers
    directions : (n_features, r) array that the matchers' metrics refer to
    matchers : list of Matcher
    shares : (n_matchers,) array that sums to 1
    n_query_components : the count or compactness ratio for new sets
    """

    bases: Array
    labels: Array
    directions: Array
    matchers: list[Matcher]
    shares: Array
    n_query_components: Any

    def __post_init__(self) -> None:
        self.directions = self.directions.astype(self.bases.dtype, copy=False)

    @cached_property
    def references(self) -> Located:
        return Located.of(self.bases, self.directions)

    def locate(self, sets: Sequence[Array]) -> Iterator[Located]:
        """The sets' subspaces, a block at a time."""
        step = max(1, TILE // self.bases.shape[1])
        for start in range(0, len(sets), step):
            bases = subspaces(sets[start : start + step], self.n_query_components, self.bases.dtype)
            yield Located.of(bases, self.directions)

    def similarity(self, queries: Located) -> Array:
        """The committee's similarity to each training set, (n_queries, n_sets)."""
        return np.tensordot(self.shares, similarities(queries, self.references, self.matchers), 1)

    def scores(self, queries: Located) -> Array:
        """The committee's similarity to the nearest set of each class, (n_queries, n_classes)."""
        each = similarities(queries, self.references, self.matchers)
        nearest = nearest_per_class(each, self.labels, self.labels.max() + 1)
        return np.tensordot(self.shares, nearest, 1)
