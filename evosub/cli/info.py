"""Describe a saved model: its classes, its input and its accuracy.

Example:
  evosub info photos.model
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import evosub
from evosub.cli import summaries
from evosub.files.errors import listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `evosub fit`")


def run(arguments: argparse.Namespace) -> None:
    summaries.say(_lines(evosub.load_model(arguments.model), Path(arguments.model)))


def _lines(estimator: Any, path: Path) -> Iterator[str]:
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    names, classifier = " > ".join(type(step).__name__ for step in steps), steps[-1]
    yield f"{path}: {names}, {path.stat().st_size / 1e6:.2f} MB"
    if (model := getattr(classifier, "model_", None)) is None:
        classes = classifier.classes_
        yield f"Classifies single vectors as {listing(classes, len(classes))}"
        return
    yield f"Holds {len(model.labels)} sets of {len(model.classes)} classes"
    yield summaries.classes(model.classes[model.labels], len(model.classes))
    layout = getattr(steps[0], "layout_", model.layout)
    named = {"features": layout.columns} if layout.columns else {}
    yield from summaries.inputs(layout.shape, named | estimator.preprocessing_)
    yield from summaries.choices(classifier)
    yield from summaries.validation(model.validation, in_full=True)
    yield from [*summaries.rejection(classifier)] or ["Rejects: nothing"]
