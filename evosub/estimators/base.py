"""What the classifiers share: from class scores to labels, with rejection."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted

from evosub.geometry.sets import Array
from evosub.model.model import Model
from evosub.model.registry import KINDS
from evosub.search.parts import resolve

# For each parameter that takes a plugin, this gives the plugin's entry-point group.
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
        """Give the class scores in the form that scikit-learn expects.

        Parameters
        ----------
        X : array-like
            The samples, in the same form as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            The `class_scores`. With two classes, the second class's score minus the first's.
        """
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """Give each sample the label of the class with the highest score.

        Parameters
        ----------
        X : array-like
            The samples, in the same form as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels. A sample that is rejected gets `reject_label`.
        """
        labels, rejects = self._decided(X)
        if rejects is None:
            return labels
        textual = self.classes_.dtype.kind in "OUS"
        rejected = (
            ("rejected" if textual else -1) if self.reject_label is None else self.reject_label
        )
        if rejected in self.classes_.tolist():
            raise ValueError(f"{rejected!r} is one of the classes; choose another reject_label")
        mixed = textual != isinstance(rejected, str)
        return np.where(rejects, np.array(rejected, object if mixed else None), labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict`. A rejected sample counts as wrong.

        Parameters
        ----------
        X : array-like
            The samples, in the same form as in `fit`.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts. None means that all count alike.

        Returns
        -------
        float
            The share of the samples that get their true label.
        """
        labels, rejects = self._decided(X)
        if rejects is None:
            return float(accuracy_score(y, labels, sample_weight=sample_weight))
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight)
        check_consistent_length(labels, weights)
        if rejects.all():
            return 0.0
        kept = accuracy_score(y, labels, normalize=False, sample_weight=weights * ~rejects)
        return float(kept / weights.sum())

    def _decided(self, X: Any) -> tuple[Array, Array | None]:
        """Return the best class of each sample, and a mask of those to reject if any may be."""
        scores, rejects = self._judged(X)
        if self.threshold is not None:
            if math.isnan(check_scalar(self.threshold, "threshold", Real, min_val=0)):
                raise ValueError("threshold must be a number or None, not NaN")
            unsure = scores.max(1) < self.threshold
            rejects = unsure if rejects is None else rejects | unsure
        return self.classes_[scores.argmax(1)], rejects

    def _judged(self, X: Any) -> tuple[Array, Array | None]:
        """Return the class scores, and a mask of the samples to reject as unfamiliar.

        The mask is None unless `false_rejection` is set.
        """
        return self.class_scores(X), None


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
        """Score each set against each class. A higher score means a better match.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_sets, n_classes)
            Probabilities, if the classifier is calibrated. Under the nearest-subspace rule alone, a
            score is the similarity to the class's nearest training set.
        """
        check_is_fitted(self)
        return self.model_.scores(X)

    def similarity_matrix(self, X: Iterable[Array]) -> Array:
        """Compare each set with every training set.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_sets, n_training_sets)
            Similarities from 0 to 1.
        """
        check_is_fitted(self)
        return self.model_.assess(X, mixed=True).similarity

    @property
    def validation_(self) -> dict[str, Any] | None:
        """The accuracy to expect on new sets, or None if it has not been measured.

        It comes from held-out sets that no choice of the search has seen, and is kept up to date by
        `add` and `remove`. The dict has these keys.

        - `accuracy` is the estimate, and its 95% interval runs from `low` to `high`.
        - `measured` is the share of the held-out sets that were right. The estimate is higher,
          because the model is trained on those sets too.
        - `recall` gives that share for each class that could be held out.
        - `wrong` lists the sets that were wrong, each as [name or position, label, prediction].
        - `confused` lists the commonest errors, each as [label, prediction, count].
        - `n_sets`, `n_groups` and `n_classes` count what was held out, and the model's classes.
          `n_cut` counts the sets that were held out in parts, for lack of another of their class,
          and `n_predictions` counts each part.
        """
        return self.model_.validation

    def score_samples(self, X: Iterable[Array]) -> Array:
        """Measure how familiar each set is. Sets of unknown classes score lower.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_sets,)
            After a search, a value is in standard deviations from a typical set of a known class.
            Otherwise it is the similarity to the nearest training set of the predicted class.
        """
        check_is_fitted(self)
        return self.model_.assess(X, mixed=True).familiarity

    def kneighbors(self, X: Iterable[Array], n_neighbors: int = 5) -> tuple[Array, Array]:
        """Find the training sets that are most similar to each set.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.
        n_neighbors : int, default=5
            How many training sets to return for each set.

        Returns
        -------
        distances : ndarray of shape (n_sets, n_neighbors)
            1 minus the similarity, nearest first.
        names : ndarray of shape (n_sets, n_neighbors)
            The names of those training sets, or their positions if `fit` was given no names.
        """
        check_scalar(n_neighbors, "n_neighbors", Integral, min_val=1)
        distances = np.maximum(1 - self.similarity_matrix(X), 0)
        nearest, names = distances.argsort(1, kind="stable")[:, :n_neighbors], self.model_.names
        found = nearest if names is None else np.array(names)[nearest]
        return np.take_along_axis(distances, nearest, 1), found

    def add(
        self, X: Iterable[Array], y: Any, names: Sequence[str] | None = None, *, groups: Any = None
    ) -> Self:
        """Learn more sets, of new classes or of known ones, without the old data or a search.

        After a search, the probabilities, the rejection and `validation_` are measured anew.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.
        y : array-like of shape (n_sets,), or one label
            The label of each set, of the same kind as `classes_`. A single label stands for all the
            sets.
        names : sequence of str, default=None
            A name for each set, which `kneighbors` reports.
        groups : array-like of shape (n_sets,), default=None
            The group of each set, as in `fit`. It may be one that the model already has.

        Returns
        -------
        self
            The updated estimator.
        """
        check_is_fitted(self)
        self.model_ = self.model_.add(X, y, names, groups)
        return self

    def remove(self, label: Any) -> Self:
        """Forget a class and its training sets.

        Parameters
        ----------
        label : object or list
            The label of the class, or a list of labels.

        Returns
        -------
        self
            The updated estimator.
        """
        check_is_fitted(self)
        self.model_ = self.model_.remove(label)
        return self

    def _judged(self, X: Iterable[Array]) -> tuple[Array, Array | None]:
        if (share := getattr(self, "false_rejection", None)) is None:
            return super()._judged(X)
        check_is_fitted(self)
        scores, familiarity, _ = self.model_.assess(X)
        return scores, familiarity < self.model_.least_familiarity(share)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params : dict
            The new values. A nested name such as ``mutation__rate`` also works where the part was
            given by its registered name.

        Returns
        -------
        self
            The estimator.
        """
        for name in {key.partition("__")[0] for key in params if "__" in key} & set(PART_KINDS):
            if isinstance(part := params.get(name, getattr(self, name, None)), str):
                params[name] = resolve(PART_KINDS[name], part)
                if not hasattr(params[name], "set_params"):
                    raise ValueError(f"the {name} {part!r} has no settings; choose another {name}")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
