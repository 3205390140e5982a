"""What the classifiers share: from class scores to labels, with rejection."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from evosub.geometry.sets import Array
from evosub.model.model import Model
from evosub.model.registry import KINDS
from evosub.search.parts import resolve

PART_KINDS = {kind: kind for kind in KINDS} | {
    "initializer": "initializers",
    "space": "seeds",
    "strategy": "strategies",
}


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the class of the highest score, or `reject_label` if that is below `threshold`."""

    classes_: Array
    threshold: float | None
    reject_label: Any

    def class_scores(self, X: Any) -> Array:
        """A score for each class, (n_samples, n_classes)."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Array:
        """`class_scores`; with two classes, the second one's minus the first one's."""
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """The label of each sample."""
        scores = self.class_scores(X)
        labels = self.classes_[scores.argmax(1)]
        if self.threshold is None:
            return labels
        check_scalar(self.threshold, "threshold", Real, min_val=0)
        textual = self.classes_.dtype.kind in "OUS"
        rejected = (
            ("rejected" if textual else -1) if self.reject_label is None else self.reject_label
        )
        if rejected in self.classes_.tolist():
            raise ValueError(f"{rejected!r} is one of the classes; choose another reject_label")
        mixed = textual != isinstance(rejected, str)
        return np.where(
            scores.max(1) < self.threshold, np.array(rejected, object if mixed else None), labels
        )


class SetClassifier(ScoringClassifier):
    """A classifier whose samples are sets. Once fitted, it wraps a `Model`."""

    model_: Model

    @property
    def classes_(self) -> Array:  # type: ignore[override]
        return self.model_.classes

    @property
    def n_features_in_(self) -> int:
        return self.model_.layout.n_features

    def class_scores(self, X: Iterable[Array]) -> Array:
        """(n_sets, n_classes); under the nearest-subspace rule, the similarity to that subspace."""
        check_is_fitted(self)
        return self.model_.scores(X)

    def similarity_matrix(self, X: Iterable[Array]) -> Array:
        """Similarity to every training set, (n_sets, n_training_sets)."""
        check_is_fitted(self)
        return self.model_.similarity(X)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; ``mutation__rate`` also reaches a part that was given by name."""
        for name in {key.partition("__")[0] for key in params if "__" in key} & set(PART_KINDS):
            if isinstance(part := params.get(name, getattr(self, name, None)), str):
                params[name] = resolve(PART_KINDS[name], part)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
