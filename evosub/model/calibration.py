"""Fitting a model's probabilities and its scale of familiarity to its held-out results."""

from typing import TYPE_CHECKING

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.accuracy import summary
from evosub.model.balance import shortfalls, tilt_for
from evosub.model.familiarity import Familiarity
from evosub.model.held_out import HeldOut, spread_of

if TYPE_CHECKING:
    from evosub.model.model import Model

# The probabilities hold up to this many times the largest distance in activity that a held-out set
# had, and at least up to the distance of a recording that moves twice as much.
REACH, LEAST_REACH = 2, np.log(2)


def fit_tilt(model: "Model", held: HeldOut) -> None:
    """Set the tilt of a model that has one, from its own votes, and add it to those votes."""
    if model.tilt is not None:
        lifts = shortfalls(model.labels)
        model.tilt = tilt_for(held.votes, held.targets, lifts)
        held.votes = held.votes + model.tilt * lifts


def calibrate(model: "Model", held: HeldOut, probability: bool, length: float | None) -> None:
    """Set all that a model derives from held-out results, and keep them for later updates.

    `length` is as in `Familiarity`.
    """
    weights = held.weights(model.labels) * np.exp(shortfalls(model.labels))[held.targets]
    model.held_out, model.familiarity = held, Familiarity.of(held, weights)
    model.familiarity.length = length
    if model.activity is not None:
        model.activity.reach = max(LEAST_REACH, -REACH * held.signs[:, -1].min())
    model.sharpness = _sharpness(held, weights) if probability else None
    model.validation = summary(model, held) if held.unseen else None


def _sharpness(held: HeldOut, weights: Array) -> float:
    """Return the factor on the votes that makes their softmax fit the labels of new sets.

    This is the inverse of a temperature. As in Platt scaling, the target probabilities are a little
    below 1, because a few sets cannot justify certainty.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    (n, n_classes), spread = held.votes.shape, spread_of(held.votes)
    own = held.targets[:, None] == np.arange(n_classes)
    targets = np.where(own, n + 1, 1 / (n_classes - 1)) * weights[:, None]

    def loss(exponent: float) -> float:
        return -float((targets * log_softmax(np.exp(exponent) / spread * held.votes, 1)).sum())

    best = minimize_scalar(loss, bounds=(-5, 5), method="bounded").x
    return float(np.exp(best) / spread * np.average(held.gains, weights=weights))
