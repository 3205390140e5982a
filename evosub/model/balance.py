"""Keeping classes with few training sets from being outvoted.

A class with many sets gets higher scores, whatever the rule. But how many sets someone has
collected says little about how common a class is, and a rare class matters. So the scores are
tilted towards small classes, and those count as much as large ones.
"""

import numpy as np

from evosub.geometry.sets import Array

MILD = 4  # Making up for a smaller imbalance than this adds more noise than it removes bias.


def shortfalls(labels: Array, n_classes: int = 0) -> Array:
    """For each class, the logarithm of the factor by which it is smaller than the largest.

    A factor of up to `MILD` is ignored, and one of its square or more counts in full.
    """
    counts = np.maximum(np.bincount(labels, minlength=n_classes), 1)
    logs = np.log(counts.max() / counts)
    return np.clip(2 * (logs - np.log(MILD)), 0, logs)


def even_weights(targets: Array) -> Array:
    """A weight for each set that makes up for its class's shortfall. Their mean is 1."""
    weights = np.exp(shortfalls(targets))[targets]
    return weights / weights.mean()


def margins_of(scores: Array, targets: Array) -> Array:
    """Each set's score for its own class, minus its highest score for any other class."""
    own = targets[:, None] == np.arange(scores.shape[1])
    return scores[own] - np.where(own, -np.inf, scores).max(1)


def tilt_for(scores: Array, targets: Array, lifts: Array) -> float:
    """The factor on `lifts` that, added to the scores, gives all classes much the same margins.

    With two classes, this puts the border halfway between their mean scores, if that helps.
    """
    if not lifts.any():
        return 0.0
    rows, weights, tilt = np.arange(len(scores)), even_weights(targets), 0.0
    rivals = scores.copy()
    rivals[rows, targets] = -np.inf
    for _ in range(3):  # a tilt changes which rival is the strongest
        best = (rivals + tilt * lifts).argmax(1)
        slopes = lifts[targets] - lifts[best]
        slopes -= np.mean(weights * slopes)
        margins = scores[rows, targets] - scores[rows, best]
        tilt = max(0.0, -(weights * slopes) @ margins / ((weights * slopes) @ slopes + 1e-9))
    # Less is better where a small class cannot be told from one rival, and would capture others.
    tilts, spread = tilt * np.linspace(0, 1, 5), scores.std(1).mean() + 1e-9
    merits = [weights @ np.tanh(margins_of(scores + t * lifts, targets) / spread) for t in tilts]
    return float(tilts[np.argmax(merits)])
