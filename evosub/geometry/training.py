"""Training data as a seed space sees it."""

from dataclasses import dataclass, field

from evosub.geometry.sets import Array
from evosub.geometry.subspaces import principal_axes


@dataclass(eq=False)
class Training:
    """Labelled sets and their subspaces: all of the training data, or one fold of it.

    Attributes
    ----------
    sets : list of (n_vectors, n_features) arrays
    labels : (n_sets,) array of class numbers
    bases : (n_sets, k, n_features) float32 array, a basis vector per row, padded with zeros
    """

    sets: list[Array]
    labels: Array
    bases: Array
    _spectrum: tuple[Array, Array] | None = field(default=None, init=False, repr=False)

    @property
    def n_features(self) -> int:
        return self.bases.shape[2]

    @property
    def spectrum(self) -> tuple[Array, Array]:
        """Eigenvectors (columns) and falling non-zero eigenvalues of G, the sum of the projectors.

        Seeds that return this very array as their directions share the cost of each evaluation.
        """
        if self._spectrum is None:
            axes, values = principal_axes(self.bases.reshape(-1, self.n_features).astype(float))
            rank = int((values > 0).sum())
            self._spectrum = axes[:rank].T, values[:rank]
        return self._spectrum
