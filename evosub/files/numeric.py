"""Files of numbers: choose the reader, then finish the sets of every kind in the same way."""

import io
import math
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from evosub.files import images
from evosub.files.arrays import read_arrays
from evosub.files.columns import with_labels
from evosub.files.contents import ARRAYS, PARQUET, SERIES, TEXTS, WORKBOOKS
from evosub.files.data import SetData
from evosub.files.delimited import Delimited, decoded
from evosub.files.options import Options, flag
from evosub.files.plain_tables import plain_table
from evosub.files.proportions import checked_aspect
from evosub.files.roles import column_roles
from evosub.files.series import read_arff, read_ts
from evosub.files.trees import Member
from evosub.files.workbooks import sheet_text

_SMALL_TABLE_BYTES = 10**6  # A smaller table is read in less time than pandas takes to import.


def read_numbers(
    member: Member, options: Options, labels: np.ndarray | None = None, is_alone: bool = True
) -> SetData:
    """Read one table, array or file of series. ``labels`` come from a file of their own.

    A table that is not alone needs no set column, and its columns are checked with the others'.
    """
    with member.on_disk(options) as path:
        options.check_memory(path.stat().st_size)
        if member.suffix in ARRAYS:
            return read_arrays(path, options, labels)
        if member.suffix == SERIES:
            return with_labels(read_ts(path, options), labels)
        is_small = member.suffix in TEXTS and path.stat().st_size < _SMALL_TABLE_BYTES
        if is_small and labels is None and (data := _without_pandas(path, options)):
            return data
        from evosub.files import tables

        if member.suffix in PARQUET:
            return tables.read_partitions([member], path.name, options, labels, is_alone)
        if member.suffix == ".arff":
            if isinstance(found := read_arff(path, options), SetData):
                return with_labels(found, labels)
            return tables.read_table(found, path.name, options, labels, is_alone)
        table = Delimited(table_text(path, options))
        return tables.read_table(table, path.name, options, labels, is_alone)


def table_text(path: Path, options: Options) -> str:
    """Return the text of a text file, or of a workbook's sheet."""
    return (sheet_text if path.suffix.lower() in WORKBOOKS else decoded)(path, options)


def _without_pandas(path: Path, options: Options) -> SetData | None:
    """Read a query that is plainly what the model expects, and return None for any other."""
    if plain := plain_table(path, options):
        return plain.sets()
    if not options.query or options.decimal == "," or options.reads_groups:
        return None
    with suppress(ValueError, UserWarning), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # NumPy only warns of a table with no rows.
        table = Delimited(decoded(path, options))
        names = table.header
        is_plain = table.separator != ";" and not options.ignore and "" not in names
        is_plain &= table.is_bare or column_roles(names, [], [], options) == ([], [], names)
        if is_plain and len(names) == options.vector_length:
            text, mark = io.StringIO(table.text), table.separator.strip() or None
            rows = np.loadtxt(text, delimiter=mark, skiprows=table.n_above, comments=None, ndmin=2)
            if rows.shape[1] == len(names) and np.isfinite(rows).all():
                return SetData([rows], None, [path.name])
    return None


def finished(data: SetData, options: Options, column_major: bool) -> SetData:
    """Check sets that came as numbers, and treat those that are images as image files are."""
    sets, preprocessing = data.sets, dict(data.preprocessing)
    if not sets or not sets[0].size:
        raise ValueError("holds no vectors")
    options.check_memory(sum(one.nbytes for one in sets))
    sets = [_without_padding(one, name) for one, name in zip(sets, data.names)]
    for name, one in zip(data.names, sets):
        if (one.ndim == 2) != (sets[0].ndim == 2):
            raise ValueError(f"of the sets {data.names[0]} and {name}, only one holds images")
    if sets[0].ndim == 2:
        length = options.vector_length or sets[0].shape[1]
        for name, vectors in zip(data.names, sets):
            if vectors.shape[1] != length:
                hint = (
                    f"; check {flag('image_shape')}" if options.size or options.image_shape else ""
                )
                raise ValueError(f"set {name} has {vectors.shape[1]} features, not {length}{hint}")
        if not (shape := options.image_shape or options.size):
            sets = [np.ascontiguousarray(vectors) for vectors in sets]
            return replace(data, sets=sets, preprocessing=preprocessing | {"n_features": length})
        sets = [s.reshape(len(s), *shape, order="F" if column_major else "C") for s in sets]
        preprocessing["image_shape"] = shape
        if not options.image_shape:  # Vectors that are unfolded to `size` are resized already.
            options = replace(options, aspect=None)
    aspects = [[one.shape[2] / one.shape[1]] for one in sets]
    preprocessing["aspect"] = checked_aspect(data.names, aspects, options)
    options = replace(
        options, size=options.size or images.default_size([s.shape[1:3] for s in sets])
    )
    n_numbers = math.prod(options.size) * options.n_planes
    options.check_memory(sum(len(s) * s.itemsize for s in sets) * n_numbers)
    resized, options = images.settled(
        lambda how: [np.ascontiguousarray(images.array_pixels(s, how)) for s in sets], options
    )
    return replace(
        data, sets=resized, preprocessing=preprocessing | images.image_preprocessing(options)
    )


def _without_padding(vectors: np.ndarray, name: str) -> np.ndarray:
    """Drop the vectors of nothing but NaN that fill a short set up, at its start or its end."""
    if vectors.dtype.kind != "f" or not (missing := np.isnan(vectors)).any():
        return vectors
    kept = np.flatnonzero(~missing.reshape(len(vectors), -1).all(axis=1))
    if not kept.size:
        raise ValueError(f"set {name} holds nothing but NaN")
    if vectors.ndim == 2 and missing[:, [0, -1]].all(axis=0).any():
        raise ValueError(
            f"set {name} has NaN at an end of every vector; if that is padding, time runs along "
            f"the other axis, so give {flag('axes')}, such as sfv"
        )
    return vectors[kept[0] : kept[-1] + 1]
