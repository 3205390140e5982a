"""The forms in which `compare` takes a data set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evosub.comparison.splitting import Material
from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.sets import Array, SetError, check_sets
from evosub.search.copies import find_copies
from evosub.search.labels import check_labels

FORMS = "SetData, (X, y), (X, y, groups), a pair (train, test) of these, or a list of such pairs"


class Labelled(NamedTuple):
    """Sets with their labels and groups: a whole data set, or one training or test part of it."""

    sets: Any
    y: Any
    groups: Any = None


@dataclass
class DataSet:
    """A checked data set, with all its sets in one list.

    If the user gave pairs of a training and a test part, those parts follow each other in the list,
    and `fixed` has the indices of each pair. Otherwise `fixed` is empty, and `cv` makes the splits.
    `groups` is what the estimators are given, so it is None if only test parts have groups. A
    *view* is the same sets in another form, such as in colour, for the method that it is named
    after.
    """

    material: Material
    classes: Array
    views: dict[str, list[Array]]
    fixed: list[tuple[range, range]]
    groups: Array | None


def read(data: Any, views: Mapping[str, Any]) -> DataSet:
    """Check a data set in any of the `FORMS`, and the views of it."""
    parts = _checked(_parts(data))
    for part in parts:
        if part.y is None:
            raise ValueError("the sets have no labels")
        if len(parts) == 1:
            check_labels(part.y, len(part.sets))
        else:
            _check_length(part, "y")
        _check_length(part, "groups")
    ends = np.cumsum([len(part.sets) for part in parts]).tolist()
    sides = [range(start, end) for start, end in zip([0, *ends], ends)]
    fixed = list(zip(sides[::2], sides[1::2]))
    sets, y, groups = _joined(parts) if fixed else parts[0]
    sets = check_sets(sets, blank=True)
    groups = None if groups is None else np.asarray(groups)
    classes, labels = check_labels(y, len(sets))
    blank = np.array([not values.any() for values in sets])
    if hopeless := np.flatnonzero(~np.isin(labels, labels[~blank])).tolist():
        raise SetError(hopeless[0], " is all zeros, and so is every other set of its class")
    # A set may well recur in another pair, so copies are sought within each pair.
    spans = [slice(train.start, test.stop) for train, test in fixed] or [slice(0, None)]
    copies = np.concatenate([span.start + find_copies(sets[span], labels[span]) for span in spans])
    trains_in_groups = any(part.groups is not None for part in parts[::2])
    return DataSet(
        Material(sets, labels, groups, copies, blank),
        classes,
        {name: _view(name, view, sets, labels) for name, view in views.items()},
        fixed,
        groups if trains_in_groups else None,
    )


def _parts(data: Any) -> list[Labelled]:
    """List a data set's parts: the whole data set, or each pair's training part and test part."""
    if _is_part(data):
        parts = [data]
    elif _is_pair(data):
        parts = list(data)
    elif isinstance(data, list | tuple) and data and all(map(_is_pair, data)):
        parts = [part for pair in data for part in pair]
    else:
        raise ValueError(f"a data set must be {FORMS}")
    return [_labelled(part, is_test=number % 2 == 1) for number, part in enumerate(parts)]


def _labelled(part: Any, is_test: bool) -> Labelled:
    if isinstance(part, list | tuple):
        return Labelled(*part)
    groups = getattr(part, "groups", None)
    if is_test and groups is not None and getattr(part, "groups_are_sources", False):
        # The training part may have a file of the same name, which is another recording.
        groups = [f"{group} of the test part" for group in groups]
    return Labelled(part.sets, part.labels, groups)


def _checked(parts: list[Labelled]) -> list[Labelled]:
    """Check each part's sets, and list them as they were given.

    The estimators get arrays, so the columns of DataFrames must be checked here. They keep their
    names until the parts are joined, which puts them in one order.
    """
    checked = []
    for number, part in enumerate(parts):
        sets = list(part.sets) if isinstance(part.sets, Iterator) else part.sets
        if number % 2 == 0:
            checked_for_fit(sets, part.y, blank=True)
        else:
            check_sets(sets, blank=True)
        checked.append(part._replace(sets=list(sets)))
    return checked


def _is_part(data: Any) -> bool:
    """Tell whether this is a SetData, (X, y) or (X, y, groups), and not a pair of those."""
    if isinstance(data, Labelled) or hasattr(data, "sets"):
        return True
    if not (isinstance(data, list | tuple) and len(data) in (2, 3) and np.iterable(data[1])):
        return False
    return np.isscalar(next(iter(data[1]), None))


def _is_pair(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) == 2 and all(map(_is_part, data))


def _check_length(part: Labelled, field: str) -> None:
    if (values := getattr(part, field)) is not None and len(values) != len(part.sets):
        noun = "labels" if field == "y" else field
        raise ValueError(f"there are {len(part.sets)} sets but {len(values)} {noun}")


def _joined(parts: list[Labelled]) -> Labelled:
    """Concatenate the parts. If only some have groups, each set of the others is its own group."""
    sets = [values for part in parts for values in part.sets]
    y = np.concatenate([np.asarray(part.y) for part in parts])
    if all(part.groups is None for part in parts):
        return Labelled(sets, y)
    groups = [
        [f"set {i} of part {number}" for i in range(len(part.sets))]
        if part.groups is None
        else np.asarray(part.groups).astype(str)
        for number, part in enumerate(parts)
    ]
    return Labelled(sets, y, np.concatenate(groups))


def _view(name: str, view: Any, sets: list[Array], labels: Array) -> list[Array]:
    """Check a view, which is a list of sets or has its data set's form, and return its sets."""
    if hasattr(view, "sets") or (isinstance(view, list | tuple) and _holds_parts(view)):
        view = [values for part in _parts(view) for values in part.sets]
    view, _ = checked_for_fit(view, labels, blank=True)
    if [*map(len, view)] != [*map(len, sets)]:
        raise ValueError(f"the view {name!r} must have as many sets and vectors as X has")
    return view


def _holds_parts(view: Any) -> bool:
    return _is_part(view) or _is_pair(view) or all(map(_is_pair, view))
