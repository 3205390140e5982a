"""Canonical angles between subspaces after projection: the one path for fitness and prediction."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from evosub.geometry import kernels
from evosub.geometry.sets import Array
from evosub.geometry.spaces import Metric

MEASURES = ("cos2", "cos4", "angle")
TILE = 2048  # basis vectors on each side of one product, which bounds memory


class Matcher(NamedTuple):
    """One way to compare subspaces: a space, two dimensions and a measure of the angles."""

    metric: Metric
    n_components: int | None = None
    n_query_components: int | None = None
    n_angles: int | None = None
    measure: str = "cos2"


def check_measure(n_angles: Any, measure: Any) -> None:
    if n_angles is not None:
        check_scalar(n_angles, "n_angles", Integral, min_val=1)
    if measure not in MEASURES:
        raise ValueError(f"similarity must be one of {', '.join(MEASURES)}; got {measure!r}")


class Located(NamedTuple):
    """Bases (n, k, n_features) and their coordinates (n, k, r + 1) along r shared directions.

    The last coordinate is 1 for a basis vector and 0 for padding.
    """

    bases: Array
    coordinates: Array

    @classmethod
    def of(cls, bases: Array, directions: Array) -> "Located":
        rows = bases.reshape(-1, bases.shape[2])
        coordinates = np.empty((len(rows), directions.shape[1] + 1), bases.dtype)
        np.matmul(rows, directions.astype(bases.dtype, copy=False), out=coordinates[:, :-1])
        coordinates[:, -1] = np.vecdot(rows, rows) > 0.5
        return cls(bases, coordinates.reshape(*bases.shape[:2], -1))

    def ranks(self, k: int | None) -> Array:
        """The dimension of each subspace, counting at most its first k basis vectors."""
        return np.count_nonzero(self.coordinates[:, :k, -1], axis=1)

    def take(self, which: Any) -> "Located":
        return Located(self.bases[which], self.coordinates[which])

    def extended(self, directions: Array) -> "Located":
        """With coordinates along more directions after the present ones."""
        more = Located.of(self.bases, directions).coordinates
        return Located(self.bases, np.concatenate([self.coordinates[..., :-1], more], axis=2))

    def project(self, metric: Metric, k: int | None) -> tuple[Array, Array, Array]:
        """Orthonormalise the first k basis vectors in a space.

        Returns their coordinates, the (k, k) matrices that mix them so, and the ranks left.
        """
        n, k, r = len(self.bases), self.coordinates[:, :k].shape[1], len(metric.columns)
        dtype = self.coordinates.dtype
        weights = np.zeros(-(-(r + k) // 32) * 32, dtype)  # whole vector registers
        weights[:r], weights[r : r + k] = metric.weights, metric.identity
        error = 10 * float(np.finfo(dtype).eps)
        noise = error**2 + error * metric.identity  # subtracting from the identity loses digits
        rows, mixing = np.empty((n, k, r), dtype), np.empty((n, k, k), dtype)
        ranks = kernels.orthonormalise(
            self.coordinates, metric.columns, weights, noise, rows, mixing
        )
        return rows, mixing, ranks


class Pairs:
    """Every query against every reference, ready to be compared in many spaces."""

    def __init__(self, queries: Located, references: Located) -> None:
        self.queries, self.references = queries, references
        self._unprojected: list[Array] = []  # a list, so that extended pairs fill it for these too

    @property
    def unprojected(self) -> Array:
        """Products of the bases as they are, which all spaces with an identity part share."""
        if not self._unprojected:
            self._unprojected[:] = [_products(self.queries.bases, self.references.bases)]
        return self._unprojected[0]

    @property
    def flops(self) -> int:
        """About the work of comparing them in one space."""
        return 2 * self.queries.coordinates.size * self.references.bases[..., 0].size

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

    def products(self, matcher: Matcher) -> tuple[Array, Array, Array]:
        """The projected bases' products, (n_queries, k, n_references, l), and their ranks."""
        metric = matcher.metric
        left, left_mixing, left_ranks = self.queries.project(metric, matcher.n_query_components)
        right, right_mixing, right_ranks = self.references.project(metric, matcher.n_components)
        (n, k, r), (m, l, _) = left.shape, right.shape
        if metric.identity and not r:
            return np.ascontiguousarray(self.unprojected[:, :k, :, :l]), left_ranks, right_ranks
        smaller = min(left, right, key=np.size)
        smaller *= metric.weights.astype(smaller.dtype)
        products = _products(left, right)
        if metric.identity:
            half, plain = np.empty_like(products), _by_reference(self.unprojected[:, :k, :, :l])
            np.matmul(plain, right_mixing.mT, out=_by_reference(half))
            whole = metric.identity * left_mixing @ half.reshape(n, k, m * l)
            products += whole.reshape(n, k, m, l)
        return products, left_ranks, right_ranks

    def similarity(self, matcher: Matcher) -> Array:
        """(n_queries, n_references), from 0 for orthogonal subspaces to 1 for equal ones."""
        products, left_ranks, right_ranks = self.products(matcher)
        n, k, m, l = products.shape
        wanted = min(matcher.n_angles or k, k, l)
        n_angles = np.minimum.outer(np.minimum(left_ranks, wanted), right_ranks)
        if matcher.measure == "angle" or wanted < min(k, l):
            values = squared_cosines(products, wanted)
            if matcher.measure == "angle":
                values = np.arcsin(np.sqrt(values)) * (np.arange(wanted) < n_angles[..., None])
                values /= np.pi / 2
            total = (values**2 if matcher.measure == "cos4" else values).sum(2)
        elif matcher.measure == "cos4":
            grams = kernels.grams(products)
            total = np.einsum("bijp,bijp->bp", grams, grams).ravel()[: n * m]
        else:
            flat = products.reshape(n, k, m * l)
            total = np.einsum("nkc,nkc->nc", flat, flat).reshape(n * m, l) @ np.ones(l, flat.dtype)
        if matcher.measure == "kernel":  # unlike the smaller rank, this keeps it positive definite
            n_angles = np.sqrt(np.outer(left_ranks, right_ranks))
        return np.minimum(total.reshape(n, m) / np.maximum(n_angles, 1), 1)


def _products(left: Array, right: Array) -> Array:
    (n, k, r), (m, l, _) = left.shape, right.shape
    return (left.reshape(n * k, r) @ right.reshape(m * l, r).T).reshape(n, k, m, l)


def _by_reference(products: Array) -> Array:
    n, k, m, l = products.shape
    return products.reshape(n * k, m, l).swapaxes(0, 1)


def squared_cosines(products: Array, n_angles: int) -> Array:
    """Of the smallest canonical angles, (n_queries, n_references, n_angles)."""
    n, _, m, _ = products.shape
    blocks = kernels.grams(products)
    kernels.tridiagonalise(blocks)
    values = kernels.bisect(blocks, n_angles, np.finfo(products.dtype).nmant)
    return values.swapaxes(1, 2).reshape(-1, n_angles)[: n * m].reshape(n, m, n_angles)


def similarities(queries: Located, references: Located, matchers: Sequence[Matcher]) -> Array:
    """(n_matchers, n_queries, n_references), computed in tiles of bounded memory."""
    out = np.empty((len(matchers), len(queries.bases), len(references.bases)))
    for rows in tiles(*queries.bases.shape[:2]):
        for columns in tiles(*references.bases.shape[:2]):
            pairs = Pairs(queries.take(rows), references.take(columns))
            for matcher, result in zip(matchers, out):
                result[rows, columns] = pairs.similarity(matcher)
    return out


def tiles(n_sets: int, k: int) -> list[slice]:
    """Runs of sets that have at most TILE basis vectors, at k for each set."""
    step = max(1, TILE // k)
    return [slice(start, start + step) for start in range(0, n_sets, step)]
