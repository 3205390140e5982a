"""A folder with a table for each channel, in which a row is a series and a column a time step."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from evosub.files.cells import header_of
from evosub.files.contents import TABLES
from evosub.files.data import SetData
from evosub.files.errors import listing, reading
from evosub.files.finishing import finished
from evosub.files.label_lists import find_label_list
from evosub.files.numeric import read_numbers
from evosub.files.options import Options, flag
from evosub.files.trees import Member
from evosub.geometry.names import words

_AXES = "fsv"  # The files are the features, the rows are the sets, and the columns the vectors.
_CHANNEL = re.compile(r"(?<![a-z])([xyz]|(dimension|dim|channel|axis)_\d+)(?![a-z])")


def are_channels(files: list[Member], options: Options) -> bool:
    """Tell whether each file is a channel. If only their names suggest so, ask the user."""
    is_flat = len({file.parts[:-1] for file in files}) == 1
    if not is_flat or any(file.suffix not in {*TABLES, ".arff"} for file in files):
        return False
    if isinstance(options.axes, str):
        return options.axes.lower() == _AXES
    if isinstance(options.axes, Mapping) and options.axes.get("table") == _AXES:
        # A model of such data also takes ordinary recordings, with a column for each channel.
        return len(files) == options.n_features and (
            files[0].suffix == ".arff" or len(header_of(files[0], options)) != len(files)
        )
    if not (options.query or isinstance(options.pattern, str)):
        _check_not_named_as_channels(files)
    return False


def _check_not_named_as_channels(files: list[Member]) -> None:
    """Refuse three or more files whose names differ only as acc_x, acc_y and acc_z do."""
    kinds = {file: _CHANNEL.sub("*", words(file.stem)) for file in files}
    counts = Counter(kinds.values())
    named = [file.name for file, kind in kinds.items() if "*" in kind and counts[kind] > 2]
    if 2 * len(named) > len(files):  # With a file for each letter, x, y and z are classes.
        raise ValueError(
            f"{listing(named, 3)} are named like channels; give {flag('axes')} {_AXES} if each "
            "file is one channel with a series in each row, or vf if each file is a recording"
        )


def read_channels(
    files: list[Member], members: list[Member], root: Path, options: Options
) -> SetData:
    """Join the files, in their natural order, into sets with one feature for each file."""
    listed = find_label_list(files[0], members, root, options) if options.label_file else None
    how = replace(options, axes="sv", n_features=None)
    channels: list[SetData] = []
    n_bytes = 0
    for file in files:
        with reading(file.name):
            data = read_numbers(file, how, listed, is_alone=False)
        channels.append(data)
        n_bytes += sum(one.nbytes for one in data.sets)
        options.check_memory(n_bytes)
        is_alike = [*map(len, data.sets)] == [*map(len, channels[0].sets)]
        if not is_alike or np.any(data.labels != channels[0].labels):
            raise ValueError(
                f"{files[0].name} and {file.name} differ in their size or labels, so they are "
                f"not channels of the same series; leave one out with {flag('ignore')}"
            )
    first = channels[0]
    data = replace(
        first,
        sets=[np.hstack(of_set) for of_set in zip(*(data.sets for data in channels))],
        names=[name.replace(files[0].parts[-1], "series") for name in first.names],
        preprocessing=first.preprocessing | {"axes": {"table": _AXES}},
    )
    return finished(data, options, column_major=False)
