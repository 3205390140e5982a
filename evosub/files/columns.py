"""Labels and set names that stand beside the vectors, in a table or as variables."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evosub.files.data import SetData
from evosub.files.errors import listing
from evosub.files.options import Options, composed, flag

LABEL_NAMES = ("label", "labels", "class", "category", "target", "targets")
ARRAY_LABEL_NAMES = (*LABEL_NAMES, "y", "gnd")
DATA_WORDS = "x|data|images|sets|features|fea"
SET_NAMES = ("set", "setid", "setids", "setname", "sequence", "sequenceid")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")  # Pasted text brings these along.


def fold(name: str) -> str:
    """Drop the differences of case and spacing, so that ``Set ID`` is ``set_id``."""
    return re.sub(r"[\s_]", "", composed(name)).casefold()


def words(name: str) -> str:
    """Spell a name as its words and numbers, so that ``frameNo 2`` is ``frame_no_2``."""
    return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W_]", name)).lower()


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


def partner_names(name: str, usual: Iterable[str]) -> list[str]:
    """Return the folded names that go with some data: ``ytrain`` for ``X_train``, and so on."""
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
    text = np.array([composed(_INVISIBLE.sub("", one)).strip() for one in spellings], str)[places]
    if (missing := np.flatnonzero((text == "") | (values != values))).size:
        raise ValueError(f"entry {missing[0] + 1} of {what} is empty")
    return text


def as_labels(text: np.ndarray) -> np.ndarray:
    """Return integers if every label is written as one. A code such as 007 stays text."""
    is_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in text)
    return text.astype(np.int64) if is_whole else text


def with_labels(data: SetData, labels: np.ndarray | None) -> SetData:
    """Give the sets, in order, the labels from a file of their own."""
    if labels is None:
        return data
    if len(labels) != len(data.sets):
        raise ValueError(
            f"found {len(labels)} labels for {len(data.sets)} sets of "
            f"{sum(map(len, data.sets))} vectors in all; check {flag('label_file')}"
        )
    return replace(data, labels=as_labels(labels))


def _runs_in_file_order(labels: np.ndarray, name: str, set_size: int | None) -> np.ndarray:
    """Name the rows of a query so that its sets are those that it would have without labels."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    if not changes.size:
        return np.full(len(labels), name)
    if not set_size or (changes % set_size).any():
        raise ValueError(
            "names no set for each vector, and forming sets by their true labels would give the "
            f"answers away; add a set column or variable, name it with {flag('set_key')}, or give "
            f"a {flag('set_size')} that divides each run of one label"
        )
    starts = np.r_[0, changes]
    return np.repeat([f"{name}:{start + 1}" for start in starts], np.diff([*starts, len(labels)]))


def joined(columns: list[np.ndarray]) -> np.ndarray | None:
    """Return one name for each row of these columns, or None if there are no columns."""
    return np.array(["/".join(parts) for parts in zip(*columns)]) if columns else None


def gather_rows(
    rows: np.ndarray,
    ids: list[np.ndarray],
    labels: np.ndarray | None,
    groups: np.ndarray | None,
    name: str,
    options: Options,
) -> SetData:
    """Gather vectors into sets in order of first appearance: by id, else by label and group."""
    if not ids and labels is not None and options.query:
        ids = [_runs_in_file_order(labels, name, options.set_size)]
    ids = ids or [one for one in (labels, groups) if one is not None] or [np.full(len(rows), name)]
    members: dict[tuple, list[int]] = {}
    for row, key in enumerate(zip(*(column.tolist() for column in ids))):
        members.setdefault(key, []).append(row)
    return SetData(
        [rows[indices] for indices in members.values()],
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
