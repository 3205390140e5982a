"""Finding the searches inside a method, to set their budget and to record what they do.

This module also makes the two *controls*, which show whether evolution helps. One searches at
random, and the other stops after its first population.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from evosub.estimators.auto import AutoSubspaceClassifier
from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.geometry.sets import Array
from evosub.search.election import Candidates, Election
from evosub.search.loop import Callback, Search

RANDOM, UNEVOLVED = "random search", "unevolved"
SEARCHES = EvolvedSubspaceClassifier | AutoSubspaceClassifier
N_POINTS = 8  # A run's test accuracy is measured at no more than this many generations.


def parts_in(value: Any, closed: Any = ()) -> Iterator[Any]:
    """Yield an estimator and all that its settings hold, also in pipelines and parameter grids.

    The settings of instances of `closed` are not looked into. A frozen estimator is skipped,
    because it is never fitted again.
    """
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_in(item, closed)
    elif not isinstance(value, type | FrozenEstimator):
        yield value
        if hasattr(value, "get_params") and not isinstance(value, closed):
            yield from parts_in(value.get_params(deep=False), closed)


def searches_in(value: Any) -> Iterator[Any]:
    """Yield the searches that fitting `value` would run."""
    return (part for part in parts_in(value, SEARCHES) if isinstance(part, SEARCHES))


def with_budget(estimator: Any, max_evaluations: int) -> Any:
    """A copy in which every search has this budget."""
    estimator = clone(estimator)
    for search in searches_in(estimator):
        search.max_evaluations = max_evaluations
    return estimator


def controlled(estimators: Mapping[str, Any], baseline: str | None) -> str:
    """Name the method that the controls copy: the baseline or, failing that, the first search."""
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
    """Add a callback to a search. Auto has no such parameter, so it goes to Auto's `search`."""
    if isinstance(search, AutoSubspaceClassifier):
        search.search = search.search or EvolvedSubspaceClassifier()
        search = search.search
    own = [search.callbacks] if callable(search.callbacks) else [*(search.callbacks or ())]
    search.callbacks = [*own, callback]


class State(NamedTuple):
    """A search as it was after one generation, when it had `spent` this many evaluations."""

    spent: int
    candidates: Candidates
    election: Election


class Log:
    """A record of what the searches of one fit did. It sees no test set and stops no search.

    `evaluations` has the number of candidates that each search scored. With `keeps_states`,
    `states` has a snapshot of the latest search after each generation, from which `held_out_curve`
    builds the model that stopping there would have given.
    """

    def __init__(self, keeps_states: bool) -> None:
        self.keeps_states = keeps_states
        self.evaluations: list[int] = []
        self.states: list[State] = []

    def note(self, search: Search) -> None:
        if search.generation == 0:
            self.evaluations.append(0)
            self.states = []
        self.evaluations[-1] = spent = len(search.evaluator.cache)
        if self.keeps_states and search.ranking:
            # The search never changes its recent candidates, so only the others need copying.
            champions, recent, front = search.candidates
            candidates = Candidates(deepcopy(champions), recent, deepcopy(front))
            self.states.append(State(spent, candidates, search.election))


# A meta-estimator clones its parts with their callbacks, so a callback that held the log would
# write to a copy of it. The callback finds the log in this variable instead.
_LOG: ContextVar[Log] = ContextVar("log")


def _note(search: Search) -> None:
    if log := _LOG.get(None):
        log.note(search)


@contextmanager
def watching(model: Any, log: Log) -> Iterator[None]:
    """Make the searches in `model` report to the log. This adds a callback to each, in place."""
    for search in searches_in(model):
        _add_callback(search, _note)
    token = _LOG.set(log)
    try:
        yield
    finally:
        _LOG.reset(token)


def held_out_curve(fitted: Any, log: Log, test: list[Array], y: Array) -> list[list[float]]:
    """Test the models that stopping the search earlier would have given.

    Each row has the evaluations so far, the best fitness and the test accuracy. The search is over
    by now, so the test sets cannot steer it.
    """
    states, points = list({state.spent: state for state in log.states}.values()), []
    for i in np.unique(np.linspace(0, len(states) - 1, N_POINTS).round()).astype(int):
        (spent, candidates, election), model = states[i], copy(fitted)
        if i < len(states) - 1:
            model.model_ = election.seat(*election.choose(candidates)).model
        right = model.predict(test).astype(object) == y.astype(object)
        points.append([spent, candidates.champions[0].fitness.values[0], right.mean()])
    return points


def births(fitted: Any) -> list[list[Any]]:
    """Count a search's children, so that a run need not keep its whole lineage.

    Each row has a generation, a list of operators, whether the children beat their parents, and how
    many such children there were.
    """
    lineage = getattr(getattr(fitted, "search_", fitted), "lineage_", ())
    counts = Counter(
        (row["generation"], tuple(row["operators"]), bool(row["improved"]))
        for row in lineage
        if row["operators"]
    )
    return [[when, list(operators), won, n] for (when, operators, won), n in counts.items()]
