"""Checking users' labels."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from evosub.geometry.sets import Array, SetError


def check_labels(y: Any, n_sets: int) -> tuple[Array, Array]:
    """The sorted classes, and each set's class number."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    if len(y) != n_sets:
        raise ValueError(f"X has {n_sets} sets, but y has {len(y)} labels")
    if y.dtype.kind in "fO" and (missing := [i for i, v in enumerate(y) if v is None or v != v]):
        raise SetError(missing[0], " has no label")
    if y.dtype.kind == "f" and (y % 1 != 0).any():
        raise ValueError("Unknown label type: continuous; y must hold classes")
    try:
        classes, numbers = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes text and numbers") from None
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; at least two are needed")
    return classes, numbers
