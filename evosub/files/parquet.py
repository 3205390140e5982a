"""Parquet files as one table of plain columns, whether they hold lists or come in partitions."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from evosub.files.columns import SET_NAMES, find, fold
from evosub.files.errors import reading
from evosub.files.options import Options, flag
from evosub.files.trees import Member

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(parts: list[Member], options: Options) -> tuple[pd.DataFrame, list[str], Options]:
    """Return the table, the columns that were a DataFrame's index, and the options to read it.

    A list of numbers becomes the columns ``name_0``, ``name_1`` and so on. A list of such lists is
    a whole set, and becomes a row for each.
    """
    table, index = arrow_table(parts, options)
    table = _with_a_row_per_vector(table, options)
    lists = [name for name in table.column_names if _depth(table[name].type)]
    frame = table.drop_columns(lists).to_pandas(ignore_metadata=True)
    features = list(options.features)
    for name in (name for name in lists if _is_wanted(name, options)):
        with reading(f"the column {name!r}"):
            columns = pd.DataFrame(_matrix(table[name])).add_prefix(f"{name}_")
        frame = pd.concat([frame, columns], axis=1)
        features = [f for old in features for f in (columns if fold(old) == fold(name) else [old])]
    frame.index += 1
    return frame, index, replace(options, features=features)


def arrow_table(parts: list[Member], options: Options) -> tuple[Any, list[str]]:
    """Join the files. A folder named ``column=value`` gives its files that column."""
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise ValueError("reading Parquet needs PyArrow: pip install pyarrow") from None
    tables, n_values = [], 0
    for part in parts:
        with reading(part.name if len(parts) > 1 else ""), part.open() as file:
            stored = parquet.ParquetFile(file)
            for group in map(stored.metadata.row_group, range(stored.num_row_groups)):
                n_values += sum(group.column(i).num_values for i in range(group.num_columns))
            options.check_memory(8 * n_values)
            table = stored.read(use_threads=False)
            index = (stored.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        for name, sign, value in (unquote(folder).partition("=") for folder in part.parts[:-1]):
            if sign and name not in table.column_names:
                cell = pa.scalar(None if value == _HIVE_NULL else value, pa.string())
                table = table.append_column(name, pa.repeat(cell, len(table)))
        tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive"), index


def _depth(kind: Any) -> int:
    """Count how many lists lie within each other in a column of this type."""
    return 1 + _depth(kind.value_type) if "list<" in str(kind)[:16] else 0


def _is_wanted(name: str, options: Options) -> bool:
    own = fold(name)
    if any(fnmatchcase(own, fold(glob)) for glob in options.ignore):
        return False
    named = (f.startswith(own) or fnmatchcase(f"{own}0", f) for f in map(fold, options.features))
    return not options.features or any(named)


def _with_a_row_per_vector(table: Any, options: Options) -> Any:
    import pyarrow as pa
    from pyarrow import compute

    names = table.column_names
    nested = [n for n in names if _depth(table[n].type) > 1 and _is_wanted(n, options)]
    if not nested:
        return table
    if len(nested) > 1 or _depth(table[nested[0]].type) > 2:
        raise ValueError(
            f"the column {nested[-1]!r} is not the only list of vectors, or is nested deeper; "
            f"leave it out with {flag('ignore')}"
        )
    sets = table[nested[0]].combine_chunks()
    lengths = compute.list_value_length(sets).fill_null(0).to_numpy()
    if not lengths.all():
        raise ValueError(f"row {lengths.argmin() + 1} has nothing in the column {nested[0]!r}")
    rows = np.repeat(np.arange(len(table)), lengths)
    rest = table.drop_columns(nested).take(rows) if len(names) > 1 else pa.table({"set": rows + 1})
    if not find(rest.column_names, options.set_key, SET_NAMES, "set_key"):
        rest = rest.append_column("set", pa.array(rows + 1))
    return rest.append_column(nested[0], sets.flatten())


def _matrix(column: Any) -> np.ndarray:
    from pyarrow import compute

    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    if (odd := np.flatnonzero(lengths != lengths[:1])).size:
        raise ValueError(
            f"row {odd[0] + 1} has {lengths[odd[0]]} values and row 1 has {lengths[0]}; give "
            f"vectors one length, or leave the column out with {flag('ignore')}"
        )
    return compute.list_flatten(column).to_numpy().reshape(len(lengths), lengths.max(initial=0))
