"""Handing groups to every part of a scikit-learn model that splits its training sets."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from evosub.geometry.dealing import count_groups
from evosub.geometry.sets import Array


def fit_with_groups(model: Any, X: list[Array], y: Array, groups: Array, **params: Any) -> Any:
    """Fit `model` so that the groups reach every estimator and splitter in it that can use them.

    The model is changed in place. Only scikit-learn's metadata routing reaches nested estimators,
    so it is switched on during such a fit.
    """
    if has_fit_parameter(model, "groups"):
        return model.fit(X, y, groups=groups, **params)
    with config_context(enable_metadata_routing=True):
        if _ask_for_groups(model):
            return model.fit(X, y, groups=groups, **params)
    return model.fit(X, y, **params)


def _ask_for_groups(value: Any, searched: bool = False) -> bool:
    """Make everything in `value` that can use groups request them, and tell whether anything does.

    `searched` is true inside an estimator that cross-validates, such as a grid search.
    """
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return sum(_ask_for_groups(item, searched) for item in items) > 0
    if isinstance(value, type | FrozenEstimator) or not hasattr(value, "get_metadata_routing"):
        return False
    if not hasattr(value, "fit"):
        return False
    if has_fit_parameter(value, "groups"):
        value.set_fit_request(groups=True)
        return True
    if isinstance(value, StackingClassifier):
        # It cannot split by group, and would pass the groups to a final estimator that takes none.
        for part in value.get_params().values():
            if hasattr(part, "set_fit_request") and has_fit_parameter(part, "groups"):
                part.set_fit_request(groups=False)
        return False
    if searched and isinstance(value, Pipeline):
        value.steps = [("groups-taker", _GroupsTaker()), *value.steps]
    router = get_routing_for_object(value)
    if not isinstance(router, MetadataRouter):
        return False
    # An estimator that makes its own splits must keep the groups together in those too.
    splits = "splitter" in dict(router) and (
        _is_count(value.cv) or hasattr(value.cv, "get_n_splits")
    )
    if splits and not get_routing_for_object(value.cv).consumes("split", ["groups"]):
        value.cv = _ByGroup(value.cv)
    return _ask_for_groups(value.get_params(deep=False), searched or splits) or splits


def _is_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral)


class _GroupsTaker(FunctionTransformer):
    """A pipeline step that accepts groups and does nothing.

    A grid search may swap a step that takes groups for one that does not. Routing raises an error
    if no step takes them, and this step prevents that.
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        return self

    def transform(self, X: Any) -> Any:
        return X


class _ByGroup(BaseCrossValidator):
    """A splitter that applies `cv` to whole groups, so that no split divides a group."""

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, cv: Any) -> None:
        self.cv = cv

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        labels = np.unique(y, return_inverse=True)[1]
        _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
        if _is_count(self.cv):
            counts = count_groups(labels, numbers)
            if counts.max() < 2:
                raise ValueError(
                    "its own splits need a class with two groups among the training sets"
                )
            n_folds = min(self.cv or 5, counts[counts > 1].min())
            yield from StratifiedGroupKFold(n_folds).split(labels, labels, numbers)
            return
        for sides in self.cv.split(first, labels[first]):
            training, test = (np.flatnonzero(np.isin(numbers, side)) for side in sides)
            yield training, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y, groups))
