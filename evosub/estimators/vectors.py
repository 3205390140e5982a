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
    """The subspace method (SM): a vector belongs to the class subspace at the smallest angle.

    A class's score is cos² of that angle: the sum of (x · φ)² / |x|² over its basis vectors φ.

    Parameters
    ----------
    n_components : int, float or None
        The dimension of each class subspace, as in `MutualSubspaceClassifier`.
    threshold, reject_label
        As in `MutualSubspaceClassifier`.

    Attributes
    ----------
    bases_ : (n_classes, k, n_features) array

    Examples
    --------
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
        """Find each class's subspace by uncentred PCA of its rows of X."""
        X, y = validate_data(self, X, y)
        self.classes_, labels = check_labels(y, len(X))
        k, _ = check_dimensions(self.n_components, None, X.shape[1])
        self.bases_ = subspaces([X[labels == i] for i in range(len(self.classes_))], k, float)
        return self

    def class_scores(self, X: Any) -> Array:
        """cos² of the angle to each class subspace, (n_vectors, n_classes)."""
        check_is_fitted(self)
        units = normalize(validate_data(self, X, dtype=np.float64, reset=False))
        return np.column_stack([((units @ basis.T) ** 2).sum(1) for basis in self.bases_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # lines through the origin cannot tell blobs apart
        return tags
