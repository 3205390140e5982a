"""Find a table's bookkeeping columns, which number, time or name its rows and measure nothing.

A model that learns from such a column looks accurate, and fails on new data. The readers of files
and the estimators both refuse them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from evosub.geometry.names import words
from evosub.geometry.sets import Array, Layout, checked_with_layout

_NUMBER = r"(_?(id|idx|index|no|nr|num|number|count|counter|code))?"
_UNIT = r"(_?([mun]?s|m?secs?|(milli|micro|nano)?seconds|millis|utc|unix))?"
_TIME_NAMES = re.compile(rf"(.*_)?time_?stamp(_.*)?|time{_UNIT}")
_NUMBER_NAMES = re.compile(
    r"(.*_)?(id|idx)|unnamed(_\d+)+|level_0|split|fold|"
    rf"(frame|view|subject|subj|participant|patient|person|speaker|user){_NUMBER}"
)
# These words also name measurements, as index may name a finger. Such a column is refused only if
# its values never fall.
_LIKELY_NAMES = re.compile(
    rf"(t|ts|date|datetime|epoch|elapsed|(.*_)?time){_UNIT}|(index|row|sample|step|time_?step|"
    rf"tick|session|trial|run|take|rep|repetition|recording|clip|video|group){_NUMBER}"
)
# With fewer rows, a measurement could look like a counter or a code by chance.
_ROWS_FOR_EXACT, _ROWS_FOR_ROUGH = 10, 20
# In more rows than this, a sample of about this size tells which columns are worth a full look.
_SAMPLE = 3000
_MOST_LISTED = 8


def checked_for_fit(X: Iterable[Any], y: Any, blank: bool = False) -> tuple[list[Array], Layout]:
    """Do as `checked_with_layout` for training sets, and refuse bookkeeping in DataFrames.

    This needs the sets as the user gave them, because arrays show neither which columns held dates
    nor that they were a table with numbered columns. Arrays are trusted. `y` may be None, and
    checking it is left to the caller.
    """
    X = list(X) if isinstance(X, Iterator) else X
    is_sequence = isinstance(X, Iterable) and not hasattr(X, "columns")
    frames = [one for one in X if hasattr(one, "columns")] if is_sequence else []
    found = _dates(frames)
    if not found:
        sets, layout = checked_with_layout(X, blank=blank)
        if not frames or len(layout.shape) > 1 or not (found := _in_sets(sets, layout, y)):
            return sets, layout
    raise ValueError(
        f"{complaint(found)}; drop it from each DataFrame, or pass arrays of numbers to keep it"
    )


def find_bookkeeping(
    columns: Iterable[tuple[str, Array]], n_columns: int, sets: Array, labels: Array | None
) -> dict[str, str]:
    """Say what each bookkeeping column does, by its name.

    `columns` gives names with values, and may skip those of a table's `n_columns` that are known to
    be measurements. `sets` and `labels` number each row's set and class.
    """
    by_values, by_name = {}, {}
    for name, column in columns:
        if role := _role(column, sets, labels):
            by_values[name] = role
        if _is_named_as_bookkeeping(words(name), column, sets):
            by_name[name] = "is named like an index, a time or a source"
    # If every column looks like bookkeeping, the table is a made-up example.
    found = {} if len(by_values) == n_columns else by_values
    return found | {name: role for name, role in by_name.items() if name not in found}


def complaint(found: dict[str, str]) -> str:
    """Start an error's message about the result of `find_bookkeeping`."""
    names, rest = list(found)[:_MOST_LISTED], len(found) - _MOST_LISTED
    listed = ", ".join(names) + (f" and {rest} more" if rest > 0 else "")
    return f"the column {listed} may not be a feature ({names[0]} {found[names[0]]})"


def _dates(frames: list[Any]) -> dict[str, str]:
    """Find the columns whose type is that of dates or durations."""
    return {
        str(name): "holds dates or durations"
        for frame in frames
        for name, dtype in zip(frame.columns, getattr(frame, "dtypes", ()))
        if getattr(dtype, "kind", None) in ("M", "m")
    }


def _in_sets(sets: list[Array], layout: Layout, y: Any) -> dict[str, str]:
    """Apply `find_bookkeeping` to checked sets, with one column in memory at a time."""
    names = layout.columns or tuple(map(str, range(layout.n_features)))
    owners, classes = _owners(sets), _class_numbers(y, len(sets))
    columns = (
        (names[i], np.concatenate([one[:, i] for one in sets], dtype=float))
        for i in (_suspects(sets, names) if len(owners) > _SAMPLE else range(len(names)))
    )
    labels = None if classes is None else classes[owners]
    return find_bookkeeping(columns, len(names), owners, labels)


def _owners(sets: list[Array]) -> Array:
    """Number each row's set."""
    return np.repeat(np.arange(len(sets)), [*map(len, sets)])


def _class_numbers(y: Any, n_sets: int) -> Array | None:
    """Number each set's class, or return None unless `y` gives each set one."""
    if y is None or (y := np.asarray(y)).size != n_sets:
        return None
    if y.dtype.kind == "f" and (y % 1 != 0).any():  # A transformer may be fitted to quantities.
        return None
    return np.unique(y.ravel().astype(str), return_inverse=True)[1]


def _suspects(sets: list[Array], names: tuple[str, ...]) -> Iterator[int]:
    """Yield the columns that may be bookkeeping, by their names or by the first rows of some sets.

    A sample only clears columns. A measurement may stand still or rise for a while, so it takes all
    rows to refuse one.
    """
    step = max(1, min(sum(map(len, sets)) // _SAMPLE, len(sets) // 3))
    sample = [one[: _SAMPLE // 3] for one in sets[::step]]
    owners, values = _owners(sample), np.concatenate(sample, dtype=float)
    for i, (name, column) in enumerate(zip(map(words, names), values.T)):
        within, ordered = _steps_within(column, owners), np.sort(column)
        if (
            any(known.fullmatch(name) for known in (_TIME_NAMES, _NUMBER_NAMES, _LIKELY_NAMES))
            or _mostly_one_way(np.diff(column))
            or _mostly_one_way(within)
            # Rows that were numbered or timed and then shuffled have values that lie on a grid.
            or _lies_on_a_grid(ordered)
            or _lies_on_a_grid(np.sort(sample[0][:, i].astype(float)))
        ):
            yield i


def _mostly_one_way(steps: Array) -> bool:
    return bool(steps.size and min(np.mean(steps > 0), np.mean(steps < 0)) < 0.25)


def _lies_on_a_grid(ordered: Array) -> bool:
    """Tell whether sorted values all differ, and mostly by whole multiples of the smallest gap."""
    gaps = np.diff(ordered)
    if len(gaps) < 2 or not gaps.all():
        return False
    multiples = gaps / gaps.min()
    return bool((ordered % 1 == 0).all() or np.mean(abs(multiples - multiples.round()) < 0.1) > 0.8)


def _is_named_as_bookkeeping(name: str, column: Array, sets: Array) -> bool:
    if _TIME_NAMES.fullmatch(name):
        return True
    if not (_NUMBER_NAMES.fullmatch(name) or _LIKELY_NAMES.fullmatch(name)):
        return False
    is_whole, steps = (column % 1 == 0).all(), _steps_within(column, sets)
    never_falls = steps.size and (steps >= 0).all() and (is_whole or steps.any())
    return bool(never_falls or (is_whole and _NUMBER_NAMES.fullmatch(name)))


def _role(column: Array, sets: Array, labels: Array | None) -> str | None:
    """Say what a column does, if its values alone show that it measures nothing."""
    if len(column) < _ROWS_FOR_EXACT or column.min() == column.max():
        return None
    column = np.ascontiguousarray(column)
    if labels is not None and _is_constant_within(column, labels):
        return "codes the label"
    if _is_constant_within(column, sets):
        steps = np.diff(np.unique(column))
        is_numbering = len(steps) == sets.max() >= 5 and (steps == 1).all()
        return "numbers the sets" if is_numbering else None
    return "counts the rows or tells the time" if _is_counter(column, sets) else None


def _is_constant_within(column: Array, groups: Array) -> bool:
    """Tell whether each group has one value, in a table with several rows to a group."""
    one_each = np.empty(groups.max() + 1)
    one_each[groups] = column
    return 2 * len(one_each) <= len(column) and bool((one_each[groups] == column).all())


def _steps_within(column: Array, sets: Array) -> Array:
    """Return the differences between successive rows of one set."""
    order = np.argsort(sets, kind="stable")
    return np.diff(column[order])[np.diff(sets[order]) == 0]


def _is_counter(column: Array, sets: Array) -> bool:
    """Tell whether a column counts the rows or tells the time."""
    steps, within = np.diff(column), _steps_within(column, sets)
    if _are_even(steps) or _are_even(within):
        return True
    if len(within) < _ROWS_FOR_ROUGH:
        return False
    # An irregular clock runs on from set to set, or shows a Unix time in s, ms, us or ns.
    if sets.max() >= 2 and (np.diff(sets) >= 0).all() and (steps > 0).all():
        return True
    is_unix = any(1e9 < column.min() / 1e3**k < column.max() / 1e3**k < 3e9 for k in range(4))
    if is_unix and (within >= 0).all():
        return True
    # The rows may have been shuffled after they were numbered.
    order = np.argsort(column)
    in_order = (np.diff(column[order]), _steps_within(column[order], sets[order]))
    return any(gaps.all() and _are_even(gaps) for gaps in in_order)


def _are_even(steps: Array) -> bool:
    """Tell whether most steps have one size, which allows for restarts, gaps and jitter."""
    if len(steps) < _ROWS_FOR_EXACT or not (usual := np.sort(steps)[len(steps) // 2]):
        return False
    tolerance = 0.2 if len(steps) >= _ROWS_FOR_ROUGH else 1e-6
    return bool(np.mean(np.abs(steps / usual - 1) <= tolerance) >= 0.8)
