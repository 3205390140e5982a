"""What `add` and `remove` share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import evosub
from evosub.cli import common
from evosub.files.options import composed


@contextmanager
def updating(path: str) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Gives a file's earlier steps, classifier and preprocessing, and saves it if all goes well."""
    from evosub.files.predictor import split_steps

    common.check_output(path)
    model = evosub.load_model(path)
    yield *split_steps(model, path), model.preprocessing_
    evosub.save_model(model, path)


def as_class(text: str, classes: list[Any]) -> Any:
    """The class that a text spells; or else a new label, a number if the classes are numbers."""
    text, spellings = composed(text), {composed(str(one)): one for one in classes}
    if text in spellings:
        return spellings[text]
    is_number = not isinstance(classes[0], str) and re.fullmatch(r"-?[0-9]{1,18}", text)
    return int(text) if is_number else text
