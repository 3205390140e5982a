"""The decision rules: the nearest subspace, and a discriminant on the subspace kernel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.similarity import Located, Matcher, similarities, tiles
from evosub.geometry.subspaces import subspaces

ALPHA = 0.05  # the discriminant's ridge, on a kernel whose diagonal is 1


def nearest_per_class(similarity: Array, labels: Array, n_classes: int) -> Array:
    """Reduce the last axis from references to classes; a class with no reference scores 0."""
    counts, grouped = np.bincount(labels, minlength=n_classes), similarity[..., labels.argsort()]
    starts = (counts.cumsum() - counts)[counts > 0]
    scores = np.zeros((*similarity.shape[:-1], n_classes))
    scores[..., counts > 0] = np.maximum.reduceat(grouped, starts, axis=-1)
    return scores


def nearest_scores(
    similarity: Callable[[Matcher], Array],
    matcher: Matcher,
    queries: Located,
    references: Located,
    labels: Array,
    n_classes: int,
) -> Array:
    """Each query's similarity to the nearest subspace of each class, (n_queries, n_classes).

    A mean over few angles is higher than one over many, so a short or still set would be nearest
    to every query. Two rules keep the comparison fair. Within a class, the angles that a smaller
    subspace lacks count as right angles. A class that has only small subspaces is compared with
    the leading class cut to the same dimension, and is placed above or below it accordingly.
    """
    ranks = references.ranks(matcher.n_components)
    wanted = np.minimum(queries.ranks(matcher.n_query_components), matcher.n_angles or np.inf)
    dimensions = nearest_per_class(ranks, labels, n_classes)

    def cut_to(k: int) -> Array:
        values = similarity(matcher._replace(n_components=k))
        if ranks.min() < k:
            n_angles = np.clip(wanted, 1, k)[:, None]
            values = values * np.minimum(ranks / n_angles, 1)
        return nearest_per_class(values, labels, n_classes)

    largest, *smaller = np.unique(dimensions[dimensions > 0]).astype(int)[::-1].tolist()
    scores = cut_to(largest) * (dimensions == largest)
    for k in smaller:
        cut, leader = cut_to(k), scores.argmax(1)[:, None]
        own, rival = cut[:, dimensions == k], np.take_along_axis(cut, leader, 1)
        lead = np.take_along_axis(scores, leader, 1)
        below = lead * own / np.maximum(rival, 1e-12)
        above = 1 - (1 - lead) * (1 - own) / np.maximum(1 - rival, 1e-12)
        scores[:, dimensions == k] = np.where(own > rival, above, below)
    return scores


def as_kernel(matcher: Matcher, own: bool = False) -> Matcher:
    """The projection kernel in a matcher's space; `own` for one among the references themselves."""
    query_k = matcher.n_components if own else matcher.n_query_components
    return matcher._replace(n_query_components=query_k, n_angles=None, measure="kernel")


def discriminant(kernel: Array, labels: Array, n_classes: int, alpha: float = ALPHA) -> Array:
    """Coefficients of kernel ridge regression onto the classes, with rare ones weighted up."""
    counts = np.bincount(labels)[labels]
    targets = (labels[:, None] == np.arange(n_classes)) * np.sqrt(counts.min() / counts)[:, None]
    return np.linalg.solve(kernel + alpha * np.eye(len(kernel)), targets)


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
    coefficients : (n_sets, n_classes) array of the discriminant, or None for the nearest subspace
    """

    bases: Array
    labels: Array
    directions: Array
    matchers: list[Matcher]
    shares: Array
    n_query_components: Any
    coefficients: Array | None = None

    def __post_init__(self) -> None:
        self.directions = self.directions.astype(self.bases.dtype, copy=False)
        known = np.arange(self.directions.shape[1])  # the compiled loops do not check bounds
        if not all(np.isin(matcher.metric.columns, known).all() for matcher in self.matchers):
            raise ValueError("a metric refers to a direction that the gallery does not have")

    @cached_property
    def references(self) -> Located:
        return Located.of(self.bases, self.directions)

    def locate(self, sets: Sequence[Array]) -> Iterator[Located]:
        """The sets' subspaces, a block at a time."""
        for block in tiles(len(sets), self.bases.shape[1]):
            bases = subspaces(sets[block], self.n_query_components, self.bases.dtype)
            yield Located.of(bases, self.directions)

    def similarity(self, queries: Located) -> Array:
        """The committee's similarity to each training set, (n_queries, n_sets)."""
        return np.tensordot(self.shares, similarities(queries, self.references, self.matchers), 1)

    def scores(self, sets: Sequence[Array]) -> Array:
        """Each set's score for each class, (n_sets, n_classes)."""
        return np.vstack([self._scores(block) for block in self.locate(sets)])

    def _scores(self, queries: Located) -> Array:
        if self.coefficients is not None:
            return self.similarity(queries) @ self.coefficients
        references, n_classes = self.references, self.labels.max() + 1
        whole = dict(zip(map(id, self.matchers), similarities(queries, references, self.matchers)))

        def similarity(full: Matcher, cut: Matcher) -> Array:
            if cut.n_components == references.ranks(full.n_components).max():
                return whole[id(full)]
            return similarities(queries, references, [cut])[0]

        nearest = [
            nearest_scores(
                partial(similarity, one), one, queries, references, self.labels, n_classes
            )
            for one in self.matchers
        ]
        return np.tensordot(self.shares, nearest, 1)

    def with_discriminant(self, alpha: float = ALPHA) -> "Gallery":
        """The same committee, deciding by ridge regression on the sum of its kernels."""
        gallery = replace(self, matchers=[*map(as_kernel, self.matchers)])
        own = replace(self, matchers=[as_kernel(matcher, own=True) for matcher in self.matchers])
        blocks = map(own.references.take, tiles(*self.bases.shape[:2]))
        kernel = np.vstack([own.similarity(block) for block in blocks])
        gallery.coefficients = discriminant(kernel, self.labels, self.labels.max() + 1, alpha)
        return gallery
