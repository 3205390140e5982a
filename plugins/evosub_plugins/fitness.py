"""Fitness functions: ``fitness(outcome) -> float``, where higher is better."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from evosub import Outcome


@dataclass(eq=False, repr=False)
class Fisher(BaseEstimator):
    """trace(Sb (Sw + εI)⁻¹), equation 6, of the held-out sets' similarities to the classes.

    ε is `epsilon` times the mean eigenvalue of Sw.
    """

    epsilon: float = 1.0

    def __call__(self, outcome: Outcome) -> float:
        member = outcome.one_hot.astype(float)
        means = (member.T @ outcome.scores / np.maximum(member.sum(0), 1)[:, None])[outcome.targets]
        within, between = outcome.scores - means, means - outcome.scores.mean(0)
        scatter = within.T @ within
        ridge = self.epsilon * np.trace(scatter) / len(scatter) + 1e-12
        return float(
            np.trace(np.linalg.solve(scatter + ridge * np.eye(len(scatter)), between.T @ between))
        )


def margin(outcome: Outcome) -> float:
    """The mean margin over its standard deviation: a smooth stand-in for accuracy."""
    return outcome.separation


def accuracy(outcome: Outcome) -> float:
    """The share of held-out sets that get the right label."""
    return float(np.mean(outcome.scores.argmax(1) == outcome.targets))


def f1(outcome: Outcome) -> float:
    """The F1 score, averaged over the classes."""
    n, predicted = len(outcome.classes), outcome.scores.argmax(1)
    hits = np.bincount(predicted[predicted == outcome.targets], minlength=n)
    mentions = np.bincount(np.r_[predicted, outcome.targets], minlength=n)
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def mse(outcome: Outcome) -> float:
    """Minus the similarities' mean squared error against 1 for the own class and 0 for others.

    Each set's similarities are first scaled to sum to 1, or shrinking them all would pay.
    """
    shares = outcome.scores / (outcome.scores.sum(1, keepdims=True) + 1e-12)
    return -float(np.mean((shares - outcome.one_hot) ** 2))
