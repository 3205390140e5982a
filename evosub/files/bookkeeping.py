"""Refuse a table's bookkeeping columns, and name the options that leave them out or keep them."""

import numpy as np

from evosub.files.options import Options, flag
from evosub.geometry.bookkeeping import complaint, find_bookkeeping


def needs_check(names: list[str], options: Options) -> bool:
    """Tell whether to check columns. Those that a user lists or a model expects are trusted."""
    return not options.features and not (options.query and len(names) == options.vector_length)


def check_features(
    names: list[str], values: np.ndarray, sets: np.ndarray, labels: np.ndarray | None
) -> None:
    """Refuse bookkeeping columns. ``sets`` and ``labels`` number each row's set and class."""
    if found := find_bookkeeping(zip(names, values.T), len(names), sets, labels):
        raise ValueError(
            f"{complaint(found)}; leave it out with {flag('ignore')} or list the {flag('features')}"
        )
