"""CSV and TSV files as spreadsheets save them."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from statistics import mode

import pandas as pd
from charset_normalizer import from_bytes

from evosub.files.options import Options, flag

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 100


class Delimited:
    """A text table: ``header`` at once, and the rows below it on request."""

    def __init__(self, path: Path, options: Options) -> None:
        encodings = [options.encoding] if options.encoding else ["utf_8", "utf_16", "utf_32"]
        text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=100).best()
        if text is None:
            raise ValueError(
                f"is not {options.encoding or 'Unicode'} text; save it as UTF-8 or give "
                f"{flag('encoding')}, such as cp1252 for Windows in Western Europe"
            )
        self.text = re.sub(r"\r+\n?", "\n", str(text))
        samples = {mark: self._sample(mark) for mark in _SEPARATORS}
        widths = {mark: _usual_width(rows) for mark, rows in samples.items()}
        # Commas split the rows of a file with decimal commas too, but not its header.
        for self.separator, rows in samples.items():
            width = widths[self.separator]
            for self.n_above, row in enumerate(rows, 1):
                if width > 1 and _n_filled(row[1:]) >= width - 1:
                    _check_header(row, self.n_above)
                    self.header = row + [""] * (max(map(len, rows)) - len(row))
                    return
        raise ValueError("found no table with a header row and commas, semicolons or tabs")

    def _sample(self, separator: str) -> list[list[str]]:
        lines = (line.group() for line in re.finditer(r".*\n?", self.text))
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            return [[cell.strip() for cell in row] for row in islice(rows, _SAMPLE_ROWS)]
        except csv.Error:  # with the wrong separator, a wide row is one enormous cell
            return []

    def rows(self, as_text: list[str]) -> pd.DataFrame:
        """Return the rows, indexed by their number in the file, with NaN in empty cells."""
        frame = pd.read_csv(
            io.BytesIO(self.text.encode()),
            sep=self.separator,
            names=range(len(self.header)),
            skiprows=self.n_above,
            dtype={i: str for i, name in enumerate(self.header) if name in as_text},
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
        frame.index += self.n_above + 1
        return frame.set_axis(self.header, axis=1).dropna(how="all")


def _check_header(row: list[str], number: int) -> None:
    cells = [cell for cell in row if cell]
    is_numbering = cells == [str(i) for i in range(len(cells))]
    if not is_numbering and all(re.fullmatch(r"[-+.,\d]+([eE][-+]?\d+)?", c) for c in cells):
        raise ValueError(f"row {number} holds only numbers; put a row of column names above it")


def _n_filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[list[str]]) -> int:
    """Return the commonest number of filled cells. Later rows win a tie, as titles come first."""
    return mode([_n_filled(row) for row in reversed(rows) if any(row)] or [0])
