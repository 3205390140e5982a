"""Classify sets with a saved model, or label long recordings."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evosub.cli import common
from evosub.cli.tallies import tallies
from evosub.files import options
from evosub.files.output import FORMATS, show, write

if TYPE_CHECKING:
    from evosub.files.predictor import Predictor

MOST_PICTURED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `evosub fit`")
    parser.add_argument(
        "data", metavar="DATA", nargs="+", help="sets, read as the model's training data was"
    )
    parser.add_argument(
        "--threshold", type=float, metavar="T", help="reject sets that score below T"
    )
    common.add_false_rejection(parser)
    parser.add_argument(
        "--top", type=int, metavar="K", help="list the K best classes and nearest training sets"
    )
    parser.add_argument(
        "--picture", metavar="FILE", help="draw each set of images beside its nearest training sets"
    )
    parser.add_argument("--output", metavar="FILE", help="write the predictions here")
    parser.add_argument("--format", choices=FORMATS, help="(default: by FILE's ending, or table)")
    group = parser.add_argument_group("long recordings")
    group.add_argument(
        "--window", metavar="LENGTH", help="label windows of so many frames, or seconds as in 1.5s"
    )
    group.add_argument("--step", metavar="LENGTH", help="between windows (default: half a window)")
    group.add_argument("--rate", type=float, metavar="HZ", help="a log's rows per second")
    group.add_argument("--no-merge", action="store_true", help="keep equal neighbours apart")
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from evosub.files.predictor import open_predictor

    _check(arguments)
    given = {name: getattr(arguments, name) for name in ("threshold", "false_rejection", "top")}
    changes = {name: value for name, value in given.items() if value is not None}
    predictor = replace(open_predictor(arguments.model), **changes)
    truth: list[str | None] = []
    if arguments.window is None:
        rows, truth = _label_sets(predictor, arguments)
    else:
        rows = _label_recordings(predictor, arguments)
    ending = Path(arguments.output or "").suffix.lower()[1:]
    form = arguments.format or (ending if ending in FORMATS else "table")
    if arguments.output:
        write(arguments.output, rows, form)
    else:
        show(rows, form)
    for line in tallies(rows, truth, {*map(str, predictor.classes)}, predictor.rejects):
        print(line, file=sys.stdout if arguments.output or form == "table" else sys.stderr)


def _check(arguments: argparse.Namespace) -> None:
    common.check_output(arguments.output, arguments.model, *arguments.data)
    common.check_output(arguments.picture, arguments.model, arguments.output, *arguments.data)
    if arguments.top is not None and arguments.top < 1:
        raise ValueError(f"--top must be 1 or more, not {arguments.top}")
    if arguments.picture and Path(arguments.picture).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError("--picture needs a name that ends in .png, .pdf or .svg")
    if arguments.window is None:
        if arguments.step is not None or arguments.rate is not None or arguments.no_merge:
            raise ValueError("--step, --rate and --no-merge are for windows; give --window too")
    elif arguments.picture or getattr(arguments, "set_size", None):
        raise ValueError("--picture and --set-size are for whole sets; leave them or --window out")


def _label_sets(
    predictor: "Predictor", arguments: argparse.Namespace
) -> tuple[list[dict[str, Any]], list[str | None]]:
    """A row for each set, and its true label as text, since folder names are text."""
    from evosub.files.recordings import queries

    how = {"query": True} | predictor.preprocessing | options.chosen(arguments)
    rows, truth, pictured = [], [], {}

    def sets(path: str) -> Iterator[tuple[tuple[str, Any], Any]]:
        for name, label, vectors in queries(Path(path).expanduser(), how):
            name = _full_name(name, path, arguments)
            if arguments.picture and vectors.any():
                pictured[name] = vectors
            if len(pictured) > MOST_PICTURED:
                raise ValueError(f"--picture shows at most {MOST_PICTURED} sets; give fewer")
            yield (name, label), vectors if vectors.any() else None

    for path in arguments.data:
        judged = predictor.verdicts(sets(path), lambda tag: f"set {tag[0]}")
        for (name, label), verdict in judged:
            rows.append({"name": name} | predictor.columns(verdict))
            truth.append(None if label is None or verdict is None else str(label))
    if all(row["score"] is None for row in rows):
        raise ValueError(f"{path}: set {name} is all zeros, so there is nothing to classify")
    if any(row["score"] is None for row in rows):
        rows = [row | {"blank": row["score"] is None} for row in rows]
    if arguments.picture:
        _draw(predictor, pictured, arguments.picture)
    return rows, truth


def _label_recordings(
    predictor: "Predictor", arguments: argparse.Namespace
) -> list[dict[str, Any]]:
    from evosub.files.timeline import label_recording

    how = options.chosen(arguments) | {"rate": arguments.rate, "merge": not arguments.no_merge}
    rows = [
        row | {"name": _full_name(row["name"], path, arguments)}
        for path in arguments.data
        for row in label_recording(predictor, path, arguments.window, arguments.step, **how)
    ]
    # Of several recordings, only some may know their seconds.
    fullest = max(rows, key=len)
    return [dict.fromkeys(fullest) | row for row in rows]


def _full_name(name: str, path: str, arguments: argparse.Namespace) -> str:
    """Among several paths, a set's name starts with its own."""
    if len(arguments.data) == 1:
        return name
    own = Path(path).resolve().name
    for last in own, Path(path).name:
        if name == last or name.startswith(f"{last}#"):
            return Path(path).as_posix() + name.removeprefix(last)
    return f"{Path(path).as_posix()}/{name}"


def _draw(predictor: "Predictor", sets: dict[str, Any], path: str) -> None:
    from matplotlib.figure import Figure

    from evosub.model.atomic import replacing
    from evosub.plots import neighbours

    if predictor.steps is not None:
        raise ValueError("a pipeline keeps no pictures of its training sets; use --top instead")
    k = min(predictor.top or 5, len(predictor.model.labels), MOST_PICTURED)
    figure = Figure((1.6 * (k + 1), 2.1 * len(sets)), layout="constrained")
    for ax, (name, vectors) in zip(figure.subplots(len(sets), squeeze=False).flat, sets.items()):
        neighbours(predictor.model, vectors, k, name=name, ax=ax)
    with replacing(path) as file:
        figure.savefig(file, format=Path(path).suffix.lower()[1:])
