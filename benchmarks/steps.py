"""What each step adds: python benchmarks/steps.py prints the first table of docs/results.md."""

from typing import Any

import numpy as np
import yardstick
from joblib import Parallel, delayed
from sklearn.base import clone

from evosub import AutoSubspaceClassifier, EvolvedSubspaceClassifier

RANDOM_STATES = (0, 1, 2)
# The first population is then each seed at each dimension, unchanged, and nothing breeds.
UNEVOLVED = EvolvedSubspaceClassifier(n_generations=0, population_size=2)
STEPS = {
    "Published GA": EvolvedSubspaceClassifier.paper(),
    "Our seeds and committee, no evolution": UNEVOLVED,
    "Our GA": EvolvedSubspaceClassifier(),
    "+ feature maps": AutoSubspaceClassifier(rules=["nearest"]),
    "+ discriminant rule = Auto": AutoSubspaceClassifier(),
    "Auto, no evolution": AutoSubspaceClassifier(search=UNEVOLVED),
}


def errors(model: Any, random_state: int, train: Any, y_train: Any, test: Any, y_test: Any) -> int:
    model = clone(model).set_params(random_state=random_state).fit(train, y_train)
    return int(np.sum(model.predict(test) != y_test))


def row(name: str, wrong: np.ndarray, baseline: np.ndarray, totals: np.ndarray) -> str:
    """`wrong` is (n_random_states, n_tasks)."""
    ratios = (wrong + 1) / (baseline + 1)
    cells = [f"{a:.1%} ({r:.2f})" for a, r in zip(1 - wrong.mean(0) / totals, ratios.mean(0))]
    return f"| {name} | {' | '.join(cells)} | **{np.exp(np.log(ratios).mean(1)).mean():.2f}** |"


if __name__ == "__main__":
    tasks, grid_search = yardstick.load()
    totals = np.array([sum(len(split.test) for split in task) for task in tasks.values()])
    baseline = np.array(
        [sum(np.sum(grid_search(s) != s.y_test) for s in task) for task in tasks.values()]
    )
    print(f"| | {' | '.join(tasks)} | Error ratio |\n{'|---' * (len(tasks) + 2)}|")
    print(row("Grid search", baseline[None], baseline, totals), flush=True)
    jobs = [
        (r, t, split)
        for r in RANDOM_STATES
        for t, task in enumerate(tasks.values())
        for split in task
    ]
    for name, model in STEPS.items():
        counts = Parallel(-1)(delayed(errors)(model, r, *split) for r, _, split in jobs)
        wrong = np.zeros((len(RANDOM_STATES), len(tasks)))
        for (r, t, _), count in zip(jobs, counts):
            wrong[r, t] += count
        print(row(name, wrong, baseline, totals), flush=True)
