"""Measuring how much a set is like the known classes, so that strangers can be rejected.

Class probabilities cannot tell this, because they sum to 1 even for a set of an unknown class.
"""

from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.held_out import HeldOut

N_KEPT = 400  # the most held-out values that a model keeps
# A new set looks more familiar than a held-out one did, by this many standard deviations times the
# logarithm of its gain (see `HeldOut`). It was chosen in simulations.
RISE = 1.25
# More vectors make a set look more familiar, less and less so. At this many they have done half.
HALFWAY_LENGTH = 10


def signs(chosen: Array, scores: Array, nearest: Array, alike: Array | None) -> Array:
    """Return some measures of how well each set fits its `chosen` class, (n_sets, n_signs).

    They are called signs here: the similarity to the nearest training set of that class, the score
    for that class, the lead of that score over the best other one, and for recordings the
    `likeness` in activity. The arrays have a column for each class, and `chosen` names one.
    """
    own = chosen[:, None] == np.arange(scores.shape[1])
    lead = scores[own] - np.where(own, -np.inf, scores).max(1)
    return np.column_stack(
        [nearest[own], scores[own], lead, *([] if alike is None else [alike[own]])]
    )


def held_out_signs(tallies: Array, alike: Array | None, near_copies: Array) -> Array:
    """The signs that held-out queries lead one to expect, given their votes, scores and nearest.

    The mask `near_copies` marks parts of a set that changes gradually, which were compared with the
    rest of it. A new set will be less familiar than that, so it is expected a third of the way to
    the signs of the second-best class.
    """
    votes, scores, nearest = tallies
    ranking = np.argsort(-votes, axis=1, kind="stable")
    best, second = (signs(ranking[:, place], scores, nearest, alike) for place in (0, 1))
    return np.where(near_copies[:, None], best + (second - best) / 3, best)


@dataclass(eq=False)
class Familiarity:
    """The scale that turns a set's `signs` into one number, its familiarity.

    Each sign is standardised by its mean and deviation among held-out sets of the known classes.
    The familiarity is the lowest of them.

    Attributes
    ----------
    means, deviations : ndarray of shape (n_signs,)
        The mean and the standard deviation of each sign among the held-out sets.
    known : ndarray
        The familiarities of those sets in rising order, thinned to at most `N_KEPT` values.
    rise : float
        How much more familiar new sets look, in standard deviations of a normal distribution.
    length : float or None
        The usual number of vectors in a held-out query. None means that length is not allowed for.
    """

    means: Array
    deviations: Array
    known: Array
    rise: float = 0.0
    length: float | None = None

    @classmethod
    def of(cls, held: HeldOut, weights: Array) -> "Familiarity":
        """Fit the scale to held-out results, each of which counts by its weight."""
        values = np.empty(len(weights))
        # A new set had no part in the scale, so each group is put on the scale of the others.
        for group in np.unique(held.groups):
            own = held.groups == group
            others = held.signs[~own] if (~own).sum() > 2 else held.signs
            values[own] = cls._scaled_to(others)(held.signs[own])
        scale, n = cls._scaled_to(held.signs), weights.sum() ** 2 / (weights @ weights)
        places = (np.arange(n := min(round(n), N_KEPT)) + 0.5) / n
        scale.known = np.quantile(values, places, weights=weights, method="inverted_cdf")
        scale.rise = RISE * float(np.average(np.log(held.gains), weights=weights))
        return scale

    @classmethod
    def _scaled_to(cls, signs: Array) -> "Familiarity":
        return cls(signs.mean(0), signs.std(0) + 1e-6, np.empty(0))

    def __call__(self, signs: Array, lengths: Array | None = None) -> Array:
        """The familiarity of sets with these signs, less what is due to their `lengths`."""
        lowest = ((signs - self.means) / self.deviations).min(1)
        if lengths is None or self.length is None:
            return lowest
        allowance = np.log((1 + HALFWAY_LENGTH / lengths) / (1 + HALFWAY_LENGTH / self.length))
        # A short set lowers every sign, but a long one need not raise the lowest as much.
        return lowest + np.maximum(allowance, allowance / 3)

    def least(self, false_rejection: float) -> float:
        """The familiarity that about this share of new sets of the known classes fall below."""
        check_false_rejection(false_rejection)
        if false_rejection == 0:
            return -np.inf
        share = NormalDist().cdf(NormalDist().inv_cdf(false_rejection) + self.rise)
        # A set falls below the i-th of n others with a chance of i / (n + 1). Below the first, that
        # chance is taken to shrink by the factor e with each standard deviation.
        beyond = min(0, np.log(share * (len(self.known) + 1)))
        return float(np.quantile(self.known, share, method="weibull") + beyond)


def check_false_rejection(value: object) -> None:
    if value is not None and not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ValueError(f"false_rejection must be a share such as 0.05; got {value!r}")
