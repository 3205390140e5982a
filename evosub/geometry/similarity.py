"""Comparing subspaces in a discriminative space. Fitness and prediction both use this code.

A query is a set to classify, and a reference is a training set that it is compared with. In shapes,
k is the number of basis vectors of a query, and l is that of a reference.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Any

import numpy as np

from evosub.geometry.projection import orthonormalised, projectors, softened
from evosub.geometry.sets import Array
from evosub.geometry.spaces import Metric
from evosub.geometry.subspaces import Subspaces

MEASURES = ("cos2", "cos4", "angle")
# At most about this many inner products of basis vectors are held at once, to bound memory.
BLOCK = 2**22
LEAST_ROWS = 256  # a matrix product of fewer rows is slow
TILE = 1024  # basis vectors along each side of a tile, whose products then fit in the cache


@dataclass(frozen=True, eq=False)
class Similarity:
    """How two subspaces are compared: in which space, at which dimensions, and by which measure.

    Attributes
    ----------
    metric : Metric
        The discriminative space.
    n_components, n_query_components : int or None
        How many leading basis vectors of a reference and of a query are used. None means all.
    n_angles : int or None
        How many of the smallest canonical angles count. None means all.
    measure : {"cos2", "cos4", "angle", "kernel"}
        How the angles become one number. "kernel" is the projection kernel: the sum of the squared
        cosines, divided by the geometric mean of the two dimensions.
    softness : float or None
        If it is given, the subspaces are weighted ones (see `projection.softened`), and the measure
        is always the projection kernel.
    """

    metric: Metric
    n_components: int | None = None
    n_query_components: int | None = None
    n_angles: int | None = None
    measure: str = "cos2"
    softness: float | None = None

    def as_kernel(self, own: bool = False) -> "Similarity":
        """Return the settings for the projection kernel in the same space.

        Pass `own` to compare references with each other, so that both sides get their dimension.
        """
        query_k = self.n_components if own else self.n_query_components
        return replace(self, n_query_components=query_k, n_angles=None, measure="kernel")


def check_measure(n_angles: Any, measure: Any) -> None:
    if n_angles is not None and not (isinstance(n_angles, Integral) and int(n_angles) >= 1):
        raise ValueError(f"n_angles must be a count from 1 up, or None; got {n_angles!r}")
    if measure not in MEASURES:
        raise ValueError(f"similarity must be one of {', '.join(MEASURES)}; got {measure!r}")


class Pairs:
    """Every query against every reference, ready to be compared in many spaces."""

    def __init__(self, queries: Subspaces, references: Subspaces) -> None:
        self.queries, self.references = queries, references
        # This cache is a list so that the copies made by `extended` can share it.
        self._unprojected: list[Array] = []

    @property
    def unprojected(self) -> Array:
        """The inner products of the bases before projection, computed once.

        Every space whose metric has an `identity` part needs them. The references come first, in
        the shape (n_references, l, n_queries, k), because that order is the quickest to mix.
        """
        if not self._unprojected:
            self._unprojected[:] = [_products(self.references.bases, self.queries.bases)]
        return self._unprojected[0]

    @property
    def flops(self) -> int:
        """A rough count of the arithmetic operations that comparing them in one space takes."""
        return 2 * self.queries.coordinates.size * self.references.energies.size

    @cached_property
    def among_references(self) -> "Pairs":
        return Pairs(self.references, self.references)

    def extended(self, directions: Array) -> "Pairs":
        """The same pairs, with coordinates along more directions."""
        if not directions.size:
            return self
        pairs = Pairs(self.queries.extended(directions), self.references.extended(directions))
        pairs._unprojected = self._unprojected
        return pairs

    def products(self, how: Similarity) -> tuple[Array, Array, Array]:
        """Project both sides, and return the inner products of their basis vectors.

        These have the shape (n_queries, k, n_references, l). The ranks of the projected queries and
        references are returned with them.
        """
        metric = how.metric
        left, left_mixing, left_ranks = _projected(self.queries, how, how.n_query_components)
        right, right_mixing, right_ranks = _projected(self.references, how, how.n_components)
        (n, k, r), (m, l, _) = left.shape, right.shape
        if metric.identity and not r and not how.softness:
            products = _products(self.queries.bases[:, :k], self.references.bases[:, :l])
            return products, left_ranks, right_ranks
        # The weights belong on only one side of the product, so the smaller array gets them.
        smaller = min(left, right, key=np.size)
        smaller *= metric.weights.astype(smaller.dtype)
        products = _products(left, right)
        if metric.identity:
            # Add the identity part of the metric, by mixing the unprojected products on both sides.
            half = right_mixing @ self.unprojected[:, :l, :, :k].reshape(m, l, n * k)
            by_query = half.reshape(m * l, n, k).transpose(1, 2, 0)
            products += (metric.identity * left_mixing @ by_query).reshape(n, k, m, l)
        return products, left_ranks, right_ranks

    def similarity(self, how: Similarity) -> Array:
        """Return the similarity of every pair, (n_queries, n_references), from 0 to 1."""
        if by_projectors(self.references, how):
            right = projectors(self.references, how.n_components, how.softness)
            same = self.queries is self.references and how.n_query_components == how.n_components
            left = right if same else projectors(self.queries, how.n_query_components, how.softness)
            return left @ right.T
        n_products = self.queries.energies.size * self.references.energies.size
        if n_products > 4 * BLOCK and len(blocks(len(self.queries), self.references)) > 1:
            if self.queries is self.references and how.n_query_components == how.n_components:
                return kernels(self.references, [how])[0]
            return similarities(self.queries, self.references, how)
        products, left_ranks, right_ranks = self.products(how)
        if how.softness:
            return _sums_of_squares(products)
        n, k, m, l = products.shape
        wanted = min(how.n_angles or k, k, l)
        n_angles = np.minimum.outer(np.minimum(left_ranks, wanted), right_ranks)
        if how.measure == "angle" or wanted < min(k, l):
            values = squared_cosines(products, wanted)
            if how.measure == "angle":
                values = np.arcsin(np.sqrt(values)) * (np.arange(wanted) < n_angles[..., None])
                values /= np.pi / 2
            total = (values**2 if how.measure == "cos4" else values).sum(2)
        elif how.measure == "cos4":
            from evosub.geometry import loops

            grams = loops.grams(products)
            total = np.einsum("bijp,bijp->bp", grams, grams).ravel()[: n * m].reshape(n, m)
        else:
            total = _sums_of_squares(products)
        # Dividing by the smaller rank, as the other measures do, would not be positive definite.
        if how.measure == "kernel":
            n_angles = np.sqrt(np.outer(left_ranks, right_ranks))
        return np.minimum(total / np.maximum(n_angles, 1), 1)


def by_projectors(references: Subspaces, how: Similarity) -> bool:
    """Whether it is cheaper to compare whole projection matrices than bases.

    That is so when the subspaces have many dimensions and there are few features.
    """
    _, k, n_features = references.bases[:, : how.n_components].shape
    return bool(how.softness) and not how.metric.columns.size and n_features < k * k


def blocks(n_queries: int, references: Subspaces, how: Similarity | None = None) -> list[slice]:
    """Split the queries into slices that are each small enough to compare in bounded memory."""
    n, k, n_features = references.bases.shape
    if how and by_projectors(references, how):
        step = max(LEAST_ROWS, BLOCK // n_features**2)
    else:
        step = max(1, min(max(LEAST_ROWS, BLOCK // (n * k)), 2048) // k)
    return [slice(start, start + step) for start in range(0, n_queries, step)]


def similarities(queries: Subspaces, references: Subspaces, how: Similarity) -> Array:
    """Return the (n_queries, n_references) similarities, computed a block of queries at a time."""
    runs = blocks(len(queries), references, how)
    if len(runs) == 1:
        return Pairs(queries, references).similarity(how)
    return np.vstack([Pairs(queries[run], references).similarity(how) for run in runs])


def kernels(subspaces: Subspaces, settings: Sequence[Similarity]) -> Array:
    """Compare subspaces with each other under several settings: (n_settings, n_sets, n_sets).

    The settings must treat queries and references alike. The result is then symmetric, so it is
    computed in square tiles, of which those below the diagonal are copied from those above.
    """
    n, k, _ = subspaces.bases.shape
    side = n if all(by_projectors(subspaces, how) for how in settings) else max(1, TILE // k)
    runs = [slice(start, start + side) for start in range(0, n, side)]
    parts = [subspaces[run] for run in runs] if len(runs) > 1 else [subspaces]
    result = np.empty((len(settings), n, n), subspaces.bases.dtype)
    for (rows, left), (columns, right) in combinations_with_replacement(zip(runs, parts), 2):
        pairs = Pairs(left, right)
        for kernel, how in zip(result, settings):
            tile = pairs.similarity(how)
            kernel[columns, rows], kernel[rows, columns] = tile.T, tile
    return result


def _projected(subspaces: Subspaces, how: Similarity, k: int | None) -> tuple[Array, Array, Array]:
    if how.softness:
        return softened(subspaces, how.metric, k, how.softness)
    return orthonormalised(subspaces, how.metric, k)


def _sums_of_squares(products: Array) -> Array:
    n, k, m, l = products.shape
    flat = products.reshape(n, k, m * l)
    sums = np.einsum("nkc,nkc->nc", flat, flat).reshape(n * m, l) @ np.ones(l, flat.dtype)
    return sums.reshape(n, m)


def _products(left: Array, right: Array) -> Array:
    (n, k, r), (m, l, _) = left.shape, right.shape
    return (left.reshape(n * k, r) @ right.reshape(m * l, r).T).reshape(n, k, m, l)


def squared_cosines(products: Array, n_angles: int) -> Array:
    """The squared cosines of the smallest canonical angles, (n_queries, n_references, n_angles)."""
    from evosub.geometry import loops  # numba takes long to import

    n, _, m, _ = products.shape
    grams = loops.grams(products)
    loops.tridiagonalise(grams)
    values = loops.bisect(grams, n_angles, np.finfo(products.dtype).nmant)
    return values.swapaxes(1, 2).reshape(-1, n_angles)[: n * m].reshape(n, m, n_angles)
