"""What a fitness function is shown, and scikit-learn's metrics as fitness functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import make_scorer

from evosub.geometry.sets import Array


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one individual did on the held-out sets of all folds.

    Attributes
    ----------
    scores : (n_sets, n_classes) array
        Similarity, from 0 to 1, to the nearest training subspace of each class.
    targets : (n_sets,) array
        The column of each set's true class.
    classes : (n_classes,) array of the user's labels
    n_genes : how many different genes the individual has
    """

    scores: Array
    targets: Array
    classes: Array
    n_genes: int

    @property
    def y_true(self) -> Array:
        return self.classes[self.targets]

    @property
    def y_pred(self) -> Array:
        return self.classes[self.scores.argmax(1)]

    @property
    def one_hot(self) -> Array:
        """True where `scores` is about the set's own class."""
        return self.targets[:, None] == np.arange(len(self.classes))

    @property
    def margins(self) -> Array:
        """Similarity to the own class minus that to the nearest other one."""
        own = self.one_hot
        return self.scores[own] - np.where(own, -np.inf, self.scores).max(1)

    @property
    def spread(self) -> float:
        """The typical standard deviation of one set's scores."""
        return float(self.scores.std(1).mean()) + 1e-6

    @property
    def separation(self) -> float:
        """How many standard deviations the mean margin lies above zero."""
        return separation(self.margins)


def separation(margins: Array) -> float:
    return float(margins.mean() / (margins.std() + 1e-6))


class _Replay(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its scores, for scikit-learn's scorers to question."""

    def __init__(self, classes: Array) -> None:
        self.classes = self.classes_ = classes

    def predict(self, scores: Array) -> Array:
        return self.classes_[scores.argmax(1)]

    def predict_proba(self, scores: Array) -> Array:
        return softmax(scores / (scores.std(1).mean() or 1), axis=1)


def as_fitness(metric: Any) -> Callable[[Outcome], float]:
    """Wrap a scikit-learn scorer, or a metric of ``(y_true, y_pred)``, as a fitness.

    As scikit-learn names them, metrics that end in _loss, _error or _deviance are minimised.
    """
    first, second, *_ = parameters = inspect.signature(metric).parameters
    if first != "estimator":
        name = getattr(getattr(metric, "func", metric), "__name__", "")
        # Before scikit-learn 1.9, log_loss called its probabilities y_pred.
        soft = second.startswith(("y_score", "y_prob", "pred_decision")) or "log_loss" in name
        # A scorer of scikit-learn 1.6 looks for the label 1 even where it averages over classes.
        averaged = "pos_label" in parameters and "average" in parameters
        averaged = averaged and parameters["average"].default != "binary"
        metric = make_scorer(
            metric,
            greater_is_better=not name.endswith(("_loss", "_error", "_deviance")),
            response_method="predict_proba" if soft else "predict",
            **({"pos_label": None} if averaged and parameters["pos_label"].default == 1 else {}),
        )
    return partial(_score, metric)


def _score(scorer: Any, outcome: Outcome) -> float:
    return scorer(_Replay(outcome.classes), outcome.scores, outcome.y_true)
