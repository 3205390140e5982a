"""Sets from a table with a row per vector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evosub.files.bookkeeping import check_features, needs_check
from evosub.files.columns import as_text, gather_rows, joined, with_labels
from evosub.files.data import SetData
from evosub.files.delimited import Delimited
from evosub.files.groups import group_columns
from evosub.files.options import Options, flag
from evosub.files.parquet import read_parquet
from evosub.files.roles import column_roles, remembered
from evosub.files.trees import Member

_NAN = ("nan", "NaN", "NAN")
_LIKE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def read_partitions(
    parts: list[Member],
    name: str,
    options: Options,
    given: np.ndarray | None = None,
    is_alone: bool = True,
) -> SetData:
    """Read one or more Parquet files as one table."""
    frame, index, options = read_parquet(parts, options)
    return read_table(frame, name, options, given, is_alone, index)


def read_table(
    table: Delimited | pd.DataFrame | dict[str, np.ndarray],
    name: str,
    options: Options,
    given: np.ndarray | None = None,
    is_alone: bool = True,
    index: Sequence[str] = (),
) -> SetData:
    """Gather a table's rows into sets. ``given`` holds labels for its rows or for its sets."""
    if isinstance(table, dict):
        table = pd.DataFrame(table).rename(lambda row: row + 1)
    is_bare = isinstance(table, Delimited) and table.is_bare
    is_whole = not is_alone or given is not None
    if is_bare:
        _name_columns(table, options, is_whole)
    header = table.header if isinstance(table, Delimited) else list(table.columns)
    grouping = group_columns(filter(None, header), options)
    # With a set size, a table needs no column that names its sets.
    needs_no_sets = is_whole or (is_bare and (options.query or options.unlabelled))
    how = replace(options, set_size=1) if needs_no_sets else options
    id_columns, label_columns, features = column_roles(header, list(index), grouping, how)
    if isinstance(frame := table, Delimited):
        options.check_memory(8 * table.text.count("\n") * len(header))
        frame = table.rows(id_columns + label_columns + grouping)
        if _may_hide_thousands(frame[features], table.separator, options):
            frame = table.rows(id_columns + label_columns + grouping + features)
    if frame.empty:
        raise ValueError("has no rows below its header")
    # Only the first column may go without a name: pandas and R write the row numbers there.
    unnamed = [i for i, column in enumerate(header) if i and not column]
    if not options.features and frame.iloc[:, unnamed].notna().any(axis=None):
        raise ValueError(
            f"row {frame.iloc[:, unnamed].first_valid_index()} has a cell with no header"
        )
    frame = _without_padding(frame, features, id_columns)
    ids = [_text(frame[column]) for column in id_columns]
    labels = _text(frame[label_columns[0]]) if label_columns and not options.unlabelled else None
    if given is not None and len(given) == len(frame):
        labels, given = given, None
    values = _numbers(frame[features], options)
    groups = joined([_text(frame[column]) for column in grouping if options.reads_groups])
    data = with_labels(gather_rows(values, ids, labels, groups, name, options), given)
    if is_alone and needs_check(features, options):
        sets = _numbered(ids or [np.zeros(len(values)) if labels is None else labels])
        check_features(features, values, sets, None if labels is None else _numbered([labels]))
    roles = remembered(id_columns, label_columns, features, grouping)
    if is_bare and features == [column for column in header if column] and is_alone:
        del roles["features"]  # New tables may then have any names, or none.
    return replace(data, preprocessing=roles)


def _name_columns(table: Any, options: Options, is_whole: bool) -> None:
    """Check that a table without a header may be read. A query may hold just the features."""
    if options.query and len(options.features) == sum(map(bool, table.header)):
        table.header[: len(options.features)] = options.features
    told = (options.label_key, options.set_key, options.features, options.unlabelled, options.query)
    if not (is_whole or any(told)):
        raise ValueError(
            f"row {table.n_above + 1} holds only numbers or other data, and no column names; say "
            f"which of column1 to {[*filter(None, table.header)][-1]} holds the labels with "
            f"{flag('label_key')}, or give {flag('label_file')} or {flag('unlabelled')}"
        )


def _without_padding(frame: pd.DataFrame, features: list[str], ids: list[str]) -> pd.DataFrame:
    """Drop the rows at the end of each set whose features are all empty or NaN."""
    is_blank = frame[features[0]].isna() | frame[features[0]].isin(_NAN)
    if not is_blank.any():
        return frame
    is_blank = (frame[features].isna() | frame[features].isin(_NAN)).all(axis=1)[::-1]
    sets = is_blank.groupby([frame[name] for name in ids] or np.zeros(len(frame)), dropna=False)
    return frame[~(sets.cummin() & ~sets.transform("all"))[::-1]]


def _numbered(columns: list[np.ndarray]) -> np.ndarray:
    """Number the distinct rows of these columns in order of first appearance."""
    return pd.MultiIndex.from_arrays(columns).factorize()[0]


def _may_hide_thousands(features: pd.DataFrame, separator: str, options: Options) -> bool:
    """Tell whether 1.234 may mean over a thousand here, so that the text must be looked at."""
    fractions = features.select_dtypes("floating").to_numpy()
    if not fractions.size:
        return False
    if options.decimal == "," or any(dtype.kind not in "biuf" for dtype in features.dtypes):
        return True
    fractions = fractions[np.isfinite(fractions)]
    is_clear = ((fractions != 0) & (abs(fractions) < 1)) | (abs(fractions - fractions.round(3)) > 0)
    return separator == ";" and not is_clear.any()


def _text(column: pd.Series) -> np.ndarray:
    if column.isna().any():
        raise ValueError(f"row {column.isna().idxmax()} has nothing in the column {column.name!r}")
    return as_text(column.to_numpy(), f"the column {column.name!r}")


def _numbers(frame: pd.DataFrame, options: Options) -> np.ndarray:
    """Return the cells as floats. Only columns that the parser left as text take the slow way."""
    is_text = np.array([dtype.kind not in "biuf" for dtype in frame.dtypes])
    values = np.empty(frame.shape)
    values[:, ~is_text] = frame.loc[:, ~is_text].to_numpy(dtype=float)
    if is_text.any():
        cells = pd.Series(frame.loc[:, is_text].to_numpy().ravel()).astype(str)
        cells = cells.str.strip().str.replace("\N{MINUS SIGN}", "-")
        if (options.decimal or _decimal_mark(cells)) == ",":
            cells = cells.str.replace(".", "?").str.replace(",", ".")
        is_number = cells.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", na=False)
        values[:, is_text] = cells.where(is_number).astype(float).to_numpy().reshape(len(frame), -1)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        cell = frame.iat[row, column]
        held = "nothing" if pd.api.types.is_scalar(cell) and pd.isna(cell) else repr(str(cell)[:40])
        raise ValueError(
            f"row {frame.index[row]} has {held} in the "
            f"column {frame.columns[column]!r}, where a plain number belongs; correct it, or "
            f"leave the column out with {flag('ignore')}"
        )
    return values


def _decimal_mark(cells: pd.Series) -> str:
    marked = cells[cells.str.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?", na=False)]
    clear = marked[~marked.str.fullmatch(_LIKE_THOUSANDS)]
    if clear.empty and not marked.empty:
        raise ValueError(
            f"{marked.iloc[0]} may be a fraction or over a thousand; give {flag('decimal')}, or "
            "save the file without thousands separators"
        )
    return "," if clear.str.contains(",").mean() > 0.5 else "."
