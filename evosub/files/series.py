"""The .ts and .arff files of the time-series archives. A series is a set of its time steps."""

import re
from io import StringIO
from pathlib import Path

import numpy as np

from evosub.files.columns import as_labels, as_text
from evosub.files.data import SetData
from evosub.files.delimited import decoded
from evosub.files.errors import reading
from evosub.files.options import Options


def read_ts(path: Path, options: Options) -> SetData:
    """Read a .ts file, in which a line is a series, with colons between its channels and label."""
    tags: dict[str, list[str]] = {}
    sets, labels, n_bytes = [], [], 0
    for number, line in enumerate(map(str.strip, decoded(path, options).split("\n")), 1):
        if not line or line[0] in "#%":
            continue
        if "@data" not in tags:
            tag, *values = line.lower().split()
            tags[tag] = values
            continue
        with reading(f"line {number}"):
            if _is_on(tags, "@timestamps"):
                line = re.sub(r"\([^()]*,([^(),]*)\)", r"\1", line)
            channels = line.split(":")
            if _is_on(tags, "@classlabel"):
                labels.append(label := channels.pop().strip())
                if label.lower() not in (tags["@classlabel"][1:] or [label.lower()]):
                    raise ValueError("ends in no label that @classLabel lists; was it cut short?")
            elif _is_on(tags, "@targetlabel"):  # A number to regress on is no class.
                channels.pop()
            steps = [np.array(one.replace("?", "nan").split(","), float) for one in channels]
            if len({*map(len, steps)}) != 1:
                raise ValueError("its channels differ in length")
            sets.append(np.column_stack(steps))
        n_bytes += sets[-1].nbytes
        options.check_memory(n_bytes)
    if not sets:
        raise ValueError("has no series below a line @data")
    return _numbered(sets, labels, path)


def _is_on(tags: dict[str, list[str]], tag: str) -> bool:
    return tags.get(tag, [])[:1] == ["true"]


def read_arff(path: Path, options: Options) -> SetData | dict[str, np.ndarray]:
    """Return the series of a multivariate file, or the columns of one that is a plain table."""
    from scipy.io.arff import loadarff

    # SciPy holds labels as ASCII, so other letters pass through it as character references.
    text = decoded(path, options).encode("ascii", "xmlcharrefreplace").decode()
    options.check_memory(8 * text.count(","))
    with reading("damaged, or a kind of ARFF that cannot be read"):
        rows, header = loadarff(StringIO(text))
    columns = {_restored(name): rows[name] for name in header.names()}
    kinds = dict(zip(columns, header.types()))
    nominal = [name for name in columns if kinds[name] == "nominal"]
    for name in nominal:
        columns[name] = np.array([_restored(c.decode()) for c in columns[name]], str)
        columns[name][columns[name] == "?"] = ""
    if not (nested := [name for name in columns if kinds[name] == "relational"]):
        return columns
    if len(nested) > 1 or len(nominal) > 1:
        raise ValueError("must have one relational attribute, and at most one nominal attribute")
    labels = columns[nominal[0]].tolist() if nominal else []
    sets = [np.array(channels.tolist(), float).T for channels in columns[nested[0]]]
    return _numbered(sets, labels if any(labels) else [], path)


def _restored(text: str) -> str:
    return re.sub(r"&#(\d+);", lambda match: chr(int(match[1])), text)


def _numbered(sets: list[np.ndarray], labels: list[str], path: Path) -> SetData:
    names = [f"{path.stem}[{i}]" for i in range(len(sets))]
    return SetData(sets, as_labels(as_text(labels, "the labels")) if labels else None, names)
