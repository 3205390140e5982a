"""Bringing subspaces into a space, as plain subspaces or as weighted ones.

Both functions return the new basis vectors' coordinates (n_sets, k, n_columns), the (k, k) matrices
that mix the old basis vectors into the new ones, and the ranks.
"""

from typing import Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Metric
from evosub.geometry.subspaces import Subspaces

STRIP = 32  # rows of a symmetric matrix that are computed at once


def orthonormalised(
    subspaces: Subspaces, metric: Metric, k: int | None
) -> tuple[Array, Array, Array]:
    """Orthonormalise each set's first k basis vectors in a space, dropping those that it loses."""
    from evosub.geometry import loops  # numba takes long to import

    coordinates, r = subspaces.coordinates, len(metric.columns)
    (n, k, _), dtype = coordinates[:, :k].shape, coordinates.dtype
    weights = np.zeros(-(-(r + k) // 32) * 32, dtype)  # whole vector registers
    weights[:r], weights[r : r + k] = metric.weights, metric.identity
    error = 10 * float(np.finfo(dtype).eps)
    noise = error**2 + error * metric.identity  # subtracting from the identity loses digits
    rows, mixing = np.empty((n, k, r), dtype), np.empty((n, k, k), dtype)
    ranks = loops.orthonormalise(coordinates, metric.columns, weights, noise, rows, mixing)
    return rows, mixing, ranks


def softened(
    subspaces: Subspaces, metric: Metric, k: int | None, softness: float
) -> tuple[Array, Array, Array]:
    """Weighted subspaces: a direction with the share λ of the energy counts λ / (λ + softness).

    A small softness gives the plain subspace, and a large one the scatter matrix. Each weighted
    projector is scaled to a Frobenius norm of 1. This takes a Cholesky factor, and no eigenvectors.
    """
    rows = subspaces.coordinates[:, :k].take(metric.columns, axis=2)
    grams = metric.identity * subspaces.grams[:, :k, :k]
    if rows.size:
        grams = grams + (rows * metric.weights.astype(rows.dtype)) @ rows.mT
    mixing = _mixing(grams, subspaces.energies[:, :k], softness)
    weights = mixing @ grams @ mixing.mT
    mixing /= np.maximum(np.einsum("nij,nij->n", weights, weights), 1e-20)[:, None, None] ** 0.25
    return mixing @ rows, mixing, subspaces.ranks(k)


def projectors(subspaces: Subspaces, k: int | None, softness: Any) -> Array:
    """Each weighted projector as one row, so that the product of two rows is their kernel."""
    known = subspaces.projectors  # a model's references are asked for theirs with every query
    if known is None or known[0] != (k, softness):
        known = subspaces.projectors = (k, softness), _projectors(subspaces, k, softness)
    return known[1]


def _projectors(subspaces: Subspaces, k: int | None, softness: float) -> Array:
    mixing = _mixing(subspaces.grams[:, :k, :k], subspaces.energies[:, :k], softness)
    bases = mixing @ subspaces.bases[:, :k]
    n, _, n_features = bases.shape
    starts = range(0, n_features, STRIP)
    sizes = [min(STRIP, n_features - start) * (n_features - start) for start in starts]
    out = np.empty((n, sum(sizes)), bases.dtype)
    # A projector is symmetric, so the part right of the diagonal strips stands for both sides.
    for start, part in zip(starts, np.split(out, np.cumsum(sizes)[:-1], axis=1)):
        factors = np.where(np.arange(n_features - start) < STRIP, 1, 2**0.5).astype(bases.dtype)
        left, right = bases[:, :, start : start + STRIP].mT, bases[:, :, start:] * factors
        np.matmul(left, right, out=part.reshape(n, left.shape[1], -1))
    out /= np.sqrt(np.maximum(np.vecdot(out, out), 1e-20))[:, None]
    return out


def _mixing(grams: Array, energies: Array, softness: float) -> Array:
    lengths = np.sqrt(energies)
    scatter = grams * lengths[:, :, None] * lengths[:, None, :]
    total = np.maximum(np.trace(scatter, axis1=1, axis2=2), 1e-6)[:, None, None]
    scatter /= total
    identity = np.eye(scatter.shape[1], dtype=scatter.dtype)
    inverse = _inverted(np.linalg.cholesky(scatter + softness * identity))
    return inverse * (lengths[:, None, :] / np.sqrt(total))


def _inverted(lower: Array) -> Array:
    """The inverses of lower triangular matrices, by forward substitution on all of them at once."""
    inverse = np.zeros_like(lower)
    for i in range(lower.shape[1]):
        inverse[:, i, :i] = -(lower[:, i, None, :i] @ inverse[:, :i, :i])[:, 0]
        inverse[:, i, i] = 1
        inverse[:, i, : i + 1] /= lower[:, i, i, None]
    return inverse
