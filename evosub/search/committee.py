"""Combining the held-out scores of several individuals: who helps most, and how they vote.

An outcome holds one individual's class scores on the held-out sets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.balance import tilt_for
from evosub.model.held_out import spread_of
from evosub.model.model import evened
from evosub.search.evaluator import Evaluator
from evosub.search.individual import Individual
from evosub.search.outcome import Outcome

# Held-out sets resemble the training sets, so they cannot show which feature map will hold up on
# new data. A candidate gets this small penalty if its map already votes, so that the committee uses
# several maps.
VARIETY = 0.03


def most_helpful(outcomes: Sequence[Outcome], n: int, again: bool = False) -> list[int]:
    """Choose, one at a time, the individuals that make the best committee together.

    The first outcome is always chosen. Each later choice is the one that most improves the
    committee's margins: how far each set's own class scores above the best other class. The margins
    are squashed, so that neither sure nor hopeless sets count for much.

    Parameters
    ----------
    outcomes : sequence of Outcome
        The held-out scores of the candidates, from `Evaluator.outcomes`, with the fittest first.
    n : int
        How many to choose.
    again : bool, default=False
        Let a candidate be chosen several times, which gives it more votes.

    Returns
    -------
    list of int
        Positions in `outcomes`, in the order in which they were chosen.

    References
    ----------
    Caruana, R., Niculescu-Mizil, A., Crew, G. and Ksikes, A. (2004). "Ensemble Selection from
    Libraries of Models". In International Conference on Machine Learning.

    Examples
    --------
    >>> from evosub import Evaluator, load_digit_sets, most_helpful
    >>> train, _ = load_digit_sets()
    >>> evaluator = Evaluator(train.sets, train.labels)
    >>> pool = evaluator.pool
    >>> candidates = [pool.individual(pool.genes(seed)) for seed in pool.seeds]
    >>> most_helpful(evaluator.outcomes(candidates), 2)
    [0, 1]
    """
    tilted, (weights, *_) = zip(*(one.balanced() for one in outcomes))
    scores = np.array([evened(a / one.spread, 1) for a, one in zip(tilted, outcomes)], np.float32)
    maps = np.array([one.individual.pool.features for one in outcomes])
    sets, targets = np.arange(scores.shape[1]), outcomes[0].targets
    chosen, total = [0], scores[0]
    while (size := len(chosen) + 1) <= (n if again else min(n, len(outcomes))):
        joint = (total + scores) / size
        own = joint[:, sets, targets]
        joint[:, sets, targets] = -np.inf
        gains = (weights.astype(np.float32) * np.tanh(own - joint.max(2))).mean(1)
        gains -= VARIETY * (maps[:, None] == maps[chosen]).sum(1) / size**2
        gains[[] if again else chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        total = total + scores[chosen[-1]]
    return chosen


class Ballot(NamedTuple):
    """Some individuals, and how their scores are added up, as the members of a model do it.

    `weights` and `spreads` are those of the `Member`s. `scale` is the usual spread of the sum, and
    `tilt` is the factor on the classes' shortfalls that is added to it.
    """

    members: list[Individual]
    weights: Array
    spreads: list[float | None]
    scale: float = 1.0
    tilt: float = 0.0

    @classmethod
    def of(
        cls, evaluator: Evaluator, members: list[Individual], votes: list[int], even: bool
    ) -> "Ballot":
        """Weigh the members by their held-out scores. With `even`, each set's are `evened`."""
        spreads = [one.spread if even else None for one in evaluator.outcomes(members)]
        ballot = cls(members, evaluator.weights(members, votes), spreads)
        sums, scorer = ballot.tally(evaluator), evaluator.scorer
        tilt = 0.0 if scorer.lifts is None else tilt_for(sums, scorer.plan.targets, scorer.lifts)
        return ballot._replace(scale=spread_of(sums), tilt=tilt)

    def tally(self, evaluator: Evaluator) -> Array:
        """Return the votes for the evaluator's queries, (n_queries, n_classes)."""
        outcomes = evaluator.outcomes(self.members)
        votes = [evened(one.scores, spread) for one, spread in zip(outcomes, self.spreads)]
        lifts = 0 if evaluator.scorer.lifts is None else evaluator.scorer.lifts
        return np.tensordot(self.weights, np.array(votes), 1) + self.tilt * lifts
