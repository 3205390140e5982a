"""`compare`: run every method on every trial."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter
from tqdm.auto import tqdm

from evosub.atomic import PathLike
from evosub.comparison.result import Comparison, Run
from evosub.comparison.splitting import Trial, plan
from evosub.estimators.evolved import generator
from evosub.fingerprints import check_same, describe, digest
from evosub.geometry.sets import Array, check_labels, check_sets
from evosub.parallel import Workers, one_blas_thread
from evosub.search.checkpoint import OVERHEAD
from evosub.search.folds import Piece
from evosub.search.parts import name_of
from evosub.storage import read_archive, write_archive

VERSION = 1
# Processes take seconds to start. They are called in once this many seconds have been spent, if
# that many seem to be left.
SPENT, LEFT = 1.5, 8.0

Job = tuple[str, int]  # a method and the position of a trial


def compare(
    estimators: Mapping[str, Any],
    X: Iterable[Array],
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_repeats: int | None = None,
    scoring: Any = None,
    baseline: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    verbose: bool = False,
) -> Comparison:
    """Fit and score copies of the named estimators on the same splits and random states.

    Parameters
    ----------
    groups : array of one value per set, or None
        Sets of one group stay on one side of every split, also within estimators that take groups.
    cv : int, scikit-learn splitter, list of (train, test) indices, or None
        None or a number holds out whole sets, or contiguous parts of a class's only set.
    n_repeats : int or None
        If `cv` is None or a number, how often the folds are dealt (3 by default). Otherwise how
        many random states each split is run with (1 by default).
    scoring : a scikit-learn scorer or its name; None means accuracy
    baseline : name or None
        Test every method against this one only. By default all pairs are tested.
    n_jobs : int or None
        How many runs go at once, each on one core. It never changes a score.
    checkpoint : path or None
        Where finished runs are kept. A later call runs only what is missing, and may add methods
        and repeats.
    verbose : bool
        Show a progress bar.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of names to estimators")
    for name, estimator in estimators.items():
        if not (isinstance(name, str) and hasattr(estimator, "get_params")):
            raise ValueError(
                f"estimators must map names to estimators; got {name!r}: {estimator!r}"
            )
    if baseline is not None and baseline not in estimators:
        raise ValueError(f"baseline {baseline!r} is not one of {list(estimators)}")
    if n_repeats is not None:
        check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    sets = check_sets(X)
    classes, labels = check_labels(y, len(sets))
    groups = None if groups is None else np.asarray(groups)
    entropy = int(generator(random_state).integers(2**31))
    trials = plan([*map(len, sets)], labels, groups, cv, n_repeats, entropy)
    study = Study(dict(estimators), sets, classes[labels], groups, trials, get_scorer(scoring))
    jobs = [(name, i) for i in range(len(trials)) for name in estimators]
    done: dict[Job, Run] = {}
    with _keeping(done, checkpoint, study, random_state) as save:
        missing = [job for job in jobs if job not in done]
        with tqdm(total=len(missing), unit="run", leave=False, disable=not verbose) as bar:

            def record(run: Run) -> None:
                done[run.method, run.trial] = run
                save()
                bar.update()

            _execute(study, missing, n_jobs, record)
    measure = "accuracy" if scoring is None else name_of(scoring)
    return Comparison([done[job] for job in jobs], classes, measure, baseline)


def prepared(estimator: Any, random_state: int) -> Any:
    """A copy with this random state at every level, and no checkpoint or workers of its own."""
    fixed = {"random_state": random_state, "checkpoint": None, "n_jobs": None}
    endings = {key: key.rpartition("__")[2] for key in estimator.get_params()}
    return clone(estimator).set_params(**{k: fixed[e] for k, e in endings.items() if e in fixed})


@dataclass
class Study:
    """What a worker needs to turn a job into a run."""

    estimators: dict[str, Any]
    sets: list[Array]
    y: Array
    groups: Array | None
    trials: list[Trial]
    scorer: Any

    def take(self, pieces: list[Piece]) -> tuple[list[Array], Array, float]:
        """The pieces' vectors and labels, and how many whole sets they amount to."""
        sets = [self.sets[i] if rows is None else self.sets[i][rows] for i, rows in pieces]
        amount = sum(len(part) / len(self.sets[i]) for part, (i, _) in zip(sets, pieces))
        return sets, self.y[[piece.owner for piece in pieces]], round(amount, 6)

    def run(self, job: Job) -> Run:
        method, trial = job[0], self.trials[job[1]]
        (train, y_train, n_train), (test, y_test, n_test) = map(self.take, trial.split)
        model = prepared(self.estimators[method], trial.random_state)
        extra: dict[str, Any] = {}
        if self.groups is not None and (keyword := _groups_keyword(model)):
            extra[keyword] = self.groups[[piece.owner for piece in trial.split.training]]
        if peeks := getattr(model, "peeks_at_test_sets", False):
            extra |= {"X_val": test, "y_val": y_test}
        try:
            with parallel_config(backend="sequential"), one_blas_thread():
                start = time.perf_counter()
                predicted = np.asarray(model.fit(train, y_train, **extra).predict(test))
                seconds = time.perf_counter() - start
                right = predicted.astype(object) == y_test.astype(object)
                score = float(self.scorer(model, test, y_test) if self.scorer else right.mean())
            if not np.isfinite(score):
                raise ValueError(f"its score is {score}")
        except Exception as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"{method} failed on split {trial.number}: {error}") from error
        numbers = {label: i for i, label in enumerate(np.unique(self.y).tolist())}
        final = model[-1] if isinstance(model, Pipeline) else model
        return Run(
            method=method,
            split=trial.number,
            random_state=trial.random_state,
            score=score,
            seconds=seconds,
            evaluations=getattr(final, "n_evaluations_", 0),
            n_train=n_train,
            n_test=n_test,
            held_out=not peeks,
            trial=job[1],
            truth=[numbers[label] for label in y_test.tolist()],
            predicted=[numbers.get(label, -1) for label in predicted.tolist()],
            fitness=name_of(final.fitness) if hasattr(final, "fitness") else "",
            curve=[row["best"] for row in final.history_] if hasattr(final, "best_") else [],
        )


def _groups_keyword(model: Any) -> str | None:
    """The keyword by which `fit` takes groups: its own, a last step's, or a grid search's."""
    if isinstance(model, Pipeline):
        inner = _groups_keyword(model[-1])
        return inner and f"{model.steps[-1][0]}__{inner}"
    splitter = get_routing_for_object(getattr(model, "cv", None))
    wanted = has_fit_parameter(model, "groups") or splitter.consumes("split", ["groups"])
    return "groups" if wanted else None


def _execute(
    study: Study, jobs: list[Job], n_jobs: int | None, record: Callable[[Run], None]
) -> None:
    """Run the jobs on the user's joblib backend; without one, in place or in processes.

    Breeding is Python code that holds the GIL, so threads gain too little on whole runs.
    """
    backends = {type(get_active_backend(prefer=kind)[0]) for kind in ("threads", "processes")}
    chosen, alone = len(backends) == 1, effective_n_jobs(n_jobs) == 1
    start, jobs, seconds = time.perf_counter(), list(jobs), dict[str, float]()
    while jobs and (alone or not chosen):
        usual = sum(seconds.values()) / max(1, len(seconds))
        left = sum(seconds.get(method, usual) for method, _ in jobs)
        if not alone and len(jobs) > 1 and time.perf_counter() - start > SPENT and left > LEFT:
            break
        record(run := study.run(jobs.pop(0)))
        seconds[run.method] = run.seconds
    if jobs:
        with (
            parallel_config() if chosen else parallel_config(backend="loky"),
            Workers(study, n_jobs, return_as="generator_unordered") as workers,
        ):
            for run in workers.each(Study.run, jobs):
                record(run)


@contextmanager
def _keeping(
    done: dict[Job, Run], path: PathLike | None, study: Study, random_state: Any
) -> Iterator[Callable[[], None]]:
    """Fill `done` from the checkpoint, and give the function that saves it when that is due."""
    if path is None:
        yield lambda: None
        return
    settings = {
        "the data X": digest(study.sets),
        "the data y": digest([study.y]),
        "the data groups": digest([study.groups]),
        "random_state": describe(random_state),
        "scoring": describe(study.scorer),
    }
    for name, estimator in study.estimators.items():
        model = prepared(estimator, 0)
        settings[f"the class of {name}"] = type(model).__name__
        settings |= {f"{k} of {name}": describe(v) for k, v in model.get_params(False).items()}
    trials = [f"{trial.fingerprint}/{trial.random_state}" for trial in study.trials]
    if Path(path).exists():
        stored = read_archive(path, "comparison", VERSION)
        check_same(path, stored["settings"], settings)
        for i, (was, now) in enumerate(zip(stored["trials"], trials)):
            check_same(path, {f"cv's split {i}": was}, {f"cv's split {i}": now})
        settings, trials = stored["settings"] | settings, max(stored["trials"], trials, key=len)
        done |= {(run.method, run.trial): run for run in map(Run._make, stored["runs"])}
    due = 0.0

    def save(force: bool = False) -> None:
        nonlocal due
        if (start := time.perf_counter()) >= due or force:
            content = {"settings": settings, "trials": trials, "runs": [*done.values()]}
            write_archive(path, "comparison", VERSION, content)
            due = start + (time.perf_counter() - start) / OVERHEAD

    try:
        yield save
    finally:
        if done:
            save(force=True)
