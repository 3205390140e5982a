"""Rules: ``rule(matches) -> (n_queries, n_classes) scores``.

A rule is a dataclass. It may have ``learn(kernel, labels, n_classes)``, which is given the kernel
among the training sets and returns an array with a row for each; `matches.learned` then holds it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evosub import Matches


@dataclass
class Nearest:
    """A class scores the similarity of its nearest training subspace.

    A mean over few angles is higher than one over many, so a short or still set would be nearest
    to every query. Two corrections keep the comparison fair. Within a class, the angles that a
    smaller subspace lacks count as right angles. A class that has only small subspaces is compared
    with the leading class cut to the same dimension, and is placed above or below it accordingly.
    """

    def __call__(self, matches: Matches) -> NDArray:
        if matches.ranks.min() == matches.ranks.max():
            return matches.highest(matches.similarity())
        dimensions = matches.highest(matches.ranks)
        largest, *smaller = np.unique(dimensions[dimensions > 0]).astype(int)[::-1].tolist()
        scores = self._cut_to(largest, matches) * (dimensions == largest)
        for k in smaller:
            cut, leader = self._cut_to(k, matches), scores.argmax(1)[:, None]
            own, rival = cut[:, dimensions == k], np.take_along_axis(cut, leader, 1)
            lead = np.take_along_axis(scores, leader, 1)
            below = lead * own / np.maximum(rival, 1e-12)
            above = 1 - (1 - lead) * (1 - own) / np.maximum(1 - rival, 1e-12)
            scores[:, dimensions == k] = np.where(own > rival, above, below)
        return scores

    def _cut_to(self, k: int, matches: Matches) -> NDArray:
        values = matches.similarity(k)
        if not matches.how.softness:  # the kernel of weighted subspaces already allows for size
            n_angles = np.clip(matches.query_ranks, 1, min(k, matches.how.n_angles or k))
            values = values * np.minimum(matches.ranks / n_angles[:, None], 1)
        return matches.highest(values)


@dataclass
class Discriminant:
    """Kernel ridge regression onto the classes, with rare classes weighted up.

    `alpha` is the ridge, on a kernel whose diagonal is 1. None means a twentieth of the mean gap
    between the kernel and 1, which suits sets that are all much alike as well as others.
    """

    alpha: float | None = None

    def learn(self, kernel: NDArray, labels: NDArray, n_classes: int) -> NDArray:
        counts = np.bincount(labels)[labels]
        targets = np.eye(n_classes)[labels] * np.sqrt(counts.min() / counts)[:, None]
        usual = max(0.05 * (1 - kernel.mean(dtype=float)), 1e-4)
        alpha = usual if self.alpha is None else self.alpha
        return np.linalg.solve(kernel + alpha * np.eye(len(kernel)), targets)

    def __call__(self, matches: Matches) -> NDArray:
        return matches.kernel() @ matches.learned
