"""Tables as programs write them, read a block of rows at a time and without pandas.

This serves a model that knows its columns. It starts fast, and a log of any length fits in memory.
Whatever is in the least unusual is left to `read_table`, which also explains what is wrong.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from evosub.files.columns import as_text, gather_rows
from evosub.files.data import SetData
from evosub.files.groups import group_columns
from evosub.files.options import Options
from evosub.files.roles import column_roles, remembered

_BLOCK_CELLS = 10_000
_UNUSUAL = {",": re.compile(r'["\t;|\0]'), "\t": re.compile(r'[",;|\0]')}


class Block(NamedTuple):
    """Successive rows: their features, the columns that name their sets, and their labels."""

    values: np.ndarray
    ids: list[np.ndarray]
    labels: list[np.ndarray]


class PlainTable:
    """UTF-8 text with a header on its first line, commas or tabs, and no quotes or empty cells."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        with self._open() as file:
            line = file.readline(10**7)
        self.separator = "\t" if "\t" in line else ","
        self.header = [name.strip() for name in self._cells(line)]
        self.grouping = group_columns(self.header, options)
        self.ids, self.labels, self.features = column_roles(self.header, [], self.grouping, options)

    def blocks(self) -> Iterator[Block]:
        """Yield the rows in order. Raises ValueError at one that is not plain."""
        places = {name: i for i, name in enumerate(self.header)}
        features = [places[name] for name in self.features]
        labels = [] if self.options.unlabelled else self.labels[:1]
        with self._open() as file:
            filled = filter(str.strip, islice(file, 1, None))
            while lines := list(islice(filled, 1 + _BLOCK_CELLS // len(self.header))):
                rows = [*map(self._cells, lines)]
                values = np.loadtxt(
                    lines, delimiter=self.separator, usecols=features, comments=None, ndmin=2
                )
                if {*map(len, rows)} != {len(self.header)} or not np.isfinite(values).all():
                    raise ValueError("a row is not plain")
                text = [
                    as_text([r[places[name]] for r in rows], name) for name in self.ids + labels
                ]
                yield Block(values, text[: len(self.ids)], text[len(self.ids) :])

    def sets(self) -> SetData:
        """Return what `read_table` would."""
        values, ids, labels = zip(*self.blocks())
        data = gather_rows(
            np.concatenate(values),
            [*map(np.concatenate, zip(*ids))],
            next(map(np.concatenate, zip(*labels)), None),
            None,
            self.path.name,
            self.options,
        )
        roles = remembered(self.ids, self.labels, self.features, self.grouping)
        return replace(data, preprocessing=roles)

    def _open(self) -> IO[str]:
        return self.path.open(encoding="utf-8-sig")

    def _cells(self, line: str) -> list[str]:
        cells = line.rstrip("\n").split(self.separator)
        if "" in cells or _UNUSUAL[self.separator].search(line):
            raise ValueError("a row is not plain")
        return cells


def plain_table(path: Path, options: Options) -> PlainTable | None:
    """Return the table if all of it is plain and each set's rows follow one another."""
    is_text = path.suffix.lower() in (".csv", ".tsv", ".txt")
    is_special = options.encoding or options.decimal == "," or options.reads_groups
    if is_special or not (is_text and options.query and options.features):
        return None
    try:
        table, seen, last = PlainTable(path, options), set(), None
        for block in table.blocks():
            for key in zip(*(column.tolist() for column in block.ids)) if block.ids else [()]:
                if key != last and key in seen:
                    return None
                seen.add(last := key)
    except ValueError:
        return None
    return table if seen else None
