"""Take classes, with their training sets, out of a saved model.

Example:
  evosub remove photos.model five nine
"""

import argparse

from evosub.cli import summaries
from evosub.cli.updates import as_class, updating
from evosub.files.errors import listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `evosub fit`; it is replaced")
    parser.add_argument(
        "labels", metavar="LABEL", nargs="+", help="a class to remove, as `evosub info` lists it"
    )


def run(arguments: argparse.Namespace) -> None:
    with updating(arguments.model) as (_, classifier, _):
        known = classifier.classes_.tolist()
        classifier.remove([as_class(text, known) for text in arguments.labels])
    now = f"{arguments.model} now has {len(classifier.classes_)} classes"
    summaries.say([f"Removed {listing(arguments.labels, summaries.MOST_LISTED)}", now])
    summaries.say(summaries.validation(classifier.validation_))
