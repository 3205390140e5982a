"""Saving and loading fitted models. docs/formats.md describes the file."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from evosub.files.estimator_records import estimator_record, read_estimator
from evosub.files.format_1 import from_format_1
from evosub.model.archive import read_archive, reading, write_archive
from evosub.model.atomic import PathLike
from evosub.model.schema import VERSION
from evosub.model.values import decode, encode


def save_model(model: Any, path: PathLike, *, preprocessing: dict[str, Any] | None = None) -> None:
    """Write a fitted classifier, or a Pipeline that ends in one, to one file.

    An existing file is replaced only once the new one is complete. Settings that are code, such as
    your own operators, are stored as their names; prediction does not need them. Pass the
    `preprocessing` of `load_sets` for ``evosub predict`` to read new files in the same way.
    """
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    preprocessing = getattr(model, "preprocessing_", {}) if preprocessing is None else preprocessing
    content = {"estimator": estimator_record(model), "preprocessing": encode(preprocessing)}
    write_archive(path, "model", VERSION, content)


def load_model(path: PathLike) -> Any:
    """Read what `save_model` wrote, without running any code from the file.

    The model's ``preprocessing_`` holds the options for `load_sets` that were saved with it.
    """
    content = read_archive(path, "model", VERSION, {1: from_format_1})
    with reading(path):
        model = read_estimator(content["estimator"])
        model.preprocessing_ = decode(content["preprocessing"])
    return model
