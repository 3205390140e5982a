"""Classify sets with a saved model."""

import argparse
import sys
from pathlib import Path

import evosub
from evosub.cli import common
from evosub.files import options
from evosub.files.output import FORMATS, write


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
    data = evosub.load_sets(arguments.data, **(model.preprocessing_ | options.chosen(arguments)))
    *steps, classifier = [step for _, step in getattr(model, "steps", [("", model)])]
    if isinstance(classifier, evosub.SubspaceClassifier):
        raise ValueError(f"{arguments.model} classifies single vectors, not sets")
    with common.naming_sets(arguments.data, data):
        scores = classifier.class_scores(model[:-1].transform(data.sets) if steps else data.sets)
    threshold = classifier.threshold if arguments.threshold is None else arguments.threshold
    classes = classifier.classes_.tolist()
    rows = []
    for name, row in zip(data.names, scores):
        rejected = threshold is not None and bool(row.max() < threshold)
        label = None if rejected else classes[row.argmax()]
        rows.append({"name": name, "label": label, "score": round(float(row.max()), 6)})
        if threshold is not None:
            rows[-1]["rejected"] = rejected
    # Labels are compared as text, since folder names are. Names of no class are just names.
    truth = [] if data.labels is None else [*map(str, data.labels)]
    if set(truth).isdisjoint(map(str, classes)):
        truth = []
    ending = Path(arguments.output or "").suffix.lower()[1:]
    form = arguments.format or (ending if ending in FORMATS else "table")
    if arguments.output:
        write(arguments.output, rows, form)
    else:
        sys.stdout.write(FORMATS[form](rows))
    if truth:
        right = sum(
            row["label"] is not None and str(row["label"]) == label
            for row, label in zip(rows, truth)
        )
        stream = sys.stdout if arguments.output or form == "table" else sys.stderr
        print(f"Accuracy: {right / len(rows):.1%} ({right} of {len(rows)} sets)", file=stream)
