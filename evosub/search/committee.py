"""Choosing the individuals that vote, and calibrating their votes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from evosub.geometry.sets import Array
from evosub.search.individual import Individual
from evosub.search.loop import Search
from evosub.search.outcome import Outcome


def champions(search: Search, size: int) -> tuple[list[Individual], list[int]]:
    """The champions of the better half of the niches, with one vote each."""
    ranking = search.ranking
    members = ranking[: min(size, -(-len(ranking) // 2))]
    return members, [1] * len(members)


def complementary(search: Search, size: int) -> tuple[list[Individual], list[int]]:
    """The fittest individual, and then in turn whichever adds most to the committee so far.

    An individual may be added again, which gives it another vote (Caruana et al. 2004).
    """
    known = {one.key: one for one in [*search.ranking, *search.recent]}
    candidates = [one for one in known.values() if one.fitness.values[0] > -np.inf]
    outcomes = search.evaluator.outcomes(candidates)
    scores = np.array([one.scores / one.spread for one in outcomes], np.float32)
    chosen, total = [0], scores[0]
    while len(chosen) < size:
        chosen.append(int(separations(total + scores, outcomes[0].targets).argmax()))
        total = total + scores[chosen[-1]]
    votes = sorted(Counter(chosen).items(), key=lambda item: -candidates[item[0]].fitness.values[0])
    return [candidates[i] for i, _ in votes], [count for _, count in votes]


def separations(scores: Array, targets: Array) -> Array:
    """`Outcome.separation` for a stack of scores, (n, n_sets, n_classes), which it overwrites."""
    sets = np.arange(len(targets))
    own = scores[:, sets, targets]
    scores[:, sets, targets] = -np.inf
    margins = own - scores.max(2)
    return margins.mean(1) / (margins.std(1) + 1e-6)


def joint_outcome(outcomes: Sequence[Outcome], weights: Sequence[float]) -> Outcome:
    """The held-out scores of members that vote with these weights."""
    scores = np.tensordot(weights, [one.scores for one in outcomes], 1)
    return Outcome(scores, outcomes[0].targets, outcomes[0].classes, outcomes[0].n_genes)


def sharpness(outcome: Outcome) -> float:
    """The factor on the scores whose softmax fits the held-out labels best.

    As in Platt scaling, the targets stop short of certainty, which few sets cannot justify.
    """
    n, n_classes = outcome.scores.shape
    targets = np.where(outcome.one_hot, n + 1, 1 / (n_classes - 1)) / (n + 2)
    scores = outcome.scores / outcome.spread

    def loss(exponent: float) -> float:
        return -float((targets * log_softmax(np.exp(exponent) * scores, axis=1)).sum())

    best = minimize_scalar(loss, bounds=(-5, 5), method="bounded").x
    return float(np.exp(best) / outcome.spread)
