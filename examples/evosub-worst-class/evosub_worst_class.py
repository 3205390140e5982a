"""An evosub plugin. Install it with pip, and the names in its pyproject.toml work everywhere."""

import numpy as np
from sklearn.base import BaseEstimator

from evosub import Gene, Individual, Outcome, Training


def worst_class(outcome: Outcome) -> float:
    """The mean margin of the class that fares worst."""
    return min(outcome.margins[outcome.targets == c].mean() for c in np.unique(outcome.targets))


class Shorten(BaseEstimator):
    """Cut up to the share `most` of the genes off the end."""

    def __init__(self, most: float = 0.1) -> None:
        self.most = most

    def __call__(self, individual: Individual, rng: np.random.Generator) -> list[Gene]:
        return individual[: len(individual) - int(rng.uniform(0, self.most) * len(individual))]


def variance(training: Training) -> np.ndarray:
    """Every feature as a direction, weighted down if it varies much."""
    spread = np.vstack(training.sets).std(0)
    return np.diag(1 / (spread + (spread.mean() or 1)))
