"""Fitness functions: ``fitness(outcome) -> float``, where higher is better."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from evosub import Outcome
from evosub_plugins.settings import check_numbers


@dataclass(eq=False, repr=False)
class Fisher(BaseEstimator):
    """The fitness "fisher": how far apart the classes lie, relative to their own scatter.

    Each held-out set is described by its vector of class scores. With Sb the scatter of those
    vectors between the classes and Sw their scatter within the classes, the fitness is
    trace(Sb (Sw + εI)⁻¹). This is equation 6 of Gatto et al. (2024).

    Parameters
    ----------
    epsilon : float, default=1.0
        The regularisation: ε is this times the mean eigenvalue of Sw.

    References
    ----------
    Gatto, B. B., Mollinetti, M. A. F., dos Santos, E. M., Koerich, A. L. and da Silva Junior, W. S.
    (2024). "A Novel Genetic Algorithm Approach for Discriminative Subspace Optimization". In
    Brazilian Conference on Intelligent Systems, pages 64-79. Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> from evosub_plugins import Fisher
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> Fisher()(outcome) > 0
    True
    """

    epsilon: float = 1.0

    def __call__(self, outcome: Outcome) -> float:
        check_numbers(self, "epsilon")
        member = outcome.one_hot.astype(float)
        means = (member.T @ outcome.scores / np.maximum(member.sum(0), 1)[:, None])[outcome.targets]
        within, between = outcome.scores - means, means - outcome.scores.mean(0)
        scatter = within.T @ within
        ridge = self.epsilon * np.trace(scatter) / len(scatter) + 1e-12
        return float(
            np.trace(np.linalg.solve(scatter + ridge * np.eye(len(scatter)), between.T @ between))
        )


def margin(outcome: Outcome) -> float:
    """The fitness "margin": a smooth stand-in for accuracy.

    A set's margin is its score for its own class, minus its highest score for any other class.

    Parameters
    ----------
    outcome : Outcome
        The scores of one individual on the held-out sets.

    Returns
    -------
    float
        The mean of the margins, divided by their standard deviation. It is lowered if few margins
        are positive (see `Outcome.separation`), so a space in which all classes tie comes last.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> from evosub_plugins import margin
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> round(margin(outcome), 2)
    0.66
    """
    return outcome.separation


def accuracy(outcome: Outcome) -> float:
    """The fitness "accuracy": how often the highest score is that of the true class.

    Parameters
    ----------
    outcome : Outcome
        The scores of one individual on the held-out sets.

    Returns
    -------
    float
        The share of the held-out sets that get the right label.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> from evosub_plugins import accuracy
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> round(accuracy(outcome), 2)
    0.67
    """
    return float(np.mean(outcome.scores.argmax(1) == outcome.targets))


def f1(outcome: Outcome) -> float:
    """The fitness "f1": the macro-averaged F1 score, in which all classes count alike.

    Parameters
    ----------
    outcome : Outcome
        The scores of one individual on the held-out sets.

    Returns
    -------
    float
        The F1 score of the held-out predictions, averaged over the classes.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> from evosub_plugins import f1
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> round(f1(outcome), 2)
    0.67
    """
    n, predicted = len(outcome.classes), outcome.scores.argmax(1)
    hits = np.bincount(predicted[predicted == outcome.targets], minlength=n)
    mentions = np.bincount(np.r_[predicted, outcome.targets], minlength=n)
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def mse(outcome: Outcome) -> float:
    """The fitness "mse": how near the scores are to 1 for the own class and 0 for others.

    Each set's scores are first scaled to sum to 1. Otherwise an individual could gain by making all
    of them small.

    Parameters
    ----------
    outcome : Outcome
        The scores of one individual on the held-out sets.

    Returns
    -------
    float
        Minus the mean squared error, so that higher is better.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> from evosub_plugins import mse
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> round(mse(outcome), 2)
    -0.16
    """
    shares = outcome.scores / (outcome.scores.sum(1, keepdims=True) + 1e-12)
    return -float(np.mean((shares - outcome.one_hot) ** 2))
