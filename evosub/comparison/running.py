"""`compare`: run every method on every trial."""

import time
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from evosub.comparison.checkpoint import keeping
from evosub.comparison.result import Comparison, Run
from evosub.comparison.splitting import Material, plan
from evosub.comparison.study import Job, Study
from evosub.estimators.evolved import generator
from evosub.geometry.sets import Array, SetError, check_sets
from evosub.model.atomic import PathLike
from evosub.search.copies import find_copies
from evosub.search.labels import check_labels
from evosub.search.parallel import Workers
from evosub.search.parts import name_of

# Processes take seconds to start. They are called in once this many seconds have been spent, if
# that many seem to be left.
SPENT, LEFT = 1.5, 8.0


def compare(
    estimators: Mapping[str, Any],
    X: Iterable[Array],
    y: Any,
    *,
    groups: Any = None,
    views: Mapping[str, Iterable[Array]] | None = None,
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
    views : dict of name to sets, or None
        The same sets in another form, such as in colour, which the named methods get in place of X.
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
    sets = check_sets(X, blank=True)
    own = {name: check_sets(view, blank=True) for name, view in (views or {}).items()}
    for name, view in own.items():
        if name not in estimators:
            raise ValueError(f"the view {name!r} is not one of {list(estimators)}")
        if [*map(len, view)] != [*map(len, sets)]:
            raise ValueError(f"the view {name!r} must have as many sets and vectors as X has")
    classes, labels = check_labels(y, len(sets))
    groups = None if groups is None else np.asarray(groups)
    entropy = int(generator(random_state).integers(2**31))
    copies = find_copies(sets, labels)
    blank = np.array([not values.any() for values in sets])
    if hopeless := np.flatnonzero(~np.isin(labels, labels[~blank])).tolist():
        raise SetError(hopeless[0], " is all zeros, and its class has no other kind of set")
    trials = plan(Material(sets, labels, groups, copies, blank), cv, n_repeats, entropy)
    scorer = get_scorer(scoring)
    study = Study(dict(estimators), sets, classes[labels], groups, copies, trials, scorer, own)
    jobs = [(name, i) for i in range(len(trials)) for name in estimators]
    done: dict[Job, Run] = {}
    with keeping(done, checkpoint, study, random_state) as save:
        missing = [job for job in jobs if job not in done]
        with tqdm(total=len(missing), unit="run", leave=False, disable=not verbose) as bar:

            def record(run: Run) -> None:
                done[run.method, run.trial] = run
                save()
                bar.update()

            _execute(study, missing, n_jobs, record)
    measure = "accuracy" if scoring is None else name_of(scoring)
    return Comparison([done[job] for job in jobs], classes, measure, baseline, int(blank.sum()))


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
            Workers(study, n_jobs, streaming=True) as workers,
        ):
            for run in workers.each(Study.run, jobs):
                record(run)
