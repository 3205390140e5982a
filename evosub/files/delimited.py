"""Tables in text, as spreadsheets and data loggers save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING
from unicodedata import normalize

from evosub.files.options import Options, flag

if TYPE_CHECKING:
    import pandas as pd

NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[.,\d]*([eE][-+]?\d+)?|nan", re.IGNORECASE)
# Such a cell is no column's name, so it must not turn a first row of data into a header.
_BAD_NUMBER = re.compile(
    r"[-+]?inf(inity)?|n/?a|null|none|[-?]|#\w+\S*|.*\d[.,]\d.*", re.IGNORECASE
)
_SEPARATORS = "\t;,| "
_SAMPLE_ROWS = 100


def decoded(path: Path, options: Options) -> str:
    """Return a file's text, with every line ended by a line feed alone."""
    from charset_normalizer import from_bytes

    options.check_memory(path.stat().st_size)
    encodings = [options.encoding] if options.encoding else ["utf_8", "utf_16", "utf_32"]
    text = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=100).best()
    if text is None:
        raise ValueError(
            f"is not {options.encoding or 'Unicode'} text; save it as UTF-8 or give "
            f"{flag('encoding')}, such as cp1252 for Windows in Western Europe"
        )
    return re.sub(r"\r+\n?", "\n", str(text))


class Delimited:
    """A text table: ``header`` at once, and the rows below it on request.

    A table that ``is_bare`` has no header, and its columns are named column1, column2 and so on.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        # Commas split the rows of a file with decimal commas too, but not its header.
        for self.separator in _SEPARATORS:
            rows = self._sample()
            if (width := _usual_width(rows)) > 1 and self._find_header(rows, width):
                return
        is_one_column = width == 1 and NUMBER.fullmatch(next(filter(any, rows[::-1]))[0])
        if not (is_one_column and self._find_header(rows, 1)):
            raise ValueError("found no table with commas, semicolons, tabs or spaces")

    def _find_header(self, rows: list[list[str]], width: int) -> bool:
        """Pass over titles, to the first row that is a header or is data."""
        for number, row in enumerate(rows):
            if self.separator == " ":  # NumPy writes a # before the names.
                row = [cell for cell in row if cell not in ("", "#")]
                is_full = len(row) == width
            else:
                is_full = _n_filled(row[1:]) >= width - 1
            is_bare = 2 * _n_filled(row) >= width and _is_data(row, rows[number + 1 :])
            if is_full or (is_bare and _n_filled(row) > 1):
                self.is_bare, self.n_above = is_bare, number + (not is_bare)
                if is_bare:
                    row = [f"column{i + 1}" for i in range(width)]
                self.header = row + [""] * (max(map(len, rows)) - len(row))
                return True
        return False

    def cells(self) -> Iterator[list[str]]:
        """Yield every row as text, titles and header included."""
        lines = (line.group() for line in re.finditer(r".*\n?", self.text))
        rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        return ([cell.strip() for cell in row] for row in rows)

    def _sample(self) -> list[list[str]]:
        try:
            return list(islice(self.cells(), _SAMPLE_ROWS))
        except csv.Error:  # with the wrong separator, a wide row is one enormous cell
            return []

    def rows(self, as_text: list[str]) -> "pd.DataFrame":
        """Return the rows, indexed by their number in the file, with NaN in empty cells."""
        import pandas as pd

        frame = pd.read_csv(
            io.BytesIO(self.text.encode()),
            sep=r"\s+" if self.separator == " " else self.separator,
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


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Tell a row of data: it has numbers, and its other cells are like some below them."""
    cells = [cell for cell in row if cell]
    if len(cells) > 1 and cells == [str(i) for i in range(len(cells))]:  # pandas names them so
        return False
    texts = {i: c for i, c in enumerate(row) if c and not NUMBER.fullmatch(normalize("NFKC", c))}
    return len(texts) < len(cells) and all(
        _BAD_NUMBER.fullmatch(cell)
        or any(i < len(other) and _form(other[i]) == _form(cell) for other in below)
        for i, cell in texts.items()
    )


def _form(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _n_filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[list[str]]) -> int:
    """Return the commonest number of filled cells. Later rows win a tie, as titles come first."""
    return mode([_n_filled(row) for row in reversed(rows) if any(row)] or [0])
