"""The subspace method, for single vectors."""

from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from evosub.estimators.base import ScoringClassifier
from evosub.geometry.sets import Array
from evosub.geometry.subspaces import check_dimensions, subspaces
from evosub.search.labels import check_labels


class SubspaceClassifier(ScoringClassifier):
    """The subspace method (SM), which classifies single vectors and not sets.

    Each class is summarised by the span of its leading principal components, computed without
    centring. A vector gets the class whose subspace it makes the smallest angle with.

    Parameters
    ----------
    n_components : int or float, default=None
        The dimension of each class's subspace. A float is the share of the class's energy (its sum
        of squares) to keep. None means 10, or a quarter of the features if that is less.
    threshold : float, default=None
        `predict` rejects a sample whose best score is below this. None rejects nothing.
    reject_label : object, default=None
        The label of a rejected sample. None means -1, or "rejected" if the labels are text.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    bases_ : ndarray of shape (n_classes, n_components, n_features)
        An orthonormal basis of each class's subspace, with one basis vector in each row.

    See Also
    --------
    MutualSubspaceClassifier : Classifies sets of vectors.

    Examples
    --------
    >>> from evosub import SubspaceClassifier
    >>> SubspaceClassifier().fit([[1, 0], [0, 1]], ["x", "y"]).predict([[-5, 1]]).tolist()
    ['x']
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        threshold: float | None = None,
        reject_label: Any = None,
    ) -> None:
        self.n_components = n_components
        self.threshold = threshold
        self.reject_label = reject_label

    def fit(self, X: Any, y: Any) -> Self:
        """Find the subspace of each class.

        Parameters
        ----------
        X : array-like of shape (n_vectors, n_features)
            The training vectors.
        y : array-like of shape (n_vectors,)
            Their labels.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y = validate_data(self, X, y)
        self.classes_, labels = check_labels(y, len(X))
        k, _ = check_dimensions(self.n_components, None, X.shape[1])
        self.bases_ = subspaces([X[labels == i] for i in range(len(self.classes_))], k, float)
        return self

    def class_scores(self, X: Any) -> Array:
        """Compute the squared cosine of the angle between each vector and each class's subspace.

        Parameters
        ----------
        X : array-like of shape (n_vectors, n_features)
            The vectors to score.

        Returns
        -------
        ndarray of shape (n_vectors, n_classes)
            Scores from 0 to 1.
        """
        check_is_fitted(self)
        units = normalize(validate_data(self, X, dtype=np.float64, reset=False))
        return np.column_stack([((units @ basis.T) ** 2).sum(1) for basis in self.bases_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # lines through the origin cannot tell blobs apart
        return tags
