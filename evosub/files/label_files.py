"""Labels that lie in another file: a table that names the data's files, or a list in order."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files.columns import (
    ARRAY_LABEL_NAMES,
    DATA_WORDS,
    SET_NAMES,
    as_text,
    find,
    fold,
    gather_rows,
    partner_names,
)
from evosub.files.contents import ARRAYS, NUMBERS, PARQUET, TABLES, VIEWS
from evosub.files.data import SetData
from evosub.files.delimited import NUMBER, Delimited
from evosub.files.errors import listing, reading
from evosub.files.groups import group_columns
from evosub.files.layout import Groups
from evosub.files.numeric import table_text
from evosub.files.options import Options, composed, flag
from evosub.files.trees import Member, lone_file
from evosub.files.variables import matlab_variables, numpy_variables

_LABEL_FILE = re.compile(r"label|ground_?truth|annotation|metadata", re.IGNORECASE)
_FEW = 5  # More tables than this, of one format and depth, are data or notes on single files.


@dataclass
class LabelTable:
    """The row that a table has for each file of a tree."""

    source: Member
    header: list[str]
    key: int  # the column that names the files
    rows: dict[Member, list[str]]
    groups: dict[str, str] = field(default_factory=dict)
    preprocessing: dict[str, Any] = field(default_factory=dict)

    def label_column(self, options: Options) -> list[str]:
        """Return the column with the labels, which is the other one if there are just two."""
        others = [name for i, name in enumerate(self.header) if name and i != self.key]
        found = find(others, options.label_key, ARRAY_LABEL_NAMES, "label_key")
        is_pair = len(others) == 1 and fold(others[0]) not in SET_NAMES
        is_meant = options.label_file or not options.query  # A model remembers the column's name.
        return found or (others if is_pair and is_meant else [])

    def adds_nothing(self, places: dict[Member, tuple], options: Options) -> bool:
        """Tell whether class folders should stand, as the table repeats them or is only a note."""
        has_classes = all(places.values()) and len({place[0] for place in places.values()}) > 1
        if options.label_file or isinstance(options.label_key, str) or not has_classes:
            return False
        if not _LABEL_FILE.search(self.source.stem) or not (column := self.label_column(options)):
            return True
        at = self.header.index(column[0])
        pairs = {(places[m][0], row[at]) for m, row in self.rows.items() if m in places}
        is_repeat = len(pairs) == len({p[0] for p in pairs}) == len({p[1] for p in pairs})
        return is_repeat and not group_columns(self.header, options)

    def group(
        self, places: dict[Member, tuple], wholes: Container[Member], options: Options
    ) -> Groups:
        """Gather the files into sets: by the set column, else by folder, else by label."""
        files = list(places)
        with reading(self.source.name):
            if missing := [file.name for file in files if file not in self.rows]:
                raise ValueError(
                    f"has no row for {listing(missing, 3)}; leave those out with {flag('ignore')}, "
                    f"or read only the files that it lists by naming it in {flag('label_file')}"
                )
            if not (labels := self.label_column(options)):
                raise ValueError(
                    f"names the files, but which of {listing(filter(None, self.header))} holds "
                    f"their labels? Give {flag('label_key')}, or {flag('unlabelled')}"
                )
            ids = find(self.header, options.set_key, SET_NAMES, "set_key")
            grouping = group_columns(self.header, options) if options.reads_groups else []
            text = {
                name: as_text([self.rows[file][self.header.index(name)] for file in files], name)
                for name in labels + ids + grouping
            }
            own = ["/".join((*places[f], f.parts[-1]) if f in wholes else places[f]) for f in files]
            n_labelled = len({*zip(own, text[labels[0]])})
            if ids and not any(file in wholes for file in files):
                keys = [text[name] for name in ids]
            else:  # Folders are sets only if each has one label.
                keys = [np.array(own)] if all(own) and n_labelled == len({*own}) else []
            groups = text[grouping[0]] if grouping else None
            numbers = np.arange(len(files))
            data = gather_rows(numbers, keys, text[labels[0]], groups, self.source.name, options)
        self.groups = {} if data.groups is None else dict(zip(data.names, data.groups))
        self.preprocessing = {"label_key": labels} | ({"set_key": ["/".join(ids)]} if ids else {})
        return {
            (name, str(text[labels[0]][one[0]])): [files[i] for i in one]
            for name, one in zip(data.names, data.sets)
        }

    def completed(self, data: SetData) -> SetData:
        """Add the groups that ``group`` found, and the columns for a model to remember."""
        owners = (n if n in self.groups else n.rpartition("/")[0] for n in data.names)
        groups = np.array([self.groups[name] for name in owners]) if self.groups else data.groups
        kept = {name: value for name, value in data.preprocessing.items() if value != []}
        return replace(data, groups=groups, preprocessing=self.preprocessing | kept)


def find_label_table(
    members: list[Member], files: list[Member], root: Path, options: Options
) -> tuple[LabelTable | None, list[Member]]:
    """Return the table that names the data's files, if any, and the files to read."""
    if options.label_file:
        source = _given(members, root, options)
        files = [file for file in files if not _is_same(file, source)] or files
        with reading(source.name):
            table = _matched(source, files, options) if source.suffix in TABLES else None
        if table is None and (len(files) > 1 or files[0].suffix in VIEWS):
            table = _in_order(source, files, root, options)
        return table, [file for file in files if table is None or file in table.rows]
    tables = []
    for source in _candidates(members, files):
        others = [file for file in files if file is not source]
        try:
            with reading(source.name):
                table = _matched(source, others, options)
        except ValueError:  # A note need not be readable, but a file that is named labels must.
            if "label" in source.stem.lower() and not (options.unlabelled or options.query):
                raise
            continue
        if table and (2 * len(table.rows) >= len(others) or "label" in source.stem.lower()):
            tables.append(table)
    files = [file for file in files if all(file is not table.source for table in tables)]
    if len(tables) > 1:
        tables = [table for table in tables if table.label_column(options)] or tables
    if options.query:
        tables = [t for t in tables if len(t.rows) >= len(files) and t.label_column(options)]
    if options.unlabelled or isinstance(options.pattern, str):
        return None, files
    if len(tables) > 1:
        names = listing(table.source.name for table in tables)
        raise ValueError(f"{names} all name the files; choose one with {flag('label_file')}")
    return next(iter(tables), None), files


def _in_order(source: Member, files: list[Member], root: Path, options: Options) -> LabelTable:
    """Give the files, in their natural order, the labels of a plain list."""
    with reading(source.name):
        is_list = source.suffix in ARRAYS or len(_columns(source, options)) == 1
    labels = (
        label_list(files[0], [source], root, replace(options, unlabelled=False))
        if is_list
        else None
    )
    if labels is None or len(labels) != len(files):
        raise ValueError(
            f"{source.name} neither names the files, such as {files[0].name}, nor lists a label "
            f"for each of the {len(files)}; check {flag('label_file')}"
        )
    name = options.label_key if isinstance(options.label_key, str) else "label"
    rows = {file: [file.name, label] for file, label in zip(files, labels.tolist())}
    return LabelTable(source, ["", name], 0, rows)


def _candidates(members: list[Member], files: list[Member]) -> list[Member]:
    """Return the tables that stand out from the data, by their name, format or depth."""
    ((usual, _),) = Counter((len(m.parts), m.suffix) for m in files).most_common(1)
    # A competition's sample submission names the files too, but its labels are made up.
    tables = [m for m in members if m.suffix in TABLES and "submission" not in m.stem.lower()]
    named = [member for member in tables if _LABEL_FILE.search(member.stem)]
    counts = Counter((len(m.parts), m.suffix) for m in tables)
    rare = {kind for kind, count in counts.items() if kind != usual and count <= _FEW}
    odd = [m for m in tables if (len(m.parts), m.suffix) in rare]
    if len({member.parts[:-1] for member in files if member.suffix in VIEWS}) > 1:
        odd = []  # Folders give the classes, unless a table is named as holding labels.
    return list(dict.fromkeys((named if len(named) <= _FEW else []) + odd))


def _matched(source: Member, files: list[Member], options: Options) -> LabelTable | None:
    """Find the column that names the most files, by a path, a name, a stem or a folder."""
    rows = _rows(source, options)
    if not rows or not files:
        return None
    spellings = {file: _spellings(file) for file in files}
    known = {spelling for of_file in spellings.values() for spelling in of_file}
    best: tuple[tuple, int, dict] = ((0,), 0, {})
    for column in range(min(len(rows[0]), 50)):
        index: dict[str, list[list[str]]] = {}
        for row in rows:
            tail = composed(row[column]).replace("\\", "/").lower().split("/")
            ends = ("/".join(tail[start:]) for start in range(len(tail)))
            if name := next((end for end in ends if end in known), None):
                index.setdefault(name, []).append(row)
        found = {}
        for file, names in spellings.items():
            if name := next((name for name in names if name in index), None):
                found[file] = index[name]
        n_single = sum(all(row == of[0] for row in of) for of in found.values())
        # Row numbers may match files named by number, so a column with a name wins a tie.
        is_named = bool(rows[0][column]) and fold(rows[0][column]) not in ARRAY_LABEL_NAMES
        rank = (n_single, any("." in name for name in index), len(index), is_named)
        if n_single and rank > best[0]:
            best = rank, column, found
    _, column, found = best
    if not found:
        return None
    for file, of_file in found.items():
        if any(row != of_file[0] for row in of_file):
            raise ValueError(f"has different rows for {file.name}; keep one")
    is_bare = any(of_file[0] is rows[0] for of_file in found.values())
    header = [f"column{i + 1}" for i in range(len(rows[0]))] if is_bare else rows[0]
    return LabelTable(source, header, column, {file: of[0] for file, of in found.items()})


def _spellings(file: Member) -> list[str]:
    """Return the ways in which a table may name a file or its folder, the most exact first."""
    paths = (file.parts, (*file.parts[:-1], file.stem), file.parts[:-1])
    return ["/".join(parts[start:]).lower() for parts in paths for start in range(len(parts))]


def _rows(source: Member, options: Options) -> list[list[str]]:
    """Return a table's cells as text, from its header on, with every row of one length."""
    if source.suffix in PARQUET:
        from evosub.files.parquet import arrow_table

        columns = arrow_table([source], options)[0].to_pydict()
        cells = (["" if c is None else str(c) for c in row] for row in zip(*columns.values()))
        return [list(columns), *cells]
    with source.on_disk(options) as path:
        text = table_text(path, replace(options, key=None))
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if not any(re.search(r"[\t;,|]|\.\w+ |^[-+.\de]+ ", line) for line in lines[:100]):
        return [[line.strip('"')] for line in lines]
    table = Delimited(text)
    rows = list(table.cells())[table.n_above - (not table.is_bare) :]
    width = len(table.header)
    return [(row + [""] * width)[:width] for row in rows if any(row)]


def _given(members: Iterable[Member], root: Path, options: Options) -> Member:
    """Find ``label_file`` within the data's folder or archive, or else as a path of its own."""
    path = Path(options.label_file or "").expanduser()
    if path.is_file() and (len(path.parts) > 1 or not (root / path).is_file()):
        return lone_file(path)
    for member in members:
        if member.parts[-len(path.parts) :] == tuple(map(composed, path.parts)):
            return member
    raise ValueError(f"found no file {path} for {flag('label_file')}")


def _is_same(one: Member, other: Member) -> bool:
    return one is other or bool(one.path and other.path and one.path.samefile(other.path))


def label_partners(file: Member, others: Iterable[Member]) -> list[Member]:
    """Return the files that are named as this one's labels: y_train.npy for X_train.npy."""
    names = partner_names(file.stem, ARRAY_LABEL_NAMES)
    if file.suffix in (".npz", ".mat") or (
        file.suffix in TABLES and not re.search(rf"(^|_)({DATA_WORDS})($|_)", file.stem.lower())
    ):
        return []
    near = (m for m in others if m.parts[:-1] == file.parts[:-1] and m.suffix in NUMBERS)
    return [member for member in near if fold(member.stem) in names]


def label_list(
    file: Member, others: Iterable[Member], root: Path, options: Options
) -> np.ndarray | None:
    """Return the labels of one file's sets or vectors, if another file holds them in order."""
    if options.unlabelled or (isinstance(options.label_key, str) and not options.label_file):
        return None
    if options.label_file:
        sources = [_given(others, root, options)]
    elif not (sources := label_partners(file, others)) or _has_label_column(file, options):
        return None
    if len(sources) > 1:
        found = listing(sorted(source.name for source in sources))
        raise ValueError(f"{found} may each hold its labels; choose one with {flag('label_file')}")
    with reading(sources[0].name):
        columns = _columns(sources[0], options)
        names = find(columns, options.label_key, ARRAY_LABEL_NAMES, "label_key") or list(columns)
        if len(names) != 1:
            raise ValueError(f"holds {listing(names)}; choose the labels with {flag('label_key')}")
        values = np.asarray(columns[names[0]])
        if values.size != max(values.shape, default=1):
            raise ValueError("must hold one number or text per set or per vector")
        if values.dtype.kind == "U" and all(re.fullmatch(r"-?\d+\.\d+(e.\d+)?", v) for v in values):
            values = values.astype(float)  # NumPy writes 1 as 1.000000000000000000e+00.
        return as_text(values.ravel(), "the labels")


def _has_label_column(file: Member, options: Options) -> bool:
    if file.suffix not in TABLES:
        return False
    header = next(iter(_rows(file, options)), [])
    return any(fold(name) in (*ARRAY_LABEL_NAMES[:-2], *options.label_key) for name in header)


def _columns(source: Member, options: Options) -> dict[str, Any]:
    if source.suffix in ARRAYS:
        with source.on_disk(options) as path:
            read = matlab_variables if source.suffix == ".mat" else numpy_variables
            return read(path, replace(options, key=None))
    rows = _rows(source, options)
    given = [options.label_key] if isinstance(options.label_key, str) else options.label_key
    known = {*ARRAY_LABEL_NAMES, *map(fold, given)}
    # A first row is a header if it has a known name, or if it alone is no number.
    is_header = bool(rows) and any(
        (fold(top) in known and top not in below)
        or (not NUMBER.fullmatch(top) and all(map(NUMBER.fullmatch, below)))
        for top, *below in zip(*rows)
    )
    if is_header:
        return {top: below for top, *below in zip(*rows) if top}
    return {f"column{i + 1}": column for i, column in enumerate(zip(*rows))}
