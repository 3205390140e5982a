"""Test errors and times on the twelve tasks: python benchmarks/accuracy.py RUNS.json [VARIANT ...].

It runs the named variants, adds them to the file, and prints the tables of docs/results.md from all
that the file holds. Each run has one core, and its time is CPU time.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import yardstick
from threadpoolctl import threadpool_limits

from evosub import AutoSubspaceClassifier as Auto
from evosub import EvolvedSubspaceClassifier as Evolved

FLOOR = 3  # added to both error counts of a ratio, so that no easy task carries the mean
THREE, ONE = (0, 1, 2), (0,)
VARIANTS: dict[str, tuple[Any, tuple[int, ...]]] = {
    "plain": (Evolved(weighted=False), ONE),
    "evolved": (Evolved(), THREE),
    "auto-quick": (Auto(max_evaluations=12), ONE),
    "auto-20": (Auto(max_evaluations=20), THREE),
    "auto-random-160": (Auto(max_evaluations=160, strategy="random"), THREE),
    "auto-160": (Auto(max_evaluations=160), THREE),
    "auto": (Auto(), THREE),
    "auto-network": (Auto(network="facebook/dinov2-small"), THREE),
}


def run(model: Any, splits: list[Any]) -> dict[str, float]:
    """The errors and the seconds, summed over a task's splits."""
    totals = {"errors": 0.0, "fit": 0.0, "predict": 0.0}
    for split in splits:
        start = time.process_time()
        model.fit(split.train, split.y_train, groups=split.groups)
        fitted = time.process_time()
        totals["errors"] += int(np.sum(model.predict(split.test) != split.y_test))
        totals["fit"] += fitted - start
        totals["predict"] += time.process_time() - fitted
    return totals


def report(runs: dict[str, Any], tasks: dict[str, list[Any]]) -> None:
    rivals = yardstick.rival_errors()
    grid = np.array([rivals[task]["tuned"] for task in tasks])
    best = np.array([min(rivals[task].values()) for task in tasks])
    sizes = np.array([sum(len(split.test) for split in splits) for splits in tasks.values()])
    for name, (_, states) in VARIANTS.items():
        keys = [[f"{name} {task} {state}" for task in tasks] for state in states]
        if not (rows := [[runs[k] for k in row] for row in keys if set(row) <= set(runs)]):
            continue
        errors, fit, predict = (
            np.array([[one[column] for one in row] for row in rows])
            for column in ("errors", "fit", "predict")
        )
        print(f"\n{name}, {len(rows)} random states")
        for label, other in ("grid search", grid), ("best rival", best):
            ratios = (errors + FLOOR) / (other + FLOOR)
            print(
                f"Over the {label}: {np.exp(np.log(ratios).mean()):.3f}; the worst task has "
                f"{ratios.mean(0).max():.2f}, and the worst run {ratios.max():.2f}"
            )
        for task, *cells in zip(tasks, 1 - errors.mean(0) / sizes, fit.mean(0), predict.mean(0)):
            n = len(tasks[task])
            print(f"| {task} | {cells[0]:.1%} | {cells[1] / n:.1f} s | {cells[2] / n:.2f} s |")


if __name__ == "__main__":
    path, (tasks, _) = Path(sys.argv[1]), yardstick.load()
    runs = json.loads(path.read_text()) if path.exists() else {}
    for name in sys.argv[2:]:
        model, states = VARIANTS[name]
        for state in states:
            for task, splits in tasks.items():
                if (key := f"{name} {task} {state}") not in runs:
                    with threadpool_limits(1):
                        runs[key] = run(model.set_params(random_state=state), splits)
                    path.write_text(json.dumps(runs))
    report(runs, tasks)
