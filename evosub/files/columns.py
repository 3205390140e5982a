"""Labels and set names that stand beside the vectors, in a table or as variables."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evosub.files.data import SetData
from evosub.files.errors import listing
from evosub.files.options import flag

LABEL_NAMES = ("label", "labels", "class", "category", "target", "targets")
SET_NAMES = ("set", "setid", "setids", "setname", "sequence", "sequenceid")


def fold(name: str) -> str:
    """Drop the differences of case and spacing, so that ``Set ID`` is ``set_id``."""
    return re.sub(r"[\s_]", "", name).casefold()


def find(
    present: Iterable[str], given: str | Sequence[str], usual: Iterable[str], option: str
) -> list[str]:
    """Return the names that an option points to: none, one, or two for ``label/set``.

    A string must be present. The entries of a list are tried before the usual names.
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


def as_text(values: Any, what: str) -> np.ndarray:
    """Return labels or names as trimmed text, with 1.0 written as 1."""
    values = np.asarray(values)
    if values.dtype.kind == "V":
        raise ValueError(f"{what} is neither numbers nor text; in MATLAB, convert it with cellstr")
    if values.dtype.kind == "f" and np.isfinite(values).all() and (values % 1 == 0).all():
        values = values.astype(np.int64)
    text = np.strings.strip(values.astype(str))
    if (missing := np.flatnonzero((text == "") | (values != values))).size:
        raise ValueError(f"entry {missing[0] + 1} of {what} is empty")
    return text


def as_labels(text: np.ndarray) -> np.ndarray:
    """Return integers if every label is written as one. A code such as 007 stays text."""
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in text)
    return text.astype(np.int64) if is_whole else text


def group_rows(
    rows: np.ndarray, ids: list[np.ndarray], labels: np.ndarray | None, name: str
) -> SetData:
    """Gather vectors into sets in order of first appearance: by id, else by label, else all."""
    ids = ids or [np.full(len(rows), name) if labels is None else labels]
    members: dict[tuple, list[int]] = {}
    for row, key in enumerate(zip(*(column.tolist() for column in ids))):
        members.setdefault(key, []).append(row)
    names = ["/".join(key) for key in members]
    if labels is not None:
        for set_name, indices in zip(names, members.values()):
            if len(found := np.unique(labels[indices])) > 1:
                raise ValueError(
                    f"set {set_name!r} has the labels {listing(found)}; if sets are numbered "
                    f"within each class, name both in {flag('set_key')}, as in label/set"
                )
        labels = as_labels(labels[[indices[0] for indices in members.values()]])
    return SetData([rows[indices] for indices in members.values()], labels, names)
