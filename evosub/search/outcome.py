"""What a fitness function is shown."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.held_out import spread_of
from evosub.search.individual import Individual


class Projection(NamedTuple):
    """One fold's sets, projected into the space that an individual has in that fold.

    Attributes
    ----------
    space : ndarray of shape (n_features, n_directions)
        The weighted columns, built from the seeds that were fitted without the held-out sets.
    training, held_out : list of ndarray of shape (n_vectors, n_directions)
        The projected vectors of each training set, and of each held-out set.
    training_labels, held_out_labels : ndarray
        The class of each of those sets, as a column of `Outcome.scores`.
    """

    space: Array
    training: list[Array]
    training_labels: Array
    held_out: list[Array]
    held_out_labels: Array


@dataclass(eq=False)
class Outcome:
    """What a fitness function is given: one individual's scores on the held-out sets.

    Parameters
    ----------
    scores : ndarray of shape (n_sets, n_classes)
        The score of each held-out set for each class, from all folds. The nearest-subspace rule
        gives similarities from 0 to 1.
    targets : ndarray of shape (n_sets,)
        The column of each set's true class.
    classes : ndarray of shape (n_classes,)
        The label of each column.
    n_genes : int
        How many different genes the individual has.
    nearest : ndarray of shape (n_sets, n_classes), default=None
        The similarity of each set to each class's nearest training set.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Outcome
    >>> scores = np.array([[0.9, 0.1], [0.2, 0.6], [0.4, 0.7]])
    >>> outcome = Outcome(scores, np.array([0, 1, 0]), np.array(["cat", "dog"]), n_genes=1)
    >>> outcome.y_pred.tolist()
    ['cat', 'dog', 'dog']
    >>> outcome.margins.round(1).tolist()
    [0.8, 0.4, -0.3]
    """

    scores: Array
    targets: Array
    classes: Array
    n_genes: int
    _individual: Individual | None = field(default=None, repr=False)
    _project: Callable[[], list[Projection]] | None = field(default=None, repr=False)
    nearest: Array | None = field(default=None, repr=False)
    # This records that a fitness has looked at the individual or its folds. Two individuals with
    # the same space may then differ in fitness, so the evaluator must cache them separately.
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
        """The true label of each held-out set."""
        return self.classes[self.targets]

    @property
    def y_pred(self) -> Array:
        """The label with the highest score, for each held-out set."""
        return self.classes[self.scores.argmax(1)]

    @property
    def one_hot(self) -> Array:
        """A mask with the shape of `scores`, True in the column of each set's own class."""
        return self.targets[:, None] == np.arange(len(self.classes))

    @property
    def margins(self) -> Array:
        """Each set's score for its own class, minus its highest score for any other class."""
        own = self.one_hot
        return self.scores[own] - np.where(own, -np.inf, self.scores).max(1)

    @property
    def spread(self) -> float:
        """The typical standard deviation of one set's scores."""
        return spread_of(self.scores)

    @property
    def separation(self) -> float:
        """How many standard deviations the mean margin lies above zero, capped by the accuracy.

        Where most margins are negative, scores that tie would otherwise beat useful ones. The cap
        is the logarithm of the odds that a margin is positive.
        """
        margins = self.margins
        right, wrong = np.count_nonzero(margins > 0), np.count_nonzero(margins <= 0)
        cap = np.log((right or 0.5) / wrong) if wrong else np.inf
        return float(min(margins.mean() / (margins.std() + 1e-6), cap))
