"""How much each unit of the test sets adds to a run's score, which shows the score's error."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cache, wraps
from typing import Any

import numpy as np

from evosub.geometry.sets import Array

N_BLOCKS = 20  # a scorer is called once for each block of units


def on_accuracy(right: Array, units: Array) -> dict[int, float]:
    """For each unit, how far its sets move the accuracy away from the mean."""
    sums = np.bincount(units, right - right.mean()) / len(right)
    return {unit: sums[unit] for unit in np.unique(units).tolist()}


def on_score(scorer: Any, model: Any, sets: list[Array], y: Array, units: Array) -> list[Any]:
    """The same for any scorer, as pairs of a block of units and its influence, by the jackknife.

    A block is left out, or counted twice if the scorer cannot do without one of its classes.
    """
    blocks, places = units % N_BLOCKS, np.arange(len(sets))
    if len(numbers := np.unique(blocks).tolist()) < 2:
        return [[numbers[0], 0.0]]
    remembering = _remembering(model, sets)
    left_out = [places[blocks != number] for number in numbers]
    doubled = [np.r_[places, places[blocks == number]] for number in numbers]
    for samples, factor in (left_out, 1 / len(numbers) - 1), (doubled, 1 / len(numbers) + 1):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            scores = np.array([scorer(remembering, [sets[i] for i in s], y[s]) for s in samples])
            if np.isfinite(scores).all():
                return [*map(list, zip(numbers, (factor * (scores - scores.mean())).tolist()))]
    return []


def _remembering(model: Any, sets: list[Array]) -> Any:
    """A copy of the model that answers for each of these sets only once."""
    places = {id(values): i for i, values in enumerate(sets)}

    def remembered(method: Callable[..., Any]) -> Callable[..., Any]:
        answers = cache(lambda: np.asarray(method(sets)))

        @wraps(method)
        def answer(X: Any) -> Any:
            asked = [places.get(id(values), -1) for values in X]
            return method(X) if -1 in asked else answers()[asked]

        return answer

    twin = copy(model)
    for name in "predict", "predict_proba", "decision_function":
        if hasattr(model, name):
            vars(twin)[name] = remembered(getattr(model, name))
    return twin
