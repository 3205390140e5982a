"""`compare`: run every method on every trial."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from numbers import Integral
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
from evosub.comparison.statistics import MARGIN, check_margin
from evosub.comparison.study import Job, Study
from evosub.estimators.evolved import generator
from evosub.geometry.sets import SetError
from evosub.model.atomic import PathLike
from evosub.search.parallel import Workers
from evosub.search.parts import name_of

# Worker processes take seconds to start, so runs begin in this process. They move to workers once
# SPENT seconds have passed, if more than LEFT seconds of work seem to remain.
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
    """Compare estimators on the same splits and random states, and test their differences.

    Each estimator is cloned, fitted and scored on every split. One such fit is a *run*. Your own
    estimators are left unfitted.

    Parameters
    ----------
    estimators : dict of str to estimator
        The methods to compare, by name. Any scikit-learn classifier that takes sets will do.
    X : sequence of arrays, data set, or dict of str to data set
        With `y`, the sets, each of shape (n_vectors, n_features) or (n_images, height, width).
        Without `y`, a data set: a `SetData`, ``(X, y)`` or ``(X, y, groups)``, which `cv` splits.
        A pair ``(train, test)`` of those is a data set with one fixed split, and a list of pairs
        has several. A dict names several data sets, over which the methods are ranked.
    y : array-like of shape (n_sets,), default=None
        The label of each set.
    groups : array-like of shape (n_sets,), default=None
        Sets with the same value, such as the recordings of one person, stay on one side of every
        split. Estimators that take groups are given them too.
    views : dict of str to sequence of arrays, default=None
        For some methods, by name, the same sets in another form, such as in colour. Such a method
        gets its view in place of X. A view may also be given in the form of its data set. With
        several data sets, write ``{data_set: {method: view}}``.
    cv : int, scikit-learn splitter, or list of (train, test) indices, default=None
        How to split a data set that has no fixed split. A number is that many folds of whole sets,
        and None is up to five. If a class has only one set, contiguous parts of it are held out.
    n_repeats : int, default=None
        If `cv` is None or a number, how often the cross-validation is repeated with new folds, and
        None means 3. With your own or fixed splits, how many random states each is run with, and
        None means 1.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name. None means accuracy.
    baseline : str, default=None
        The method that the others are tested against. None tests all pairs.
    margin : float, default=0.01
        Two methods are "equivalent" if their scores are shown to differ by at most this.
    max_evaluations : int, default=None
        How many candidates every search may score, including searches inside other estimators.
        None leaves each search its own setting.
    controls : bool, default=False
        Add two methods that show whether evolution helps: "random search", and "unevolved", which
        stops after its first population. Their other settings are those of the baseline if that
        searches, and otherwise of the first method that does.
    curves : bool, default=False
        After each search, measure the test accuracy that stopping earlier would have given.
    random_state : int, Generator, RandomState or None, default=0
        Decides the splits, and the random states that replace those of the estimators.
    n_jobs : int, default=None
        How many runs go at once, each on one core, as in joblib. It never changes a score.
    checkpoint : path-like, default=None
        A file in which finished runs are kept. A later call runs only what is missing, and may add
        methods, repeats and data sets.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Comparison or Ranking
        A `Ranking` if X is a dict of data sets, and otherwise a `Comparison`.

    See Also
    --------
    Comparison : Describes the tests on one data set, with their references.
    Ranking : Describes the tests over several data sets.
    paired_differences : Tests a table of scores that you already have.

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
    check_margin(margin)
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
    """Check the estimators, give their searches the budget, and add the controls if asked to."""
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
    """If the method that the controls are made from has a view, give them that view too."""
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
    """Return all the runs on one data set, running those that the checkpoint does not have."""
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
    """Run the jobs, and pass each finished run to `record`.

    If the user has chosen a joblib backend, the jobs go to it. Otherwise they start in this
    process, and move to worker processes if that seems worth their start-up time. Threads would
    gain too little, because breeding is Python code that holds the GIL.
    """
    # joblib ignores `prefer` if the user has chosen a backend, so both answers are then the same.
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
