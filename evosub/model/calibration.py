"""Fitting a model's probabilities and its scale of familiarity to its held-out results."""

from typing import TYPE_CHECKING

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.accuracy import summary
from evosub.model.familiarity import Familiarity
from evosub.model.held_out import HeldOut, spread_of

if TYPE_CHECKING:
    from evosub.model.model import Model

# A class counts as if it had at least this share of the sets of the largest one. How many sets
# someone has collected says little about how rare a class is, and a rare class matters.
LEAST_SHARE = 0.5
N_FOLDS = 5
# The probabilities hold up to this many times the largest distance in activity that a held-out set
# had, and at least up to the distance of a recording that moves twice as much.
REACH, LEAST_REACH = 2, np.log(2)


def calibrate(model: "Model", held: HeldOut, probability: bool) -> None:
    """Set all that a model derives from held-out results, and keep them for later updates."""
    model.held_out, lifts = held, offsets(model.labels)
    weights = held.weights(model.labels) * np.exp(lifts)[held.targets]
    model.familiarity = Familiarity.of(held, weights)
    if model.activity is not None:
        model.activity.reach = max(LEAST_REACH, -REACH * held.signs[:, -1].min())
    votes, tilts = held.votes.copy(), model.tilt is not None and lifts.any()
    sharpness, tilt = _fitted(held, weights, lifts * tilts) if probability or tilts else (0, 0)
    model.sharpness = sharpness * float(held.gains.mean()) if probability else None
    model.tilt = None if model.tilt is None else tilt
    # The tilt is a choice too, so each set is judged under one that was fitted without it.
    folds = np.unique(held.groups, return_inverse=True)[1] % N_FOLDS
    for fold in np.unique(folds) if tilts and folds.any() else ():
        others = folds != fold
        votes[~others] += _fitted(held.rows(others), weights[others], lifts)[1] * lifts
    model.validation = summary(model, held, votes.argmax(1)) if held.unseen else None


def offsets(labels: Array) -> Array:
    """For each class, the logarithm of the factor by which it falls short of `LEAST_SHARE`."""
    counts = np.bincount(labels)
    return np.log(np.maximum(LEAST_SHARE * counts.max() / counts, 1))


def _fitted(held: HeldOut, weights: Array, lifts: Array) -> tuple[float, float]:
    """Return the sharpness and the tilt with which a softmax fits the held-out labels best.

    The sharpness is the factor on the votes, or the inverse of a temperature. The tilt is the
    factor on `lifts`, which is added to the votes. As in Platt scaling, the target probabilities
    are a little below 1, because a few sets cannot justify certainty.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    (n, n_classes), spread = held.votes.shape, spread_of(held.votes)
    own = held.targets[:, None] == np.arange(n_classes)
    targets = np.where(own, n + 1, 1 / (n_classes - 1)) / (n + 2) * weights[:, None] / weights.sum()
    terms = np.array([held.votes / spread, np.broadcast_to(lifts, own.shape)])

    def loss(factors: Array) -> tuple[float, Array]:
        logs = log_softmax(np.tensordot(factors, terms, 1), axis=1)
        slopes = np.exp(logs) * targets.sum(1, keepdims=True) - targets
        return -float((targets * logs).sum()), (terms * slopes).sum((1, 2))

    # Votes that say nothing get a tiny factor, and the tilt must not outweigh them without bound.
    factor, lift = minimize(loss, [1, 0], jac=True, bounds=[(0.01, 150), (0, None)]).x
    return float(factor / spread), float(min(lift / factor, 3) * spread)
