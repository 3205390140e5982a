"""A sheet of a workbook as delimited text, so that it is read exactly as a CSV file is."""

import csv
import io
import re
import zipfile
from functools import partial
from pathlib import Path

from evosub.files.errors import listing, reading
from evosub.files.options import Options, composed, flag

_BYTES_PER_CELL = 100


def sheet_text(path: Path, options: Options) -> str:
    """Return the sheet that ``key`` names, or the only visible one that holds anything."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        _check_size(path, options)
    with reading("damaged, or not a workbook"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    sheets = {composed(sheet.name): sheet for sheet in book.sheets_metadata}
    if options.key in sheets:
        names = [options.key]
    elif options.key is None or (options.query and len(sheets) == 1):
        shown = [s.name for s in sheets.values() if s.visible == SheetVisibleEnum.Visible]
        names = [composed(name) for name in shown if load(name).height]
    else:
        names = []
    if len(names) != 1:
        raise ValueError(
            f"has the sheets {listing(names or sheets)}; choose one with {flag('key')}"
        )
    text = io.StringIO()
    rows = load(sheets[names[0]].name).to_python(skip_empty_area=False)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cells, rows))
    return text.getvalue()


def _cells(row: list) -> list:
    """Write 1.0 as 1, as the sheet shows it."""
    return [int(c) if isinstance(c, float) and c % 1 == 0 and abs(c) < 1e15 else c for c in row]


def _check_size(path: Path, options: Options) -> None:
    """A sheet is held as a full rectangle, which one stray cell far away makes enormous."""
    with zipfile.ZipFile(path) as archive:
        options.check_memory(sum(info.file_size for info in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                with reading(f"a sheet reaches to the cell {(corner[1] + corner[2]).decode()}"):
                    options.check_memory(_BYTES_PER_CELL * width * int(corner[2]))
