"""Feature maps for the vectors of sets."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.kernel_approximation import Nystroem
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evosub.geometry.images import as_planes, gradient_histograms
from evosub.geometry.sampling import without_glitches
from evosub.geometry.sets import Array, check_sets, checked_with_layout, flatten

BLOCK = 2**18  # numbers transformed at once
FLOOR = 1e-9  # keeps a blank image or a far outlier from becoming the zero vector


class EachVector(TransformerMixin, BaseEstimator):
    """Applies a scikit-learn transformer to every vector of every set.

    Parameters
    ----------
    transformer
        Fitted once, on the vectors of all sets, each with its set's label.
    images : bool
        Pass it images, (n, height, width), in place of flat vectors.
    """

    def __init__(self, transformer: Any, *, images: bool = False) -> None:
        self.transformer = transformer
        self.images = images

    def fit(self, X: Iterable[Array], y: Any = None) -> Self:
        sets, self.layout_ = checked_with_layout(X)
        labels = None if y is None else np.repeat(y, [*map(len, sets)], axis=0)
        self.transformer_ = clone(self.transformer).fit(self._stack(sets), labels)
        return self

    def transform(self, X: Iterable[Array]) -> list[Array]:
        check_is_fitted(self)
        sets, out = check_sets(X, self.layout_), []
        # Our own maps treat each vector alone. Any other may look at its neighbours, or change
        # their number, so it never sees two sets at once.
        step = 1
        if isinstance(self.transformer, _ImageMap | GaussianFeatures):
            step = max(1, BLOCK * len(sets) // sum(values.size for values in sets))
        for start in range(0, len(sets), step):
            block = sets[start : start + step]
            features = self.transformer_.transform(self._stack(block))
            features = features.toarray() if hasattr(features, "toarray") else np.asarray(features)
            out += np.split(features, np.cumsum([*map(len, block)])[:-1])
        return out

    def _stack(self, sets: list[Array]) -> Array:
        vectors = np.concatenate(flatten(sets))
        wants_images = self.images or isinstance(self.transformer, _ImageMap)
        return vectors.reshape(-1, *self.layout_.shape) if wants_images else vectors


class GaussianFeatures(TransformerMixin, BaseEstimator):
    """Nyström features of a Gaussian kernel as wide as the mean distance between two vectors.

    The landmarks lie halfway between random vectors. Training vectors as landmarks would be mapped
    more exactly than new ones, and held-out scores would not carry over. With `standardise`, each
    feature is first divided by its standard deviation.
    """

    def __init__(
        self, n_components: int = 400, *, standardise: bool = False, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.standardise = standardise
        self.random_state = random_state

    def fit(self, X: Array, y: Any = None) -> Self:
        rng = np.random.default_rng(self.random_state)
        sample = np.asarray(X)[rng.permutation(len(X))[: 5 * self.n_components]].astype(float)
        sample = without_glitches(sample)
        spread, self.centre_ = sample.std(0), sample.mean(0)
        if self.standardise:
            self.scale_ = np.where(spread > 1e-14 * np.abs(sample).max(0), spread, np.inf)
        else:
            self.scale_ = np.full(len(spread), spread.max() or 1)
        gamma = 1 / (2 * ((spread / self.scale_) ** 2).sum() or 1)
        n = min(self.n_components, max(1, len(sample) // 2))
        landmarks = ((sample[:n] + sample[-n:]) / 2 - self.centre_) / self.scale_
        self.nystroem_ = Nystroem(gamma=gamma, n_components=n, random_state=0).fit(landmarks)
        return self

    def transform(self, X: Array) -> Array:
        return (self.nystroem_.transform((X - self.centre_) / self.scale_) + FLOOR).astype(
            np.float32
        )


class _ImageMap(TransformerMixin, BaseEstimator):
    """Takes images, (n, height, width), with channels last if any, or flattened square ones."""

    def fit(self, X: Array, y: Any = None) -> Self:
        return self

    def _grey(self, X: Array) -> Array:
        return as_planes(np.asarray(X), exact=True).mean(1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.three_d_array = False, True
        return tags


class HOG(_ImageMap):
    """scikit-image's histograms of oriented gradients, on a grid of about `cells` by `cells`."""

    def __init__(self, cells: int = 4, orientations: int = 9) -> None:
        self.cells = cells
        self.orientations = orientations

    def transform(self, X: Array) -> Array:
        from skimage.feature import hog

        images = self._grey(X)
        cell = [max(1, side // self.cells) for side in images.shape[1:]]
        return np.array([hog(image, self.orientations, cell, (2, 2)) for image in images]) + FLOOR


class Gradients(_ImageMap):
    """Gradient histograms with soft bins, in `cells` by `cells` overlapping Gaussian cells.

    Unlike HOG's hard cells, they change smoothly as an object moves, which suits subspaces. With
    `signed`, a dark-to-light edge differs from a light-to-dark one.
    """

    def __init__(self, cells: int = 7, orientations: int = 8, *, signed: bool = True) -> None:
        self.cells = cells
        self.orientations = orientations
        self.signed = signed

    def transform(self, X: Array) -> Array:
        histograms = gradient_histograms(self._grey(X), self.cells, self.orientations, self.signed)
        return histograms.reshape(len(histograms), -1) + np.float32(FLOOR)
