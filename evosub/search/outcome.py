"""What a fitness function is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.search.individual import Individual


class Projection(NamedTuple):
    """One fold's data in an individual's space, as that fold's own seeds read it.

    Attributes
    ----------
    space : (n_features, n_directions) array of weighted columns
    training, held_out : lists of (n_vectors, n_directions) arrays, one for each set
    training_labels, held_out_labels : arrays of each set's column in `Outcome.scores`
    """

    space: Array
    training: list[Array]
    training_labels: Array
    held_out: list[Array]
    held_out_labels: Array


@dataclass(eq=False)
class Outcome:
    """How one individual did on the held-out sets of all folds.

    Attributes
    ----------
    scores : (n_sets, n_classes) array
        The rule's scores. The nearest-subspace rule gives similarities, from 0 to 1.
    targets : (n_sets,) array
        The column of each set's true class.
    classes : (n_classes,) array of the user's labels
    n_genes : how many different genes the individual has
    nearest : (n_sets, n_classes) array of the similarity of each class's nearest training set
    """

    scores: Array
    targets: Array
    classes: Array
    n_genes: int
    _individual: Individual | None = field(default=None, repr=False)
    _project: Callable[[], list[Projection]] | None = field(default=None, repr=False)
    nearest: Array | None = field(default=None, repr=False)
    # Once a fitness has looked at the individual, equal spaces no longer mean equal fitness.
    inspected: bool = field(default=False, init=False, repr=False)

    @property
    def individual(self) -> Individual:
        """The individual itself, with its genes, traits and attributes."""
        if self._individual is None:
            raise ValueError("this outcome is not that of one individual")
        self.inspected = True
        return self._individual

    @property
    def n_directions(self) -> int:
        """The number of columns of its space. One gene may stand for hundreds."""
        return self.individual.n_directions

    @property
    def folds(self) -> list[Projection]:
        """Each fold's vectors, projected into its space. They are computed when you ask."""
        if self._project is None:
            raise ValueError("this outcome has no folds")
        self.inspected = True
        return self._project()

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
