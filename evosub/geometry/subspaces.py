"""From sets to subspaces, by PCA without centring.

The energy of a set is its sum of squares, and that of a component is its eigenvalue.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from evosub.geometry.sets import Array

NOISE = 1e-11  # eigenvalues below this share of the largest are rounding errors
BATCH = 2**16  # numbers decomposed at once; this many stay in the processor's cache


def principal_axes(vectors: Array, limit: int | None = None) -> tuple[Array, Array]:
    """Compute principal components without centring, for one matrix or a stack of them.

    These are the eigenvectors and eigenvalues of ``vectors.T @ vectors``. With fewer vectors than
    features, they are found from the smaller ``vectors @ vectors.T``.

    Parameters
    ----------
    vectors : ndarray of shape (..., n_vectors, n_features)
        One vector in each row.
    limit : int, default=None
        The largest number of components to return. None means all.

    Returns
    -------
    axes : ndarray of shape (..., k, n_features)
        One component in each row, strongest first. Rows past the rank of a matrix are zero.
    values : ndarray of shape (..., k)
        The sum of the squared projections of the vectors on each component.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import principal_axes
    >>> axes, values = principal_axes(np.array([[3.0, 0.0], [0.0, 2.0]]))
    >>> values.round(2).tolist()
    [9.0, 4.0]
    """
    wide = vectors.shape[-2] < vectors.shape[-1]
    values, axes = np.linalg.eigh(vectors @ vectors.mT if wide else vectors.mT @ vectors)
    values, axes = values[..., ::-1][..., :limit], axes.mT[..., ::-1, :][..., :limit, :]
    real = values > NOISE * values[..., :1]
    if wide:
        axes = (axes / np.sqrt(np.where(real, values, np.inf))[..., None]) @ vectors
    else:
        axes = axes * real[..., None]
    return axes, values * real


def check_dimensions(k: Any, query_k: Any, n_features: int) -> tuple[Any, Any]:
    """Check n_components and n_query_components, and fill in their defaults.

    The default is ten components, or a quarter of the features: larger subspaces all overlap.
    """
    k = max(1, min(10, n_features // 4)) if k is None else k
    query_k = k if query_k is None else query_k
    for name, value in ("n_components", k), ("n_query_components", query_k):
        most = np.inf if isinstance(value, Integral) else 1
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most:
            raise ValueError(
                f"{name} must be a count from 1 up or a ratio in (0, 1]; got {value!r}"
            )
    return np.asarray(k).item(), np.asarray(query_k).item()


def subspaces(sets: Sequence[Array], n_components: float, dtype: DTypeLike = np.float32) -> Array:
    """Orthonormal bases of the sets, (n_sets, k, n_features), one basis vector per row.

    `n_components` is a count, or the share of each set's energy to keep (the compactness ratio,
    equation 2 of Gatto et al. 2024). A set of lower rank than k is padded with rows of zeros.
    """
    return decompose(sets, n_components, dtype)[0]


def decompose(
    sets: Sequence[Array], n_components: float | None, dtype: DTypeLike = np.float32
) -> tuple[Array, Array]:
    """Return the bases that `subspaces` returns, and the energy of each basis vector.

    The energies have the shape (n_sets, k), and are shares of what the set's basis holds in all.
    With ``n_components=None`` there is no PCA, and the rows are the set's own vectors at unit
    length. They are then not orthogonal, so they serve only for weighted subspaces.
    """
    if n_components is None:
        return _unit_vectors(sets, dtype)
    n_features = sets[0][0].size
    limit = int(n_components) if isinstance(n_components, Integral) else None
    by_length = defaultdict(list)
    for i, values in enumerate(sets):
        by_length[len(values)].append(i)
    k = min(limit or n_features, n_features, max(by_length))
    bases, energies = np.zeros((len(sets), k, n_features), dtype), np.zeros((len(sets), k))
    for length, members in by_length.items():
        step = max(1, BATCH // (length * n_features))
        for start in range(0, len(members), step):
            batch = members[start : start + step]
            stack = np.array([sets[i].reshape(length, -1) for i in batch], dtype=float)
            axes, energy = principal_axes(stack, limit)
            if limit is None:
                enough = np.cumsum(energy, 1) - energy >= n_components * energy.sum(1)[:, None]
                axes[enough], energy[enough] = 0, 0
            bases[batch, : axes.shape[1]], energies[batch, : axes.shape[1]] = axes, energy
    width = max(1, np.count_nonzero(energies, axis=1).max())
    return np.ascontiguousarray(bases[:, :width]), _shares(energies[:, :width], dtype)


def stacked(parts: Sequence[Any]) -> Array:
    """Join arrays of bases or of energies, and pad the smaller subspaces with zeros."""
    width = max(part.shape[1] for part in parts)
    padding = [[(0, 0), (0, width - part.shape[1]), (0, 0)][: part.ndim] for part in parts]
    return np.concatenate([*map(np.pad, parts, padding)])


def _unit_vectors(sets: Sequence[Array], dtype: DTypeLike) -> tuple[Array, Array]:
    vectors = np.zeros((len(sets), max(map(len, sets)), sets[0][0].size), dtype)
    for rows, values in zip(vectors, sets):
        rows[: len(values)] = values.reshape(len(values), -1)
    energies = np.vecdot(vectors, vectors)
    vectors /= np.sqrt(np.where(energies > 0, energies, 1))[..., None]
    return vectors, _shares(energies, dtype)


def _shares(energies: Array, dtype: DTypeLike) -> Array:
    totals = energies.sum(1, keepdims=True)
    return (energies / np.where(totals > 0, totals, 1)).astype(dtype)


class Subspaces:
    """The subspaces of several sets, with their coordinates along some shared directions.

    The spaces of a search differ mainly in how they weight the same directions. The coordinates are
    therefore computed once, and used for all of those spaces.

    Attributes
    ----------
    bases : ndarray of shape (n_sets, k, n_features)
        A basis vector of unit length in each row. Smaller subspaces are padded with rows of zeros.
    energies : ndarray of shape (n_sets, k)
        Each basis vector's share of the energy, as `decompose` returns it.
    coordinates : ndarray of shape (n_sets, k, n_directions + 1)
        The projection of each basis vector on each direction. The extra last entry is 1 for a basis
        vector and 0 for padding.
    """

    # `projection.projectors` keeps its last settings and its result here.
    projectors: tuple[Any, Array] | None = None

    def __init__(self, bases: Array, energies: Array, directions: Array) -> None:
        self.bases, self.energies = bases, energies
        rows = bases.reshape(-1, bases.shape[2])
        coordinates = np.empty((len(rows), directions.shape[1] + 1), bases.dtype)
        np.matmul(rows, directions.astype(bases.dtype, copy=False), out=coordinates[:, :-1])
        coordinates[:, -1] = energies.ravel() > 0
        self.coordinates = coordinates.reshape(*bases.shape[:2], -1)

    def __len__(self) -> int:
        return len(self.bases)

    def __getitem__(self, which: Any) -> "Subspaces":
        part = object.__new__(Subspaces)
        part.bases, part.energies = self.bases[which], self.energies[which]
        part.coordinates = self.coordinates[which]
        return part

    def ranks(self, k: int | None = None) -> Array:
        """The dimension of each subspace, counting at most its first k basis vectors."""
        return np.minimum(self._ranks, self.energies.shape[1] if k is None else k)

    @cached_property
    def _ranks(self) -> Array:
        return np.count_nonzero(self.energies, axis=1)

    def extended(self, directions: Array) -> "Subspaces":
        """The same subspaces, with coordinates along more directions after the present ones."""
        more = Subspaces(self.bases, self.energies, directions)
        more.coordinates = np.concatenate([self.coordinates[..., :-1], more.coordinates], axis=2)
        return more

    @cached_property
    def grams(self) -> Array:
        """The products of each set's rows with each other, (n_sets, k, k)."""
        return self.bases @ self.bases.mT
