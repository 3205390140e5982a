"""How often `compare` finds a difference that is not there, and one that is, in each design.

Usage: python benchmarks/false_alarms.py [EXPERIMENTS [DESIGN ...]]

Each set has three blocks of features, and each learner sees one block. The first two blocks are
drawn alike, so their learners are equally good. The third block has less noise.
"""

import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedShuffleSplit

from evosub import compare

N_CLASSES, WIDTH, LENGTH = 3, 6, 3
NOISE = np.repeat([1.0, 1.0, 0.6], WIDTH)


class NearestMean(ClassifierMixin, BaseEstimator):
    """The nearest class mean in one block, from a random share of the training sets."""

    def __init__(self, block: int = 0, share: float = 1.0, random_state: int = 0) -> None:
        self.block, self.share, self.random_state = block, share, random_state

    def fit(self, X: Any, y: Any) -> Self:
        rng, points = np.random.default_rng([self.random_state, self.block]), self._points(X)
        self.classes_ = np.unique(y)
        members = [rng.permutation(points[y == label]) for label in self.classes_]
        self.means_ = np.array([one[: round(self.share * len(one))].mean(0) for one in members])
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[((self._points(X)[:, None] - self.means_) ** 2).sum(2).argmin(1)]

    def _points(self, X: Any) -> Any:
        return np.array(X).mean(1)[:, self.block * WIDTH : (self.block + 1) * WIDTH]


def draw(rng: Generator, n: int, group_size: int = 1, spread: float = 1.5) -> Any:
    """n sets, their labels and their groups. Most of a set's noise is that of its group."""
    groups = np.arange(n) // group_size
    y = groups % N_CLASSES
    centres = np.tile(spread * np.eye(N_CLASSES, WIDTH), 3)[y]
    offsets = rng.normal(size=(groups[-1] + 1, len(NOISE)))[groups]
    noise = offsets[:, None] + 0.5 * rng.normal(size=(n, LENGTH, len(NOISE)))
    return list(centres[:, None] + NOISE * noise), y, groups if group_size > 1 else None


def one_split(rng: Generator, n_test: int, group_size: int = 1) -> Any:
    """The equal learners get the same training data, since the test holds for that data alone."""
    train = draw(rng, 30)
    for values in train[0]:
        values[:, WIDTH : 2 * WIDTH] = values[:, :WIDTH]
    return train, draw(rng, n_test, group_size)


def disjoint(rng: Generator) -> Any:
    test = draw(rng, 48)
    return [(draw(rng, 12), test) for _ in range(8)]


def shuffled(test_size: float) -> Any:
    return StratifiedShuffleSplit(8, test_size=test_size)


DESIGNS: dict[str, Callable[[Generator], dict[str, Any]]] = {
    "5 folds": lambda rng: {"X": draw(rng, 90), "cv": 5, "n_repeats": 1},
    "5 folds, 3 times": lambda rng: {"X": draw(rng, 90), "cv": 5, "n_repeats": 3},
    "8 random splits, 70% to train": lambda rng: {"X": draw(rng, 90), "cv": shuffled(0.3)},
    "8 random splits, 20% to train": lambda rng: {"X": draw(rng, 90), "cv": shuffled(0.8)},
    "8 disjoint training parts": lambda rng: {"X": disjoint(rng)},
    "one split": lambda rng: {"X": one_split(rng, 90)},
    "one split, 30 groups": lambda rng: {"X": one_split(rng, 120, group_size=4)},
    "one split, 5 random states": lambda rng: {"X": one_split(rng, 90), "n_repeats": 5},
    "one split, macro F1": lambda rng: {"X": one_split(rng, 90), "scoring": "f1_macro"},
    "10 data sets": lambda rng: {
        "X": {
            str(i): (draw(rng, 12, 1, 1 + i / 10), draw(rng, 30, 1, 1 + i / 10)) for i in range(10)
        }
    },
}


def rates(design: str, n_experiments: int) -> tuple[float, float, float]:
    """The shares of experiments with a false alarm and with the gap found, and the mean gap.

    They go by `p` before Holm's correction, as if each pair were the only one.
    """
    share, found = 0.5 if "random states" in design else 1.0, []
    methods = {name: NearestMean(i, share) for i, name in enumerate(["one", "equal", "better"])}
    for seed in range(n_experiments):
        call = DESIGNS[design](np.random.default_rng(seed))
        table = compare(methods, baseline="one", random_state=seed, **call).differences
        (p_equal, p_better), gap = table["p"], table["difference"][1]
        found.append([p_equal < 0.05, p_better < 0.05 and gap > 0, gap])
    false_alarms, power, gap = np.mean(found, axis=0)
    return false_alarms, power, gap


if __name__ == "__main__":
    print("| Design | False alarms | Real gap | Found |\n|---|---:|---:|---:|")
    for design in sys.argv[2:] or DESIGNS:
        false_alarms, power, gap = rates(design, int(sys.argv[1]) if sys.argv[1:] else 200)
        print(f"| {design} | {false_alarms:.1%} | {gap:.2f} | {power:.0%} |", flush=True)
