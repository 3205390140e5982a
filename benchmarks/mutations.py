"""Each mutation against none: python benchmarks/mutations.py prints docs/results.md's tables.

A task's splits are taken in turn, each run with a random state of its own.
"""

from itertools import cycle, islice
from typing import Any

import numpy as np
import yardstick

from evosub import EvolvedSubspaceClassifier, compare

N_RUNS = 10
VARIANTS = ("drop", "insert", "swap", "rescale", "rotate", "mix")
SEARCHES = {
    "Published GA, 50 × 20": (
        EvolvedSubspaceClassifier.paper,
        {"population_size": 50, "n_generations": 20},
        VARIANTS,
    ),
    "Our GA": (EvolvedSubspaceClassifier, {}, (*VARIANTS, "smooth")),
}


def pooled(task: list[Any]) -> tuple[list[Any], list[Any], list[tuple[np.ndarray, np.ndarray]]]:
    """All of a task's sets and labels, and the indices of each run's training and test sets."""
    sets, labels, splits = [], [], []
    for split in task:
        middle = len(sets) + len(split.train)
        splits.append((np.arange(len(sets), middle), middle + np.arange(len(split.test))))
        sets += [*split.train, *split.test]
        labels += [*split.y_train, *split.y_test]
    return sets, labels, list(islice(cycle(splits), N_RUNS))


if __name__ == "__main__":
    tasks, _ = yardstick.load()
    for title, (make, settings, variants) in SEARCHES.items():
        methods = {name or "none": make(mutation=name, **settings) for name in (None, *variants)}
        print(f"\n| {title} | {' | '.join(methods)} |\n{'|---' * (len(methods) + 1)}|")
        for name, task in tasks.items():
            sets, labels, splits = pooled(task)
            result = compare(methods, sets, labels, cv=splits, baseline="none", n_jobs=-1)
            cells = [
                f"{100 * row.difference:+.1f} ± {50 * (row.high - row.low):.1f}"
                + " **\\***" * (row.p_holm < 0.05)
                for row in result.differences.itertuples()
            ]
            print(
                f"| {name} | {result.summary['mean']['none']:.1%} | {' | '.join(cells)} |",
                flush=True,
            )
