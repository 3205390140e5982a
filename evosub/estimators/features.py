"""Feature maps in the form of scikit-learn transformers."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.kernel_approximation import Nystroem
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.images import as_planes, gradient_histograms
from evosub.geometry.sampling import without_glitches
from evosub.geometry.sets import Array, check_sets, flatten

BLOCK = 2**18  # numbers transformed at once
FLOOR = 1e-9  # keeps a blank image or a far outlier from becoming the zero vector


class EachVector(TransformerMixin, BaseEstimator):
    """Apply a scikit-learn transformer to every vector of every set.

    Use it as a step of a Pipeline before a classifier of sets, or as one of the `features` of
    `AutoSubspaceClassifier`.

    Parameters
    ----------
    transformer : scikit-learn transformer
        A copy of it is fitted once, on the vectors of all sets together.
    images : bool, default=False
        Pass it images, (n_images, height, width), in place of flat vectors.

    Attributes
    ----------
    transformer_ : scikit-learn transformer
        The fitted copy.

    See Also
    --------
    GaussianFeatures, Gradients, HOG

    Examples
    --------
    >>> from evosub import EachVector, load_digit_sets
    >>> from sklearn.decomposition import PCA
    >>> train, test = load_digit_sets()
    >>> EachVector(PCA(12)).fit(train.sets).transform(test.sets)[0].shape
    (2, 12)
    """

    def __init__(self, transformer: Any, *, images: bool = False) -> None:
        self.transformer = transformer
        self.images = images

    def fit(self, X: Iterable[Array], y: Any = None) -> Self:
        """Fit the transformer on the vectors of all sets.

        Parameters
        ----------
        X : sequence of arrays
            The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels
            last if there are any. Their lengths may differ.
        y : array-like of shape (n_sets,), default=None
            The labels of the sets. The transformer sees each vector with the label of its set.

        Returns
        -------
        self
            The fitted estimator.
        """
        sets, self.layout_ = checked_for_fit(X, y)
        labels = None if y is None else np.repeat(y, [*map(len, sets)], axis=0)
        self.transformer_ = clone(self.transformer).fit(self._stack(sets), labels)
        return self

    def transform(self, X: Iterable[Array]) -> list[Array]:
        """Transform the vectors of each set.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.

        Returns
        -------
        list of ndarray
            One array of transformed vectors for each set.
        """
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
    """Map vectors to features that approximate a Gaussian kernel, by the Nyström method.

    Subspaces of these features can follow curved data. The kernel's width is the root mean square
    distance between two vectors. It works on single vectors, so wrap it in `EachVector`.

    Parameters
    ----------
    n_components : int, default=400
        The number of features. It is at most half the number of training vectors.
    standardise : bool, default=False
        First divide each input feature by its standard deviation.
    random_state : int or Generator, default=0
        Decides which vectors are sampled.

    Notes
    -----
    The method compares each vector with some fixed points, the landmarks. Here they lie halfway
    between random training vectors. If training vectors were landmarks themselves, they would be
    mapped more exactly than new vectors, and held-out scores would be too optimistic.

    References
    ----------
    Williams, C. K. I. and Seeger, M. (2001). "Using the Nyström Method to Speed Up Kernel
    Machines". In Advances in Neural Information Processing Systems.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import GaussianFeatures
    >>> vectors = np.random.default_rng(0).normal(size=(100, 3))
    >>> GaussianFeatures(20).fit_transform(vectors).shape
    (100, 20)
    """

    def __init__(
        self, n_components: int = 400, *, standardise: bool = False, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.standardise = standardise
        self.random_state = random_state

    def fit(self, X: Array, y: Any = None) -> Self:
        """Choose the width of the kernel and the landmarks.

        Parameters
        ----------
        X : ndarray of shape (n_vectors, n_features)
            The training vectors.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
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
        """Compute the features.

        Parameters
        ----------
        X : ndarray of shape (n_vectors, n_features)
            The vectors.

        Returns
        -------
        ndarray of shape (n_vectors, n_components)
            The features, in float32.
        """
        return (self.nystroem_.transform((X - self.centre_) / self.scale_) + FLOOR).astype(
            np.float32
        )


class _ImageMap(TransformerMixin, BaseEstimator):
    """The base class of transformers of images, which have nothing to learn.

    Images are (n_images, height, width), with channels last if there are any, or square and
    flattened.
    """

    def fit(self, X: Array, y: Any = None) -> Self:
        """Do nothing, because there is nothing to learn.

        Parameters
        ----------
        X, y : object
            Ignored.

        Returns
        -------
        self
            The transformer.
        """
        return self

    def _grey(self, X: Array) -> Array:
        return as_planes(np.asarray(X), exact=True).mean(1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.three_d_array = False, True
        return tags


class HOG(_ImageMap):
    """Describe each image by scikit-image's histograms of oriented gradients.

    It works on single images, so wrap it in `EachVector`.

    Parameters
    ----------
    cells : int, default=4
        The image is divided into about this many cells along each side.
    orientations : int, default=9
        The number of edge directions in each cell's histogram.

    See Also
    --------
    Gradients : A smoother variant.

    References
    ----------
    Dalal, N. and Triggs, B. (2005). "Histograms of Oriented Gradients for Human Detection". In IEEE
    Conference on Computer Vision and Pattern Recognition.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import HOG
    >>> images = np.random.default_rng(0).random((5, 32, 32))
    >>> HOG().transform(images).shape
    (5, 324)
    """

    def __init__(self, cells: int = 4, orientations: int = 9) -> None:
        self.cells = cells
        self.orientations = orientations

    def transform(self, X: Array) -> Array:
        """Compute the histograms.

        Parameters
        ----------
        X : ndarray of shape (n_images, height, width)
            The images. They may have channels last, or be square and flattened.

        Returns
        -------
        ndarray of shape (n_images, n_features)
            A row for each image.
        """
        from skimage.feature import hog

        images = self._grey(X)
        cell = [max(1, side // self.cells) for side in images.shape[1:]]
        return np.array([hog(image, self.orientations, cell, (2, 2)) for image in images]) + FLOOR


class Gradients(_ImageMap):
    """Describe each image by histograms of its edge directions, in overlapping cells.

    The cells of `HOG` have hard borders. These fade into each other, so the features change
    smoothly as an object moves, which suits subspaces. Wrap it in `EachVector`.

    Parameters
    ----------
    cells : int, default=7
        The number of cells along each side of the image.
    orientations : int, default=8
        The number of edge directions in each cell's histogram.
    signed : bool, default=True
        Tell a dark-to-light edge from a light-to-dark one.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Gradients
    >>> images = np.random.default_rng(0).random((5, 32, 32))
    >>> Gradients(cells=3, orientations=4).transform(images).shape
    (5, 36)
    """

    def __init__(self, cells: int = 7, orientations: int = 8, *, signed: bool = True) -> None:
        self.cells = cells
        self.orientations = orientations
        self.signed = signed

    def transform(self, X: Array) -> Array:
        """Compute the histograms.

        Parameters
        ----------
        X : ndarray of shape (n_images, height, width)
            The images. They may have channels last, or be square and flattened.

        Returns
        -------
        ndarray of shape (n_images, orientations * cells * cells)
            A row for each image.
        """
        histograms = gradient_histograms(self._grey(X), self.cells, self.orientations, self.signed)
        return histograms.reshape(len(histograms), -1) + np.float32(FLOOR)
