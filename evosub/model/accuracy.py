"""Estimating from held-out results how often a model will be right on new sets."""

from collections import Counter
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.held_out import HeldOut

if TYPE_CHECKING:
    from evosub.model.model import Model

N_CONFUSED = 5
# Held-out sets are also each other's training sets, so their errors go together. In simulations on
# noise, each is worth about this much of an independent trial.
WORTH = 0.8
NORMAL = NormalDist()
Z = NORMAL.inv_cdf(0.975)


def summary(model: "Model", held: HeldOut) -> dict[str, Any]:
    """Return the estimators' `validation_`."""
    predicted = held.votes.argmax(1)
    weights, right = held.weights(model.labels), predicted == held.targets
    classes, measured = model.classes.tolist(), float(np.average(right, weights=weights))
    shares = (np.bincount(one, weights, len(classes)) for one in (held.targets, predicted))
    chance = float(np.dot(*shares))
    size = WORTH * effective_size(right, weights, held.groups)
    low, high = wilson(measured, size)
    # At best, classes move apart with the root of the training data, and of a query's length.
    most = np.average((held.kept * held.size) ** -0.5, weights=weights)
    high = grown(max(high, measured), chance, most)
    # Parts of one set are more alike than two sets, by an amount that the data cannot show. At
    # worst, photos of new sets are taken to lie half as far apart, and new recordings not at all.
    share_cut = np.average(held.size < 1, weights=weights)
    low = grown(low, chance, 1 - share_cut * (0.5 if model.activity is None else 1))
    pairs = zip(held.owners[~right], held.targets[~right], predicted[~right])
    errors = [(owner, classes[true], classes[given]) for owner, true, given in pairs]
    confused = Counter(error[1:] for error in errors).most_common(N_CONFUSED)
    n_sets = len(model.labels)
    wrong = [
        [model.name(i) if i < n_sets else int(i) - n_sets, *pair] for i, *pair in sorted({*errors})
    ]
    return {
        "accuracy": grown(measured, chance, np.average(held.gains, weights=weights)),
        "low": min(low, measured),
        "high": high if (1 - high) * size > 0.5 else 1.0,  # half an error is as good as none
        "measured": measured,
        "n_sets": len(np.unique(held.owners)),
        "n_groups": len(np.unique(held.groups)),
        "n_cut": len(np.unique(held.owners[held.size < 1])),
        "n_predictions": len(right),
        "n_classes": len(classes),
        "recall": {
            classes[i]: float(right[held.targets == i].mean()) for i in np.unique(held.targets)
        },
        "confused": [[*pair, count] for pair, count in confused],
        "wrong": wrong,
    }


def grown(accuracy: float, chance: float, gain: float) -> float:
    """The accuracy once the classes lie `gain` times as far apart. Chance stays chance."""
    if not 0 < chance < accuracy < 1 or gain == 1:
        return accuracy
    start = NORMAL.inv_cdf(chance)
    return NORMAL.cdf(start + gain * (NORMAL.inv_cdf(accuracy) - start))


def effective_size(right: Array, weights: Array, groups: Array) -> float:
    """The number of independent queries that would give as precise an accuracy as these.

    It lies between the number of groups, if a group's queries are all right or all wrong, and the
    number of queries, if the groups do not differ. Few groups show that only roughly, which
    Student's t allows for.
    """
    from scipy.special import stdtrit

    numbers = np.unique(groups, return_inverse=True)[1]
    n_groups, accuracy = numbers.max() + 1, weights @ right
    least, most = (1 / (one @ one) for one in (np.bincount(numbers, weights), weights))
    gaps = np.bincount(numbers, weights * (right - accuracy))
    if n_groups == 1 or right.all() or not right.any():
        return float(least)
    variance = gaps @ gaps * n_groups / (n_groups - 1) * (stdtrit(n_groups - 1, 0.975) / Z) ** 2
    return float(np.clip(accuracy * (1 - accuracy) / (variance + 1e-12), least, most))


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of n trials, where n need not be whole."""
    extra = Z**2 / n
    middle, reach = share + extra / 2, np.sqrt(extra * share * (1 - share) + extra**2 / 4)
    low, high = np.clip([(middle - reach) / (1 + extra), (middle + reach) / (1 + extra)], 0, 1)
    return float(low), float(high)
