"""What a fitness function is shown."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.balance import even_weights, margins_of, tilt_for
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
    # These are the classes' `shortfalls` of training sets, if the model will make up for them.
    _lifts: Array | None = field(default=None, repr=False)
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
        return margins_of(self.scores, self.targets)

    @property
    def spread(self) -> float:
        """The typical standard deviation of one set's scores."""
        return spread_of(self.scores)

    @property
    def separation(self) -> float:
        """How many standard deviations the mean margin lies above zero.

        Where most margins are negative, that would rate scores that tie above useful ones. So if
        the logarithm of the odds of a positive margin is lower, the result is the mean of the two.
        If the model will make up for small classes, it is made up for here too.
        """
        scores, weights = self.balanced()
        margins = margins_of(scores, self.targets)
        mean = np.mean(weights * margins)
        ratio = float(mean / (np.sqrt(np.mean(weights * (margins - mean) ** 2)) + 1e-6))
        right, wrong = weights @ (margins > 0), weights @ (margins <= 0)
        return min(ratio, (ratio + math.log((right or 0.5) / wrong)) / 2) if wrong else ratio

    def balanced(self) -> tuple[Array, Array]:
        """The scores, tilted towards small classes, and how much each set counts.

        Returns
        -------
        scores : ndarray of shape (n_sets, n_classes)
            The `scores` themselves, unless some class has far fewer sets than another.
        weights : ndarray of shape (n_sets,)
            Their mean is 1.
        """
        if self._lifts is None or not self._lifts.any():
            return self.scores, np.ones(len(self.targets))
        tilt = tilt_for(self.scores, self.targets, self._lifts)
        return self.scores + tilt * self._lifts, even_weights(self.targets)
