"""Seed spaces: ``seed(training) -> Space``, refitted in every fold."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from evosub import Space, Training, principal_axes


@dataclass(eq=False, repr=False)
class OMSM(BaseEstimator):
    """The orthogonal MSM's space: G's leading eigenvectors, each weighted by λ^-1/2 (equation 5).

    By default it keeps those that hold 95% of G's trace, as whitening the tail amplifies noise.
    One shared direction can hold all of that, so it keeps at least as many as a subspace has, and
    one more for each of up to eight classes.
    """

    n_directions: int | None = None

    def __call__(self, training: Training) -> Space:
        directions, values = training.spectrum
        n = self.n_directions
        if n is None:
            n = int(np.searchsorted(np.cumsum(values), 0.95 * values.sum())) + 1
            n = max(n, training.bases.shape[1] + min(len(np.unique(training.labels)), 8))
        check_scalar(n, "n_directions", Integral, min_val=1)
        return Space(directions, values**-0.5 * (np.arange(len(values)) < n))


@dataclass(eq=False, repr=False)
class GDS(BaseEstimator):
    """The generalised difference subspace: G's eigenvectors, without the leading ones.

    By default it discards those that the subspaces share on average by half or more, but at most a
    twentieth of them all. One direction is always left.
    """

    n_discarded: int | None = None

    def __call__(self, training: Training) -> Space:
        directions, values = training.spectrum
        n = self.n_discarded
        if n is None:
            n = min(int(np.sum(values > len(training.bases) / 2 + 0.5)), len(values) // 20)
        check_scalar(n, "n_discarded", Integral, min_val=0)
        return Space(directions, 1.0 * (np.arange(len(values)) >= min(n, len(values) - 1)))


@dataclass(eq=False, repr=False)
class Ridge(BaseEstimator):
    """Whitening that spares the tail: weights (1 + λ / c)^-1/2, with c `ridge` times the mean λ.

    `source` says whose scatter is whitened: that of the "subspaces" (G), of their "leading" five
    components, of all "vectors", or of the vectors "within" their classes. Past `n_directions`, the
    directions share one weight, which keeps the cost linear in the size of the data.
    """

    source: str = "subspaces"
    ridge: float = 1.0
    n_directions: int = 128

    def __call__(self, training: Training) -> Space:
        check_scalar(self.ridge, "ridge", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.n_directions, "n_directions", Integral, min_val=1)
        rows = self._rows(training)
        if not (filled := rows.any(1)).all():
            rows = rows[filled]
        directions, values = _leading(rows, self.n_directions)
        total = float(np.vecdot(rows, rows).sum(dtype=float))
        if not len(values):
            return Space.everything(training.n_features)
        c = self.ridge * total / min(rows.shape)
        tail = max(0, total - values.sum()) / max(1, training.n_features - len(values))
        return Space(directions, (1 + values / c) ** -0.5, (1 + tail / c) ** -0.5)

    def _rows(self, training: Training) -> NDArray[np.float32]:
        if self.source in ("subspaces", "leading"):
            k = min(5, max(2, training.n_features // 4)) if self.source == "leading" else None
            return training.bases[:, :k].reshape(-1, training.n_features)
        if self.source not in ("vectors", "within"):
            raise ValueError(
                f"source must be subspaces, leading, vectors or within; got {self.source!r}"
            )
        blocks = []
        for label in np.unique(training.labels):
            block = np.vstack(
                [training.sets[i] for i in np.flatnonzero(training.labels == label)], dtype=float
            )
            block /= np.sqrt(np.vecdot(block, block))[:, None] + 1e-300
            blocks.append(
                (block - block.mean(0) if self.source == "within" else block).astype(np.float32)
            )
        return np.vstack(blocks)


def _leading(rows: NDArray[np.float32], n: int) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The n leading eigenvectors (columns) and eigenvalues of the rows' scatter.

    Large problems are first reduced to their main part by subspace iteration (Halko et al. 2011).
    """
    if not rows.size:
        return rows.T, np.empty(0)
    if min(rows.shape) > 2 * n:
        sketch = np.random.default_rng(0).standard_normal((n + n // 4, len(rows)), np.float32)
        for _ in range(2):
            sketch = _orthonormal(sketch @ rows) @ rows.T
        rows = _orthonormal(sketch) @ rows
    axes, values = principal_axes(rows.astype(float), n)
    return axes[values > 0].T.astype(np.float32), values[values > 0]


def _orthonormal(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Orthonormal rows with the same span, by Cholesky QR. Dependent ones shrink to nothing."""
    exact = rows.astype(float)
    gram = exact @ exact.T
    lower = np.linalg.cholesky(gram + 1e-13 * np.trace(gram) * np.eye(len(gram)))
    return (dtrtri(lower, lower=True)[0] @ exact).astype(np.float32)


ridge_leading = Ridge("leading")
ridge_vectors = Ridge("vectors")
ridge_within = Ridge("within")
