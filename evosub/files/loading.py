"""``load_sets``: read a file or a folder, then cut and group its sets."""

import inspect
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from evosub.files.contents import NUMBERS, VIEWS, WORKBOOKS, identified
from evosub.files.data import SetData
from evosub.files.errors import reading
from evosub.files.folders import read_folder
from evosub.files.groups import with_groups_from_names
from evosub.files.members import read_with_labels
from evosub.files.options import Options, flag, options_as_numpydoc
from evosub.files.pieces import cut, grouped_by_source
from evosub.files.trees import ARCHIVES, lone_file


def load_sets(path: str | os.PathLike[str], *, key: str | None = None, **options: Any) -> SetData:
    """Read sets of images or vectors from a folder or a file.

    Parameters
    ----------
    path : path-like
        One image, video, table (text, workbook, Parquet or ARFF), array (MATLAB or NumPy) or file
        of time series (.ts or .arff); or a folder, zip or tar of such files.
    key : str, default=None
        The variable, struct field, sheet, subfolder or file to read, where there are several.
        With a ``*``, it takes every matching file, variable or sheet.
    **options
        Any of the other parameters below. One that does not apply to the file has no effect.

    Returns
    -------
    SetData
        Pass its ``preprocessing`` as options to read other files in the same way, and its
        ``groups`` to ``fit``.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    ValueError, OSError
        If the data is damaged, ambiguous or over a limit. The message names the file.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from evosub import load_sets
    >>> table = {"label": ["walk", "walk", "run", "run"], "set": ["a", "a", "b", "b"]}
    >>> table |= {"x": [0.1, 0.3, 2.5, 1.9], "y": [0.7, 0.4, 3.1, 2.2]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame(table).to_csv(f"{folder}/log.csv", index=False)
    ...     data = load_sets(f"{folder}/log.csv")
    >>> sorted(data.labels.tolist()), data.sets[0].shape
    (['run', 'walk'], (2, 2))
    """
    settings = Options(key=key, **options)
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    with reading(path):
        data = _read(path, settings)
        if settings.n_features and not settings.size and data.sets[0].ndim > 2:
            raise ValueError(
                f"holds images, but flat vectors of {settings.n_features} features are expected; "
                f"read those with {flag('image_shape')}, so that the pixels come in the same order"
            )
    data = replace(data, preprocessing=data.preprocessing | {"query": True})
    if settings.unlabelled:
        data = replace(data, labels=None)
    if settings.set_size:
        data = cut(data, settings.set_size)
    with reading(path):
        data = with_groups_from_names(data, settings)
    return grouped_by_source(data) if settings.set_size and data.groups is None else data


if load_sets.__doc__:  # Python drops docstrings when it runs with -OO.
    load_sets.__doc__ = inspect.cleandoc(load_sets.__doc__).replace(
        "{options}", options_as_numpydoc()
    )


def is_tree(path: Path) -> bool:
    """Tell whether a path is read as a folder, which an archive, an image or a video also is."""
    if path.is_dir() or path.name.lower().endswith(ARCHIVES):
        return True
    return path.is_file() and identified([lone_file(path)])[0].suffix in VIEWS


def _read(path: Path, options: Options) -> SetData:
    is_many_sheets = path.suffix.lower() in WORKBOOKS and "*" in (options.key or "")
    if is_many_sheets or is_tree(path):
        return read_folder(path, options)
    (file,) = identified([lone_file(path)])
    if file.suffix not in NUMBERS:
        endings = sorted(suffix.split()[0] for suffix in NUMBERS)
        raise ValueError(
            "is of no known kind; give a folder, a zip or tar, an image, a video, a table of "
            f"numbers in text, or a file that ends in {', '.join(endings)}"
        )
    return read_with_labels(file, [*map(lone_file, path.parent.iterdir())], path.parent, options)
