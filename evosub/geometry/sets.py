"""Checking users' sets and labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils.validation import column_or_1d

Array = NDArray[Any]
LARGEST = 1e100  # squares of larger values, or of smaller ones than its inverse, leave float64


def check_sets(X: Iterable[Any], n_features: int | None = None) -> list[Array]:
    """Return the sets as arrays, without copying, or raise an error that names the bad one."""
    if issparse(X) or isinstance(X, str) or not isinstance(X, Iterable):
        raise ValueError(f"X must be a sequence of sets, not {type(X).__name__}")
    sets = [_check_set(values, f"set {i}") for i, values in enumerate(X)]
    if not sets:
        raise ValueError("X holds no sets")
    source = "set 0 has" if n_features is None else "the model expects"
    n_features = n_features or sets[0][0].size
    for i, values in enumerate(sets):
        if values[0].size != n_features:
            raise ValueError(f"set {i} has {values[0].size} features, but {source} {n_features}")
    return sets


def check_labels(y: Any, n_sets: int) -> tuple[Array, Array]:
    """The sorted classes, and each set's class number."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    if len(y) != n_sets:
        raise ValueError(f"X has {n_sets} sets, but y has {len(y)} labels")
    if y.dtype.kind in "fO" and (missing := [i for i, v in enumerate(y) if v is None or v != v]):
        raise ValueError(f"set {missing[0]} has no label")
    if y.dtype.kind == "f" and (y % 1 != 0).any():
        raise ValueError("Unknown label type: continuous; y must hold classes")
    try:
        classes, numbers = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes text and numbers") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; at least two are needed")
    return classes, numbers


def flatten(sets: Iterable[Array]) -> list[Array]:
    """Give every set the shape (n_vectors, n_features)."""
    return [values.reshape(len(values), -1) for values in sets]


def _check_set(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufc":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if array.ndim < 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but a set is (n_vectors, n_features) or "
            "(n_images, height, width); pass one set as [set], and single vectors to "
            "SubspaceClassifier"
        )
    peak = float(array.max())
    if array.dtype.kind not in "bu":
        peak = max(peak, -float(array.min()))
    if not np.isfinite(peak):
        raise ValueError(f"{name} contains NaN or infinity")
    if peak == 0:
        raise ValueError(f"{name} is all zeros, so it spans no subspace")
    if not 1 / LARGEST < peak < LARGEST:
        raise ValueError(f"{name} has values of size {peak:.0e}; rescale it")
    return array
