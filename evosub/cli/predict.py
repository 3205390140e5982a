"""Classify sets with a saved model."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

import evosub
from evosub.cli import common
from evosub.files import options
from evosub.files.output import FORMATS, Rows, show, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `evosub fit`")
    parser.add_argument("data", metavar="DATA", help="sets, read as the model's training data was")
    parser.add_argument(
        "--threshold", type=float, metavar="T", help="reject sets that score below T"
    )
    parser.add_argument("--output", metavar="FILE", help="write the predictions here")
    parser.add_argument("--format", choices=FORMATS, help="(default: by FILE's ending, or table)")
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    common.check_output(arguments.output, arguments.model, arguments.data)
    model = evosub.load_model(arguments.model)
    reading = {"query": True} | model.preprocessing_ | options.chosen(arguments)
    data = evosub.load_sets(arguments.data, **reading)
    *steps, classifier = [step for _, step in getattr(model, "steps", [("", model)])]
    if isinstance(classifier, evosub.SubspaceClassifier):
        raise ValueError(f"{arguments.model} classifies single vectors, not sets")
    with common.naming_sets(arguments.data, data):
        scores = classifier.class_scores(model[:-1].transform(data.sets) if steps else data.sets)
    threshold = classifier.threshold if arguments.threshold is None else arguments.threshold
    classes = [
        normalize("NFC", c) if isinstance(c, str) else c for c in classifier.classes_.tolist()
    ]
    rows = []
    for name, row in zip(data.names, scores):
        rejected = threshold is not None and bool(row.max() < threshold)
        label = None if rejected else classes[row.argmax()]
        rows.append({"name": name, "label": label, "score": round(float(row.max()), 6)})
        if threshold is not None:
            rows[-1]["rejected"] = rejected
    ending = Path(arguments.output or "").suffix.lower()[1:]
    form = arguments.format or (ending if ending in FORMATS else "table")
    if arguments.output:
        write(arguments.output, rows, form)
    else:
        show(rows, form)
    if data.labels is not None:
        # Labels are compared as text, since folder names are.
        truth, known = [*map(str, data.labels)], {*map(str, classes)}
        for line in _tallies(rows, truth, known, threshold is not None):
            print(line, file=sys.stdout if arguments.output or form == "table" else sys.stderr)


def _tallies(rows: Rows, truth: list[str], classes: set[str], rejecting: bool) -> Iterator[str]:
    """How the model did on sets of its classes, and apart from that on sets of other classes."""
    known = [(row["label"], label) for row, label in zip(rows, truth) if label in classes]
    unknown = [row["label"] for row, label in zip(rows, truth) if label not in classes]
    if known:
        right = sum(given is not None and str(given) == label for given, label in known)
        yield f"Accuracy{' on known classes' * bool(unknown)}: {_share(right, len(known))}"
    if known and rejecting:
        rejected = sum(given is None for given, _ in known)
        yield f"Known sets rejected: {_share(rejected, len(known))}"
    # If no label is a class and each set has its own, the labels are mere folder names.
    if not unknown or (not known and len(set(truth)) == len(truth)):
        return
    if rejecting:
        yield f"Unknown sets rejected: {_share(unknown.count(None), len(unknown))}"
    elif known:
        yield f"Sets of classes that the model lacks: {len(unknown)}; --threshold can reject them"


def _share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count} of {total} sets)"
