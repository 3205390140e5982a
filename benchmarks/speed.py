"""Speed and scale: python benchmarks/speed.py [SECTION ...] prints docs/performance.md's table.

Each figure is a ratio of two times measured here, on one core unless the row says otherwise.
"""

import multiprocessing
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import reference
import yardstick
from synthetic import make_sets
from threadpoolctl import threadpool_limits

import evosub
from evosub import AutoSubspaceClassifier, EvolvedSubspaceClassifier, MutualSubspaceClassifier
from evosub_plugins import GDS, OMSM

FIRST_SIX = ("animals", "eth80", "eth80_identity", "coil20_arcs", "hand_digits", "vowels")
Rows = Iterator[tuple[str, str, str]]


def seconds(function: Callable[[], Any], repeats: int = 5) -> float:
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def ratio(slow: float, fast: float) -> str:
    return f"{slow / fast:.3g}× ({slow:.3g} s / {fast:.3g} s)"


def _evaluation(
    shape: tuple[int, int, int],
    side: int,
    n_angles: int | None,
    seeds: tuple[str, ...] = ("omsm", "gds"),
) -> tuple[float, float, float]:
    """The baseline's seconds, ours, and the flops of our GEMM, for the seeds joined."""
    n_classes, n_sets, n_queries = shape
    X, y = make_sets(n_classes, n_sets, 21, side)
    held, truth = make_sets(n_classes, n_queries, 10, side, 1)
    evaluator = evosub.Evaluator(X, y, seeds=seeds, n_angles=n_angles, X_val=held, y_val=truth)
    both = evaluator.pool.individual(g for seed in seeds for g in evaluator.pool.genes(seed))
    queries, references, matrix = reference.bases(held, 10), reference.bases(X, 10), both.matrix

    def baseline() -> float:
        similarities = reference.similarity(queries, references, matrix, n_angles)
        return reference.fisher(reference.class_scores(similarities, y), truth)

    def ours() -> float:
        evaluator.cache.clear()
        return evaluator(both)[0]

    with evaluator.workers:
        np.testing.assert_allclose(ours(), baseline(), rtol=1e-3)
        flops = 200 * len(X) * len(held) * np.linalg.matrix_rank(matrix)
        return seconds(baseline, 3), seconds(ours, 10), flops


def evaluation() -> Rows:
    square = np.ones((2048, 2048), np.float32)
    peak = 2 * 2048**3 / seconds(lambda: square @ square)
    for n_angles, work, target in (None, "One evaluation", "8×"), (3, "The same, 3 angles", "5×"):
        for shape, side in ((30, 1, 11), 15), ((50, 4, 8), 32):
            slow, fast, flops = _evaluation(shape, side, n_angles)
            size = f"{shape[0] * shape[2]} × {shape[0] * shape[1]} pairs, {side}×{side}"
            yield f"{work}, {size}", target, ratio(slow, fast)
            if side == 32 and not n_angles:
                yield (
                    "Its share of the float32 GEMM rate",
                    "60%",
                    f"{flops / fast / peak:.0%} of {peak / 1e9:.0f} GFLOP/s",
                )
    slow, fast, _ = _evaluation((50, 4, 8), 32, None, ("ridge",))
    yield "One evaluation of a ridge space, 400 × 200 pairs, 32×32", "8×", ratio(slow, fast)


def paper() -> Rows:
    for n_classes, n_sets, side in (30, 1, 15), (8, 5, 32):
        X, y = make_sets(n_classes, n_sets, 21, side)
        model = EvolvedSubspaceClassifier.paper(random_state=0)
        fit = seconds(partial(model.fit, X, y), 2)
        # The baseline is timed on one child of the run's mean size, and counted once per child.
        size, child = round(np.mean([row["size"] for row in model.history_])), 0.0
        matrix = np.random.default_rng(0).standard_normal((side * side, size))
        (fixed_map,) = model.evaluator(X, y).scorer.maps.values()
        for _, _, pairs in fixed_map.folds:
            sides = [
                np.ascontiguousarray(s.bases.mT, float) for s in (pairs.queries, pairs.references)
            ]
            child += seconds(partial(reference.similarity, *sides, matrix))
        n = 200 + 200 * 180
        share = f"; the cache gives {n / model.n_evaluations_:.0f}× of it"
        yield f"`.paper()` fit, {len(X)} sets, {side}×{side}", "200×", ratio(n * child, fit) + share


def fixed() -> Rows:
    methods = {
        "MSM": (None, lambda bases: None),
        "OMSM": (OMSM(100), partial(reference.omsm, n_directions=100)),
        "GDS": (GDS(3), partial(reference.gds, n_discarded=3)),
    }
    for side in 15, 32, 128:
        (X, y), (test, _) = make_sets(30, 1, 21, side), make_sets(30, 11, 10, side, 1)
        ratios = []
        for space, fit_space in methods.values():

            def baseline(
                X: Any = X, y: Any = y, test: Any = test, fit_space: Any = fit_space
            ) -> np.ndarray:
                bases = reference.bases(X, 10)
                return y[
                    reference.similarity(reference.bases(test, 10), bases, fit_space(bases)).argmax(
                        1
                    )
                ]

            def ours(X: Any = X, y: Any = y, test: Any = test, space: Any = space) -> np.ndarray:
                return MutualSubspaceClassifier(10, space=space).fit(X, y).predict(test)

            np.testing.assert_array_equal(ours(), baseline())
            ratios.append(f"{seconds(baseline, 3) / seconds(ours):.1f}×")
        yield f"{', '.join(methods)}: fit and predict, {side}×{side}", "4×", ", ".join(ratios)


def tasks() -> Rows:
    try:
        found, grid_search = yardstick.load()
    except FileNotFoundError as error:
        yield "Fits on the six tasks", "", f"skipped: {error}"
        return
    splits = [split for task in FIRST_SIX for split in found[task]]
    grid = sum(seconds(partial(grid_search, split), 1) for split in splits)
    for cls, target in (
        (EvolvedSubspaceClassifier, "at most 1×"),
        (AutoSubspaceClassifier, "at most 2×"),
    ):
        fits = sum(seconds(partial(cls(random_state=0).fit, *split[:2]), 1) for split in splits)
        yield f"`{cls.__name__}` on the six tasks, over the grid search", target, ratio(fits, grid)


def two_jobs() -> Rows:
    def fit(X: Any, y: Any, n_jobs: int) -> None:
        EvolvedSubspaceClassifier(random_state=0, n_jobs=n_jobs).fit(X, y)

    def compare(X: Any, y: Any, n_jobs: int) -> None:
        methods = {name: EvolvedSubspaceClassifier(mutation=name) for name in ("smooth", "drop")}
        evosub.compare(methods, X, y, cv=5, n_repeats=2, n_jobs=n_jobs)

    for work, target, run, shape, repeats in (
        ("a heavy fit", "1.7×", fit, (50, 10, 11, 32), 1),
        ("`compare`", "1.7×", compare, (12, 10, 20, 32), 1),
        ("a tiny fit", "0.91×", fit, (4, 3, 6, 8), 10),
    ):
        one, two = (seconds(partial(run, *make_sets(*shape), n), repeats) for n in (1, 2))
        yield f"`n_jobs=2` on {work}", target, ratio(one, two)


def _cost(shape: tuple[int, int, int, int]) -> tuple[float, int]:
    X, y = make_sets(*shape)
    tracemalloc.start()
    time = seconds(partial(EvolvedSubspaceClassifier(random_state=0).fit, X, y), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak


def scaling() -> Rows:
    base = _cost((50, 10, 11, 32))
    for what, shape in (
        ("sets", (50, 100, 11, 32)),
        ("classes", (500, 10, 11, 32)),
        ("pixels", (50, 10, 11, 101)),
    ):
        time, memory = np.divide(_cost(shape), base)
        yield (
            f"Ten times the {what}",
            "at most 12×",
            f"{time:.1f}× the time, {memory:.1f}× the memory",
        )


def _aloi() -> tuple[float, float, float]:
    (X, y), (test, _) = make_sets(500, 10, 11, 32), make_sets(500, 1, 11, 32, 1)
    with threadpool_limits(1):
        msm = seconds(lambda: MutualSubspaceClassifier().fit(X, y).predict(test), 1)
        model = EvolvedSubspaceClassifier(random_state=0)
        fit = seconds(partial(model.fit, X, y), 1)
    model.predict(test)
    return fit, msm, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def aloi() -> Rows:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        fit, msm, memory = process.submit(_aloi).result()
    yield "500 classes × 10 sets: fit, over MSM's fit and predict", "at most 100×", ratio(fit, msm)
    yield "That process's peak memory, prediction included", "4 GB", f"{memory:.1f} GB"


def startup() -> Rows:
    usage, svm = (
        seconds(partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True))
        for words in (["-m", "evosub", "--help"], ["-c", "import sklearn.svm"])
    )
    yield "`evosub --help`, over importing `sklearn.svm`", "at most 0.33×", ratio(usage, svm)


SECTIONS = [evaluation, paper, fixed, tasks, two_jobs, scaling, aloi, startup]

if __name__ == "__main__":
    EvolvedSubspaceClassifier(n_angles=1).fit(*make_sets(3, 3, 5, 6))  # loads the compiled loops
    print("| Work | Target | Measured |\n|---|---|---|")
    with threadpool_limits(1):
        for section in SECTIONS:
            if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for row in section():
                    print("|", " | ".join(row), "|", flush=True)
