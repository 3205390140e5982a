"""`compare`: run every method on every trial."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Integral, Real
from typing import Any

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from evosub.comparison import inputs
from evosub.comparison.checkpoint import ONLY, opened, resume
from evosub.comparison.design import design_of
from evosub.comparison.ranking import Ranking
from evosub.comparison.result import Comparison, Run
from evosub.comparison.searches import RANDOM, UNEVOLVED, controlled, controls_for, with_budget
from evosub.comparison.splitting import plan
from evosub.comparison.statistics import MARGIN
from evosub.comparison.study import Job, Study
from evosub.estimators.evolved import generator
from evosub.geometry.sets import SetError
from evosub.model.atomic import PathLike
from evosub.search.parallel import Workers
from evosub.search.parts import name_of

# Processes take seconds to start. They are called in once this many seconds have been spent, if
# that many seem to be left.
SPENT, LEFT = 1.5, 8.0


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    views: Mapping[str, Any] | None = None,
    cv: Any = None,
    n_repeats: int | None = None,
    scoring: Any = None,
    baseline: str | None = None,
    margin: float = MARGIN,
    max_evaluations: int | None = None,
    controls: bool = False,
    curves: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    verbose: bool = False,
) -> Any:
    """Fit and score copies of the named estimators on the same splits and random states.

    Parameters
    ----------
    estimators : dict of str to estimator
        The methods to compare, by name.
    X, y : sets and their labels; or without y, a data set or a dict of names to data sets
        A data set is a SetData, (X, y) or (X, y, groups), which `cv` splits; a pair (train, test)
        of these; or a list of such pairs.
    groups : array of one value per set, or None
        Sets of one group stay on one side of every split, also within estimators that take groups.
    views : dict of name to sets, or None
        The same sets in another form, such as in colour, which the named methods get in place of X.
        A view may also have the form of its data set. With a dict of data sets, this is a dict of
        their names to such dicts.
    cv : int, scikit-learn splitter, list of (train, test) indices, or None
        None or a number holds out whole sets, or contiguous parts of a class's only set.
    n_repeats : int, default=None
        If `cv` is None or a number, how often the folds are dealt (3 by default). Otherwise how
        many random states each split is run with (1 by default), as for fixed test parts.
    scoring : a scikit-learn scorer or its name; None means accuracy
    baseline : name, default=None
        Test every method against this one only. By default all pairs are tested.
    margin : float, default=0.01
        The largest difference in score that does not matter; see the verdict "equivalent".
    max_evaluations : int, default=None
        The budget of every search, also of those inside other estimators.
    controls : bool, default=False
        Add "random search" and "unevolved", with the other settings of the baseline if that
        searches, and otherwise of the first method that does.
    curves : bool, default=False
        After each search, measure the test accuracy that stopping earlier would have given.
    random_state : int, default=0
        Decides the splits, and the random states that the estimators are given.
    n_jobs : int, default=None
        How many runs go at once, each on one core. It never changes a score.
    checkpoint : path, default=None
        Where finished runs are kept. A later call runs only what is missing, and may add methods,
        repeats and data sets.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Comparison, or a Ranking for a dict of data sets

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, compare, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> methods = {"lines": MutualSubspaceClassifier(1), "planes": MutualSubspaceClassifier(2)}
    >>> result = compare(methods, train.sets, train.labels, cv=2, n_repeats=1)
    >>> result.summary.index.tolist()
    ['lines', 'planes']
    """
    estimators = _methods(estimators, baseline, max_evaluations, controls)
    check_scalar(margin, "margin", Real, min_val=0)
    if n_repeats is not None:
        check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    entropy, scorer = int(generator(random_state).integers(2**31)), get_scorer(scoring)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    studies: dict[str, tuple[inputs.DataSet, Study]] = {}
    for name, (given, own) in _data_sets(X, y, groups, views or {}).items():
        with _naming(name):
            if unknown := own.keys() - estimators.keys():
                raise ValueError(f"the view {min(unknown)!r} is not one of {list(estimators)}")
            data = inputs.read(given, _with_controls(own, estimators, baseline, controls))
            sets, labels, _, copies, _ = data.material
            trials = plan(data.material, data.fixed or cv, n_repeats, entropy)
            known = sets, data.classes[labels], data.groups, copies, trials, scorer, data.views
            design = design_of(data.material, trials)
            studies[name] = data, Study(estimators, *known, design, curves)

    measure, comparisons = "accuracy" if scoring is None else name_of(scoring), {}
    total = len(estimators) * sum(len(study.trials) for _, study in studies.values())
    bar = tqdm(total=total, unit="run", leave=False, disable=not verbose)
    with bar, opened(checkpoint) as store:
        for name, (data, study) in studies.items():
            with _naming(name):
                runs = _complete(
                    study,
                    partial(resume, store=store, entry=name, random_state=random_state),
                    n_jobs,
                    bar,
                )
            n_blank = int(data.material.blank.sum())
            comparisons[name] = Comparison(
                runs, data.classes, measure, baseline, n_blank, study.design, margin
            )
    return Ranking(comparisons, baseline, margin) if isinstance(X, Mapping) else comparisons[ONLY]


def _methods(
    estimators: Any, baseline: str | None, max_evaluations: int | None, controls: bool
) -> dict[str, Any]:
    """The checked estimators with their budget, and then the controls."""
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of names to estimators")
    for name, estimator in estimators.items():
        if not (isinstance(name, str) and hasattr(estimator, "get_params")):
            raise ValueError(
                f"estimators must map names to estimators; got {name!r}: {estimator!r}"
            )
    methods = dict(estimators)
    if max_evaluations is not None:
        check_scalar(max_evaluations, "max_evaluations", Integral, min_val=1)
        methods = {name: with_budget(one, max_evaluations) for name, one in methods.items()}
    if controls:
        methods |= controls_for(methods, baseline)
    if baseline is not None and baseline not in methods:
        raise ValueError(f"baseline {baseline!r} is not one of {list(methods)}")
    return methods


def _with_controls(
    views: Mapping[str, Any], methods: dict[str, Any], baseline: str | None, controls: bool
) -> dict[str, Any]:
    """The controls see the data as the method does whose settings they have."""
    if controls and (original := controlled(methods, baseline)) in views:
        view = views[original]
        view = list(view) if isinstance(view, Iterator) else view
        return {**views, **dict.fromkeys([original, RANDOM, UNEVOLVED], view)}
    return dict(views)


def _data_sets(X: Any, y: Any, groups: Any, views: Mapping[str, Any]) -> dict[str, Any]:
    """Each data set with its views, by name."""
    if y is not None and not isinstance(X, Mapping):
        return {ONLY: (inputs.Labelled(X, y, groups), views)}
    if y is not None or groups is not None:
        raise ValueError("a data set holds its own labels and groups, as in (X, y, groups)")
    if not isinstance(X, Mapping):
        return {ONLY: (X, views)}
    if not X or not all(isinstance(name, str) and name for name in X):
        raise ValueError("the data sets must be a dict of names to data sets")
    if not all(name in X and isinstance(own, Mapping) for name, own in views.items()):
        raise ValueError(f"views must map data sets, of {list(X)}, to dicts of methods to views")
    return {name: (data, views.get(name, {})) for name, data in X.items()}


@contextmanager
def _naming(data_set: str) -> Iterator[None]:
    """Begin an error's message with the data set that it is about."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if data_set != ONLY and isinstance(error, SetError):
            error.args = f"{data_set}: ", *error.args
        elif data_set != ONLY:
            error.args = (f"{data_set}: {error}",)
        raise


def _complete(study: Study, resume: Callable[..., Any], n_jobs: int | None, bar: Any) -> list[Run]:
    """All runs of one data set: those that are stored, and the rest."""
    jobs = [(name, i) for i in range(len(study.trials)) for name in study.estimators]
    done: dict[Job, Run] = {}
    save = resume(done, study=study)
    missing = [job for job in jobs if job not in done]
    bar.total -= len(jobs) - len(missing)

    def record(run: Run) -> None:
        done[run.method, run.trial] = run
        save()
        bar.update()

    _execute(study, missing, n_jobs, record)
    return [done[job] for job in jobs]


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
