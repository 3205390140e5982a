"""Find labels and set names beside the vectors, and gather the vectors into sets by them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from evosub.files.data import SetData
from evosub.files.errors import listing
from evosub.files.options import Options, composed, flag
from evosub.files.pieces import is_tail

LABEL_NAMES = ("label", "labels", "class", "category", "target", "targets")
ARRAY_LABEL_NAMES = (*LABEL_NAMES, "y", "gnd")
DATA_WORDS = "x|data|images|sets|features|fea"
SET_NAMES = ("set", "setid", "setids", "setname", "sequence", "sequenceid")
_EXPONENT_FORM = re.compile(r"\s*-?\d\.\d+e[-+]\d+\s*")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")  # Pasted text brings these along.


class Rows(NamedTuple):
    """Vectors, with a label and a group for each. ``ids`` are the columns that name their sets."""

    values: np.ndarray
    ids: Sequence[np.ndarray] = ()
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None


class LabelList(NamedTuple):
    """The labels and groups that a file of their own holds, and all the columns of that file."""

    labels: np.ndarray
    groups: np.ndarray | None
    columns: dict[str, Any]

    def matched(self, names: list[str], ids: Sequence[np.ndarray]) -> "LabelList":
        """Give each row of a table its label by its set's name, if this file has that column too.

        ``names`` are the table's set columns and ``ids`` their values.
        """
        shared = find(self.columns, ["/".join(names)], (), "set_key") if names else []
        own = [as_text(np.ravel(self.columns[name]), name).tolist() for name in shared]
        places = {key: place for place, key in enumerate(zip(*own))}
        if len(places) != len(self.labels):  # The file names no sets, or has a row for each vector.
            return self
        keys = list(zip(*(column.tolist() for column in ids)))
        if missing := next((key for key in keys if key not in places), None):
            raise ValueError(f"set {'/'.join(missing)!r} has no row in the file of labels")
        order = [places[key] for key in keys]
        groups = None if self.groups is None else self.groups[order]
        return LabelList(self.labels[order], groups, {})


@lru_cache(maxsize=10_000)
def fold(name: str) -> str:
    """Drop case, spaces and underscores, so that ``Set ID`` and ``set_id`` compare as equal."""
    return re.sub(r"[\s_]", "", composed(name)).casefold()


def find(
    present: Iterable[str], given: str | Sequence[str], usual: Iterable[str], option: str
) -> list[str]:
    """Return the names in ``present`` that an option asks for: none, one, or two for ``a/b``.

    If ``given`` is a string, the user has typed it, and it must be present. If it is a list, a
    model has remembered it. Its entries are then tried before the ``usual`` names.
    """
    present = list(present)
    for wanted in [given] if isinstance(given, str) else given:
        for parts in ([wanted], wanted.split("/")):
            found = [name for part in parts for name in present if fold(name) == fold(part)]
            if len(found) == len(parts):
                return found
    if isinstance(given, str):
        raise ValueError(f"found no {given!r} for {flag(option)} among {listing(present)}")
    found = [name for name in present if fold(name) in usual]
    if len(found) > 1:
        raise ValueError(f"choose between {listing(found)} with {flag(option)}")
    return found


def partner_names(name: str, usual: Iterable[str]) -> list[str]:
    """Return the folded names that go with the data's name, such as ytrain for X_train."""
    affix = re.sub(f"^({DATA_WORDS})|({DATA_WORDS})$", "", fold(name), count=1)
    return [joined for word in usual for joined in (affix + word, word + affix)]


def as_text(values: Any, what: str) -> np.ndarray:
    """Return labels or names as trimmed text, with 1.0 written as 1."""
    values = np.asarray(values)
    if values.dtype.kind == "V":
        raise ValueError(f"{what} is neither numbers nor text; in MATLAB, convert it with cellstr")
    if values.dtype.kind == "f" and np.isfinite(values).all() and (values % 1 == 0).all():
        values = values.astype(np.int64)
    spellings, places = np.unique(values.astype(str), return_inverse=True)
    if spellings.size and all(map(_EXPONENT_FORM.fullmatch, spellings)):
        numbers = spellings.astype(float)  # NumPy and MATLAB save the label 1 as 1.000000e+00.
        spellings = np.array([f"{number:.15g}" for number in numbers])
    text = np.array([composed(_INVISIBLE.sub("", one)).strip() for one in spellings], str)[places]
    if (missing := np.flatnonzero((text == "") | (values != values))).size:
        raise ValueError(f"entry {missing[0] + 1} of {what} is empty")
    return text


def as_labels(text: np.ndarray) -> np.ndarray:
    """Return integers if every label is written as one. A code such as 007 stays text."""
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in text)
    return text.astype(np.int64) if is_whole else text


def with_labels(data: SetData, listed: LabelList | None) -> SetData:
    """Give the sets, in order, the labels and groups from a file of their own."""
    if listed is None:
        return data
    if len(listed.labels) != len(data.sets):
        raise ValueError(
            f"found {len(listed.labels)} labels for {len(data.sets)} sets of "
            f"{sum(map(len, data.sets))} vectors in all; check {flag('label_file')}"
        )
    groups = data.groups if listed.groups is None else listed.groups
    return replace(data, labels=as_labels(listed.labels), groups=groups)


def _runs_in_file_order(labels: np.ndarray, name: str, set_size: int | None) -> np.ndarray:
    """Name the sets of new data, so that they are the same as they would be without its labels."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    if not changes.size:
        return np.full(len(labels), name)
    # Without the labels, a short last run would join the piece before it.
    if not set_size or (changes % set_size).any() or is_tail(len(labels) - changes[-1], set_size):
        raise ValueError(
            "names no set for each vector, and forming sets by their true labels would give the "
            f"answers away; name a set column or variable with {flag('set_key')}, give a "
            f"{flag('set_size')} that divides each run of one label, or give {flag('unlabelled')}"
        )
    starts = np.r_[0, changes]
    return np.repeat([f"{name}:{start + 1}" for start in starts], np.diff([*starts, len(labels)]))


def has_repeats(columns: list[np.ndarray]) -> bool:
    """Tell whether any of these columns has a value twice."""
    return any(len(set(column)) < len(column) for column in columns)


def joined(columns: list[np.ndarray]) -> np.ndarray | None:
    """Return one name for each row of these columns, or None if there are no columns."""
    return np.array(["/".join(parts) for parts in zip(*columns)]) if columns else None


def gather_rows(rows: Rows, name: str, options: Options) -> SetData:
    """Gather vectors into sets by their ids, or else by their labels and groups.

    The sets come in the order of their first rows. If there is only one, it is called ``name``.
    """
    values, ids, labels, groups = rows
    if not ids and labels is not None and options.query:
        ids = [_runs_in_file_order(labels, name, options.set_size)]
    if not (ids := ids or [one for one in (labels, groups) if one is not None]):
        return SetData([values], None, [name])
    members: dict[tuple, list[int]] = {}
    for row, key in enumerate(zip(*(column.tolist() for column in ids))):
        members.setdefault(key, []).append(row)
    return SetData(
        [values[indices] for indices in members.values()],
        None if labels is None else as_labels(_one_each(labels, members, "label", "class")),
        ["/".join(key) for key in members],
        groups=None if groups is None else _one_each(groups, members, "group", "group"),
    )


def _one_each(
    column: np.ndarray, members: dict[tuple, list[int]], what: str, within: str
) -> np.ndarray:
    """Return each set's label or group, which all of its rows must agree on."""
    for key, indices in members.items():
        if len(found := np.unique(column[indices])) > 1:
            raise ValueError(
                f"set {'/'.join(key)!r} has the {what}s {listing(found)}; if sets are numbered "
                f"within each {within}, name both in {flag('set_key')}, as in {what}/set"
            )
    return column[[indices[0] for indices in members.values()]]
