"""Changing a saved model, which the commands `add` and `remove` both do."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import evosub
from evosub.files.options import composed
from evosub.files.output import printable
from evosub.model.atomic import locked


@contextmanager
def updating(path: str) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Load a model for the caller to change, and save it again unless the caller raises an error.

    The caller gets a pipeline's earlier steps (or None), the classifier, and the model's options
    for reading data. Whoever else wants to write the file waits until it is saved.
    """
    from evosub.predicting.predictor import split_steps

    def say_why() -> None:
        print(printable(f"Waiting for another process to finish with {path}"), file=sys.stderr)

    with locked(path, on_wait=say_why):
        model = evosub.load_model(path)
        yield *split_steps(model, path), model.preprocessing_
        evosub.save_model(model, path)


def as_class(text: str, classes: list[Any]) -> Any:
    """Turn a typed label into the class that it names.

    A label that names no class is new. It becomes a number if the classes are numbers and it looks
    like one.
    """
    text, spellings = composed(text), {composed(str(one)): one for one in classes}
    if text in spellings:
        return spellings[text]
    is_number = not isinstance(classes[0], str) and re.fullmatch(r"-?[0-9]{1,18}", text)
    return int(text) if is_number else text
