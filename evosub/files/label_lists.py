"""A file that lists, in order, the labels of the sets or vectors in another file."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files.cells import header_of, text_rows
from evosub.files.columns import (
    ARRAY_LABEL_NAMES,
    DATA_WORDS,
    LABEL_NAMES,
    LabelList,
    as_text,
    find,
    fold,
    partner_names,
)
from evosub.files.contents import ARRAYS, NUMBERS, TABLES
from evosub.files.delimited import NUMBER
from evosub.files.errors import listing, reading
from evosub.files.options import Options, composed, flag
from evosub.files.trees import Member, lone_file
from evosub.files.variables import matlab_variables, numpy_variables, with_class_numbers
from evosub.geometry.names import words


def named_label_file(members: Iterable[Member], root: Path, options: Options) -> Member:
    """Find ``label_file`` within the data's folder or archive, or else as a path of its own."""
    path = Path(options.label_file or "").expanduser()
    if path.is_file() and (len(path.parts) > 1 or not (root / path).is_file()):
        return lone_file(path)
    for member in members:
        if member.parts[-len(path.parts) :] == tuple(map(composed, path.parts)):
            return member
    raise ValueError(f"found no file {path} for {flag('label_file')}")


def label_partners(file: Member, others: Iterable[Member]) -> list[Member]:
    """Return the files that are named as this one's labels, as y_train.npy is for X_train.npy."""
    is_named_as_data = re.search(rf"(^|_)({DATA_WORDS})($|_)", file.stem.lower())
    if file.suffix in (".npz", ".mat") or (file.suffix in TABLES and not is_named_as_data):
        return []
    return _beside(file, others, partner_names(file.stem, ARRAY_LABEL_NAMES))


def _beside(file: Member, others: Iterable[Member], stems: list[str]) -> list[Member]:
    """Return the files of numbers in this file's folder that have one of these folded stems."""
    near = (m for m in others if m.parts[:-1] == file.parts[:-1] and m.suffix in NUMBERS)
    return [member for member in near if fold(member.stem) in stems]


def find_label_list(
    file: Member, others: list[Member], root: Path, options: Options
) -> LabelList | None:
    """Return the labels of one file's sets or vectors, if another file holds them."""
    if options.unlabelled:
        return None
    if options.label_file:
        sources = [named_label_file(others, root, options)]
    elif not (sources := label_partners(file, others)) or _has_own_labels(file, options):
        return None
    if len(sources) > 1:
        found = listing(sorted(source.name for source in sources))
        raise ValueError(f"{found} may each hold its labels; choose one with {flag('label_file')}")
    return read_label_list(sources[0], others, options)


def _has_own_labels(file: Member, options: Options) -> bool:
    if file.suffix not in TABLES:
        return False
    given = [options.label_key] if isinstance(options.label_key, str) else options.label_key
    return bool({*map(fold, header_of(file, options))} & {*LABEL_NAMES, *map(fold, given)})


def read_label_list(source: Member, others: list[Member], options: Options) -> LabelList:
    """Read the labels in ``source``, with the groups if it or a file beside it holds them."""
    with reading(source.name):
        columns = _columns(source, options)
        names = find(columns, options.label_key, ARRAY_LABEL_NAMES, "label_key") or list(columns)
        if len(names) != 1:
            raise ValueError(f"holds {listing(names)}; choose the labels with {flag('label_key')}")
        labels = _entries(columns[names[0]], "the labels")
    groups = _groups(source, columns, others, options)
    if groups is not None and len(groups) != len(labels):
        raise ValueError(f"{flag('groups')} names {len(groups)} values for {len(labels)} labels")
    return LabelList(labels, groups, columns)


def _groups(
    source: Member, columns: dict[str, Any], others: list[Member], options: Options
) -> np.ndarray | None:
    """Find the groups in a column, or in a file such as subject_train.txt beside y_train.txt."""
    if not isinstance(options.groups, str):
        return None
    if names := find(columns, [options.groups], (), "groups"):
        return _entries(columns[names[0]], "the groups")
    if source.path:
        others = [*map(lone_file, source.path.parent.iterdir())]
        source = lone_file(source.path)
    stem = (options.groups if w in ARRAY_LABEL_NAMES else w for w in words(source.stem).split("_"))
    for file in _beside(source, others, [fold("".join(stem))]):
        if file.stem != source.stem:
            with reading(file.name):
                found = _columns(file, replace(options, label_key=options.groups))
                return _entries(np.squeeze([*found.values()]), "the groups")
    return None


def _entries(column: Any, what: str) -> np.ndarray:
    values = np.asarray(column)
    if values.size != max(values.shape, default=1):
        raise ValueError("must hold one number or text per set or per vector")
    if values.dtype.kind == "U" and all(re.fullmatch(r"-?\d+\.\d+", value) for value in values):
        values = values.astype(float)
    return as_text(values.ravel(), what)


def _columns(source: Member, options: Options) -> dict[str, Any]:
    """Return the variables of an array file, or the columns of a table, by their names."""
    if source.suffix in ARRAYS:
        with source.on_disk(options) as path:
            is_matlab = source.suffix == ".mat"
            read = matlab_variables if is_matlab else numpy_variables
            variables = read(path, replace(options, key=None))
            return {name: with_class_numbers(one, is_matlab) for name, one in variables.items()}
    rows = text_rows(source, options)
    given = [options.label_key] if isinstance(options.label_key, str) else options.label_key
    known = {*ARRAY_LABEL_NAMES, *map(fold, given)}
    # The first row is a header if a cell of it is a known name, or is text above numbers.
    is_header = bool(rows) and any(
        (fold(top) in known and top not in below)
        or (not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, below)))
        for top, *below in zip(*rows)
    )
    if is_header:
        return {top: below for top, *below in zip(*rows) if top}
    return {f"column{i + 1}": column for i, column in enumerate(zip(*rows))}
