"""Classify sets with a saved model, or label long recordings.

The command prints each set's name, label and score. If the data has labels, it
also prints the accuracy. The options for reading data default to those that the
model was fitted with.

Examples:
  evosub predict photos.model new_photos
  evosub predict photos.model new_photos --top 3 --output labels.csv
  evosub predict logs.model day.csv --window 4s --rate 25
"""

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
    from evosub.predicting.predictor import Predictor

MOST_PICTURED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [DATA ...] [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from `evosub fit`")
    add("data", metavar="DATA", nargs="+", help="a file or folder with one set, or with many")
    add(
        "--threshold",
        type=options.number,
        metavar="T",
        help="reject sets whose best score is below T (default: the model's own setting)",
    )
    common.add_false_rejection(parser, "the model's own setting")
    add(
        "--top",
        type=int,
        metavar="K",
        help="also list each set's K best classes and its K nearest training sets",
    )
    add(
        "--picture",
        metavar="FILE",
        help=f"draw up to {MOST_PICTURED} sets of images beside their nearest training sets, in a "
        ".png, .pdf or .svg file",
    )
    add("--output", metavar="FILE", help="write the predictions to FILE (default: print them)")
    add(
        "--format",
        choices=FORMATS,
        help="how to write the predictions (default: as --output's suffix says, or else table)",
    )
    add = parser.add_argument_group("long recordings").add_argument
    add(
        "--window",
        metavar="LENGTH",
        help="cut each video or log into windows and label those; LENGTH is a number of frames or "
        "rows, or seconds as in 1.5s (default: label each recording as a whole)",
    )
    add(
        "--step",
        metavar="LENGTH",
        help="the distance from one window's start to the next (default: half a window)",
    )
    add(
        "--rate",
        type=options.number,
        metavar="HZ",
        help="frames or rows per second, for lengths and times in seconds (default: a video's own)",
    )
    add(
        "--no-merge",
        action="store_true",
        help="list every window (default: join consecutive windows that get the same label)",
    )
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from evosub.predicting.predictor import open_predictor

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
    """Return a row of results for each set, and each set's true label if it has one.

    The true labels are turned into text, because those that come from folder names are text even
    where the model's classes are numbers.
    """
    from evosub.predicting.recordings import queries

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
    from evosub.predicting.timeline import label_recording

    how = options.chosen(arguments) | {"rate": arguments.rate, "merge": not arguments.no_merge}
    rows = [
        row | {"name": _full_name(row["name"], path, arguments)}
        for path in arguments.data
        for row in label_recording(predictor, path, arguments.window, arguments.step, **how)
    ]
    # Only recordings with a known rate have columns of seconds, but all rows need the same columns.
    fullest = max(rows, key=len)
    return [dict.fromkeys(fullest) | row for row in rows]


def _full_name(name: str, path: str, arguments: argparse.Namespace) -> str:
    """If several paths were given, start a set's name with the path that it came from."""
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
