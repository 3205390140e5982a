"""Teach a saved model new classes, or more sets of known ones, without the old data.

No new search is run, but the accuracy is measured anew. The options for reading
data default to those that the model was fitted with.

Examples:
  evosub add photos.model zeros --label zero
  evosub add logs.model new_logs
"""

import argparse
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import evosub
from evosub.cli import common, summaries
from evosub.cli.updates import as_class, updating
from evosub.files import options
from evosub.files.errors import listing

if TYPE_CHECKING:
    from evosub.files.data import SetData
    from evosub.model.model import Model

NOTABLE = 0.01  # A smaller fall in accuracy is not worth a remark.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    parser.add_argument("model", metavar="MODEL", help="a file from `evosub fit`; it is replaced")
    parser.add_argument("data", metavar="DATA", help="a file or folder with the sets to add")
    parser.add_argument(
        "--label",
        metavar="NAME",
        help="the class of all the sets in DATA (default: read labels from DATA, as fit does)",
    )
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with updating(arguments.model) as (steps, classifier, preprocessing):
        known, before = classifier.classes_.tolist(), classifier.validation_
        data = _read(arguments, preprocessing, classifier.model_)
        assert data.labels is not None
        labels = [as_class(str(label), known) for label in data.labels]
        if texts := [one for one in labels if isinstance(one, str) != isinstance(known[0], str)]:
            raise ValueError(
                f"the classes of {arguments.model} are numbers, so {texts[0]!r} cannot be one; "
                "give a number with --label, or fit anew with text labels"
            )
        with common.naming_sets(arguments.data, data):
            sets = data.sets if steps is None else steps.transform(data.sets)
            classifier.add(sets, labels, data.names, groups=common.groups(data))
    new = sorted(set(labels) - set(known))
    added = f"Added {summaries.counted(len(labels), 'set')}"
    kinds = f"new classes: {listing(new, summaries.MOST_LISTED)}" if new else "no new class"
    now = f"{arguments.model} now has {len(classifier.classes_)} classes"
    summaries.say([f"{added}; {kinds}", now])
    summaries.say(summaries.validation(found := classifier.validation_))
    if before and found and found["accuracy"] < before["accuracy"] - NOTABLE:
        print(
            f"It was {before['accuracy']:.1%} before. The model's features were chosen without the "
            "added sets, so a new fit on all the data may do better"
        )


def _read(arguments: argparse.Namespace, saved: dict[str, Any], model: "Model") -> "SetData":
    """Read the sets to add, with their labels. `saved` holds the model's options for reading."""
    import numpy as np

    from evosub.files.loading import is_tree
    from evosub.predicting.recordings import file_names

    path, label = Path(arguments.data).expanduser(), arguments.label
    if label is not None and not label.strip():
        raise ValueError("--label is empty; give the name of a class")
    has_label = label is not None
    how: dict[str, Any] = saved | {"query": has_label, "unlabelled": has_label}
    how |= options.chosen(arguments)
    data = evosub.load_sets(path, **how)
    names = file_names(path, data, how)
    if has_label:
        names = [name if name == label else f"{label}/{name}" for name in names]
        data = replace(data, labels=np.full(len(names), label.strip()))
    elif data.labels is None:
        raise ValueError(f"{arguments.data} has no labels; name its class with --label")
    elif is_tree(path) and not isinstance(how.get("pattern"), str):
        _check_classes(data, arguments.data, how.get("pattern", ()), model)
    return common.without_blanks(common.labelled(arguments.data, replace(data, names=names)))


def _check_classes(data: "SetData", path: str, patterns: Sequence[str], model: "Model") -> None:
    """Refuse folders or files that were read as new classes, but are probably something else."""
    from evosub.files.patterns import label_and_set, search

    assert data.labels is not None
    labels, known = {*map(str, data.labels)}, {*map(str, model.classes)}
    if labels & known:
        return
    read_as = f"{listing(sorted(labels))} in {path}"
    names = [name.partition("#")[0] for name in data.names]
    for pattern in patterns:
        if all(search(pattern, n) and label_and_set(pattern, n)[0] in known for n in names):
            raise ValueError(
                f"{read_as} seem not to be classes, as their files are named after known ones; "
                f"give --pattern '{pattern}', or add each class with --label"
            )
    # Sets are named like the model's training sets and unlike its classes, apart from digits.
    trained = model.names or []
    like_sets = _forms(labels) <= _forms(trained) - _forms(known)
    # Where the model had a folder for each class, a file such as alice.csv is a set.
    had_folders = bool(trained) and all(name.partition("/")[0] in known for name in trained)
    are_files = all("." in name and name.rpartition(".")[0] in labels for name in names)
    own = Path(path).expanduser().resolve().name
    if like_sets or (had_folders and are_files) or {own, own.partition(".")[0]} & known:
        otherwise = r", or give --pattern '(.+)\.' if each file is a class" if are_files else ""
        raise ValueError(
            f"{read_as} seem to be sets, not classes; name their class with --label{otherwise}"
        )


def _forms(names: Iterable[str]) -> set[str]:
    return {re.sub(r"\d+", "0", name.rpartition("/")[2].partition("#")[0]) for name in names}
