"""Sets from a table with a row per vector."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from evosub.files.bookkeeping import check_features
from evosub.files.columns import as_text, gather_rows, joined
from evosub.files.data import SetData
from evosub.files.delimited import Delimited
from evosub.files.groups import group_columns
from evosub.files.options import Options, flag
from evosub.files.roles import column_roles, remembered

_LIKE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def read_table(path: Path, options: Options) -> SetData:
    """Read a CSV, TSV or Parquet file."""
    options.check_memory(path.stat().st_size)
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    if is_parquet:
        frame, index = _read_parquet(path, options)
        header = list(frame.columns)
    else:
        table = Delimited(path, options)
        header, index = table.header, []
    grouping = group_columns(filter(None, header), options)
    id_columns, label_columns, features = column_roles(header, index, grouping, options)
    if not is_parquet:
        frame = table.rows(id_columns + label_columns + grouping)
        if _may_hide_thousands(frame[features], table.separator, options):
            frame = table.rows(id_columns + label_columns + grouping + features)
    if frame.empty:
        raise ValueError("has no rows below its header")
    # Only the first column may go without a name: pandas and R write the row numbers there.
    unnamed = [i for i, name in enumerate(header) if i and not name]
    if not options.features and frame.iloc[:, unnamed].notna().any(axis=None):
        raise ValueError(
            f"row {frame.iloc[:, unnamed].first_valid_index()} has a cell with no header"
        )
    ids = [_text(frame[name]) for name in id_columns]
    labels = _text(frame[label_columns[0]]) if label_columns and not options.unlabelled else None
    values = _numbers(frame[features], options)
    groups = joined([_text(frame[name]) for name in grouping if options.reads_groups])
    data = gather_rows(values, ids, labels, groups, path.name, options)
    if not options.features and not (options.query and len(features) == options.vector_length):
        sets = _numbered(ids or [np.zeros(len(values)) if labels is None else labels])
        check_features(features, values, sets, None if labels is None else _numbered([labels]))
    return replace(data, preprocessing=remembered(id_columns, label_columns, features, grouping))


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
    is_clear = ((fractions != 0) & (abs(fractions) < 1)) | (abs(fractions - fractions.round(3)) > 0)
    return separator == ";" and not is_clear.any()


def _read_parquet(path: Path, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and the names of the columns that were a DataFrame's index."""
    try:
        from pyarrow import parquet
    except ImportError:
        raise ValueError("reading Parquet needs PyArrow: pip install pyarrow") from None
    with parquet.ParquetFile(path) as file:
        options.check_memory(8 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas(ignore_metadata=True)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    frame.index += 1
    return frame, index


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
        raise ValueError(
            f"row {frame.index[row]} has {'nothing' if pd.isna(cell) else repr(str(cell))} in the "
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
