"""Rows of results as a text table, CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from evosub.atomic import PathLike, replacing

Rows = Sequence[Mapping[str, Any]]
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def as_csv(rows: Rows) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
        for row in [[*rows[0]], *([*row.values()] for row in rows)]
    )
    return text.getvalue()


def as_json(rows: Rows) -> str:
    return json.dumps(rows, indent=1, ensure_ascii=False) + "\n"


def as_table(rows: Rows) -> str:
    """Aligned columns; control characters, which could drive a terminal, are spelled out."""
    lines = [[*map(_cell, rows[0])], *([*map(_cell, row.values())] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _cell(value: Any) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def write(path: PathLike, rows: Rows, form: str) -> None:
    """Write rows in one of `FORMATS`. Excel reads a CSV's accents only after a byte-order mark."""
    text = FORMATS[form](rows)
    with replacing(path) as file:
        file.write(text.encode("utf-8" if form != "csv" or text.isascii() else "utf-8-sig"))


FORMATS = {"table": as_table, "csv": as_csv, "json": as_json}
