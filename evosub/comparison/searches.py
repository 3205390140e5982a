"""The searches inside a study's methods: their budgets, their controls, and watching them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from evosub.estimators.auto import AutoSubspaceClassifier
from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.geometry.sets import Array
from evosub.search.loop import Callback, Search

RANDOM, UNEVOLVED = "random search", "unevolved"
SEARCHES = EvolvedSubspaceClassifier | AutoSubspaceClassifier
N_POINTS = 8  # the most generations at which a run's held-out accuracy is measured


def searches_in(value: Any) -> Iterator[Any]:
    """The searches that fitting `value` would run, also in pipelines and parameter grids."""
    if isinstance(value, SEARCHES):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from searches_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        yield from searches_in(value.get_params(deep=False))


def with_budget(estimator: Any, max_evaluations: int) -> Any:
    """A copy in which every search has this budget."""
    estimator = clone(estimator)
    for search in searches_in(estimator):
        search.max_evaluations = max_evaluations
    return estimator


def controlled(estimators: Mapping[str, Any], baseline: str | None) -> str:
    """The method that the controls are made from: the baseline, or else the first that searches."""
    searching = [
        name
        for name, estimator in estimators.items()
        if name not in (RANDOM, UNEVOLVED) and list(searches_in(estimator))
    ]
    if not searching:
        raise ValueError("controls need a method that searches, to take their settings from")
    return baseline if baseline in searching else searching[0]


def controls_for(estimators: Mapping[str, Any], baseline: str | None) -> dict[str, Any]:
    """Random search and the unevolved population, with the settings of the `controlled` method."""
    if taken := {RANDOM, UNEVOLVED} & estimators.keys():
        raise ValueError(f"{min(taken)!r} is the name of a control; give your method another")
    original = estimators[controlled(estimators, baseline)]
    random, unevolved = clone(original), clone(original)
    for search in searches_in(random):
        search.strategy = "random"
    for search in searches_in(unevolved):
        _add_callback(search, _stop_at_once)
    return {RANDOM: random, UNEVOLVED: unevolved}


def _stop_at_once(search: Search) -> str:
    return UNEVOLVED


def _add_callback(search: Any, callback: Callback) -> None:
    """Auto has no callbacks of its own, and takes those of its `search`."""
    if isinstance(search, AutoSubspaceClassifier):
        search.search = search.search or EvolvedSubspaceClassifier()
        search = search.search
    own = [search.callbacks] if callable(search.callbacks) else [*(search.callbacks or ())]
    search.callbacks = [*own, callback]


class Log:
    """What the searches of one fit did. It is shown no test set, and it stops no search."""

    def __init__(self, keeps_states: bool) -> None:
        self.keeps_states = keeps_states
        self.evaluations: list[int] = []  # of each search
        self.states: list[Any] = []  # of the latest search, after each generation

    def note(self, search: Search) -> None:
        if search.generation == 0:
            self.evaluations.append(0)
            self.states = []
        self.evaluations[-1] = spent = len(search.evaluator.cache)
        if self.keeps_states and search.ranking:
            state = SimpleNamespace(evaluator=search.evaluator, population=[], history=[])
            state.ranking, state.front = deepcopy((search.ranking, list(search.front)))
            state.recent, state.lineage, state.spent = list(search.recent), [], spent
            self.states.append(state)


# Meta-estimators copy their parts, callbacks included, so the log is found through the context.
_LOG: ContextVar[Log] = ContextVar("log")


def _note(search: Search) -> None:
    if log := _LOG.get(None):
        log.note(search)


@contextmanager
def watching(model: Any, log: Log) -> Iterator[None]:
    """Let the searches in `model`, which is changed, report to the log."""
    for search in searches_in(model):
        _add_callback(search, _note)
    token = _LOG.set(log)
    try:
        yield
    finally:
        _LOG.reset(token)


def held_out_curve(fitted: Any, log: Log, test: list[Array], y: Array) -> list[list[float]]:
    """Evaluations, best fitness and test accuracy of the models that earlier stops would give.

    The search is over by now, so nothing that is found here can reach it.
    """
    search, points = getattr(fitted, "search_", fitted), []
    states = list({state.spent: state for state in log.states}.values())
    for i in np.unique(np.linspace(0, len(states) - 1, N_POINTS).round()).astype(int):
        earlier, model = copy(search), copy(fitted)
        if i < len(states) - 1:
            earlier._keep(states[i], search._is_weighted())
            model.model_ = earlier.model_
        right = model.predict(test).astype(object) == y.astype(object)
        points.append([states[i].spent, states[i].ranking[0].fitness.values[0], right.mean()])
    return points


def births(fitted: Any) -> list[list[Any]]:
    """The lineage in brief: rows of generation, operators, whether improved, and how many."""
    lineage = getattr(getattr(fitted, "search_", fitted), "lineage_", ())
    counts = Counter(
        (row["generation"], tuple(row["operators"]), bool(row["improved"]))
        for row in lineage
        if row["operators"]
    )
    return [[when, list(operators), won, n] for (when, operators, won), n in counts.items()]
