"""Saving and loading fitted models. docs/formats.md describes the file."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from evosub.model.archive import read_archive, reading, write_archive
from evosub.model.atomic import PathLike
from evosub.model.schema import VERSION
from evosub.model.values import decode, encode
from evosub.saving.estimator_records import estimator_record, read_estimator
from evosub.saving.format_1 import from_format_1


def save_model(model: Any, path: PathLike, *, preprocessing: dict[str, Any] | None = None) -> None:
    """Write a fitted classifier to one file.

    An existing file is replaced only once the new one is complete. If ``evosub add`` or
    ``evosub remove`` is changing it, this waits until that is done. Settings that are code, such as
    your own operators, are stored as their names, since prediction does not need them.

    Parameters
    ----------
    model : estimator
        A fitted classifier of evosub, a Pipeline that ends in one, or a fitted grid search over
        one.
    path : path-like
        The file to write.
    preprocessing : dict, default=None
        The `SetData.preprocessing` of the training data, so that ``evosub predict`` reads new files
        in the same way. None keeps what a loaded model already has.

    Raises
    ------
    ValueError
        If the model needs code to predict that a file cannot name, such as a pipeline step of your
        own.
    OSError
        If the file cannot be written, or is read-only.

    See Also
    --------
    load_model : Reads the file.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, load_digit_sets, save_model
    >>> import tempfile
    >>> train, test = load_digit_sets()
    >>> model = MutualSubspaceClassifier().fit(train.sets, train.labels)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/digits.model")
    """
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    preprocessing = getattr(model, "preprocessing_", {}) if preprocessing is None else preprocessing
    content = {"estimator": estimator_record(model), "preprocessing": encode(preprocessing)}
    write_archive(path, "model", VERSION, content)


def load_model(path: PathLike) -> Any:
    """Read what `save_model` wrote, without running any code from the file.

    Parameters
    ----------
    path : path-like
        The model file.

    Returns
    -------
    estimator
        The fitted classifier. Its ``preprocessing_`` holds the options for `load_sets` that were
        saved with it.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or has a newer format than this release reads.

    See Also
    --------
    save_model : Writes the file.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, load_digit_sets, load_model, save_model
    >>> import tempfile
    >>> train, test = load_digit_sets()
    >>> model = MutualSubspaceClassifier().fit(train.sets, train.labels)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/digits.model")
    ...     loaded = load_model(f"{folder}/digits.model")
    >>> loaded.score(test.sets, test.labels) == model.score(test.sets, test.labels)
    True
    """
    content = read_archive(path, "model", VERSION, {1: from_format_1, 2: lambda old: old})
    with reading(path):
        model = read_estimator(content["estimator"])
        model.preprocessing_ = decode(content["preprocessing"])
    return model
