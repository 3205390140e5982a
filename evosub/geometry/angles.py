"""Canonical angles and similarities of users' own sets, in double precision."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from evosub.geometry.sets import Array, check_sets, checked_with_layout
from evosub.geometry.similarity import (
    Pairs,
    Similarity,
    check_measure,
    similarities,
    squared_cosines,
)
from evosub.geometry.spaces import Space
from evosub.geometry.subspaces import Subspaces, check_dimensions, decompose


def canonical_angles(
    a: Array, b: Array, *, n_components: float | None = None, space: Space | Array | None = None
) -> Array:
    """The canonical angles between the subspaces of two sets, in radians, smallest first.

    With ``n_components=None`` each subspace is the whole span of its set.

    >>> np.degrees(canonical_angles([[1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 1]])).round()
    array([ 0., 45.])
    """
    dimension = n_components or np.shape(a)[0] + np.shape(b)[0]
    queries, references, how = _subspaces([a], [b], dimension, None, space)
    products, *ranks = Pairs(queries, references).products(how)
    return np.arccos(np.sqrt(squared_cosines(products, int(np.min(ranks))).ravel()))


def similarity_matrix(
    queries: Iterable[Array],
    references: Iterable[Array] | None = None,
    *,
    n_components: float | None = None,
    n_query_components: float | None = None,
    n_angles: int | None = None,
    similarity: str = "cos2",
    space: Space | Array | None = None,
) -> Array:
    """The similarity of each query set to each reference set, (n_queries, n_references).

    The references default to the queries. The options are `MutualSubspaceClassifier`'s, except that
    `space` is already fitted: a matrix of weighted columns, or a `Space`.
    """
    check_measure(n_angles, similarity)
    queries = list(queries)
    references = queries if references is None else references
    left, right, how = _subspaces(queries, references, n_components, n_query_components, space)
    return similarities(left, right, replace(how, n_angles=n_angles, measure=similarity))


def _subspaces(
    queries: Iterable[Array], references: Iterable[Array], k: Any, query_k: Any, space: Any
) -> tuple[Subspaces, Subspaces, Similarity]:
    references, layout = checked_with_layout(references)
    queries, n_features = check_sets(queries, layout), layout.n_features
    k, query_k = check_dimensions(k, query_k, n_features)
    space = Space.everything(n_features) if space is None else Space.of(space, n_features)
    left = Subspaces(*decompose(queries, query_k, float), space.directions)
    right = Subspaces(*decompose(references, k, float), space.directions)
    return left, right, Similarity(space.metric)
