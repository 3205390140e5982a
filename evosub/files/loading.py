"""``load_sets``: choose the reader, then finish every kind of data the same way."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files import images
from evosub.files.arrays import read_arrays
from evosub.files.data import SetData
from evosub.files.errors import reading
from evosub.files.folders import read_folder
from evosub.files.groups import with_groups_from_names
from evosub.files.options import Options, flag
from evosub.files.plain_tables import plain_table
from evosub.files.proportions import checked_aspect
from evosub.files.trees import ARCHIVES
from evosub.files.videos import VIDEOS

_ARRAYS = (".mat", ".npz", ".npy")
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
_SMALL_TABLE_BYTES = 10**6  # A smaller table is read in less time than pandas takes to import.


def load_sets(path: str | os.PathLike[str], *, key: str | None = None, **options: Any) -> SetData:
    """Read sets of images or vectors from a folder or a file.

    Parameters
    ----------
    path : path-like
        A folder, zip or tar of images or videos; one image or video; a MATLAB, .npz or .npy
        file; or a CSV, TSV or Parquet table with a row per vector.
    key : str, optional
        The variable, struct field or subfolder to read, where there are several.
    **options
        The fields of :class:`evosub.files.options.Options`, which docs/data.md describes:
        ``label_key``, ``set_key``, ``groups``, ``unlabelled``, ``query``, ``set_size``,
        ``ignore``, ``pattern``, ``size``, ``aspect``, ``channels``, ``colour``,
        ``background``, ``frame_step``, ``image_shape``, ``axes``, ``n_features``, ``features``,
        ``decimal``, ``encoding`` and ``max_memory``.

    Returns
    -------
    SetData
        Pass its ``preprocessing`` as options to read other files in the same way.

    Raises
    ------
    ValueError, OSError
        If the data is damaged, ambiguous or over a limit. The message names the file.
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
        data = _cut(data, settings.set_size)
    with reading(path):
        return with_groups_from_names(data, settings)


def is_tree(path: Path) -> bool:
    """Tell whether a path is read as image and video files."""
    return path.is_dir() or path.name.lower().endswith((*ARCHIVES, *images.IMAGES, *VIDEOS))


def _read(path: Path, options: Options) -> SetData:
    name = path.name.lower()
    if is_tree(path):
        return read_folder(path, options)
    if name.endswith(_ARRAYS):
        return _finish(read_arrays(path, options), options, column_major=name.endswith(".mat"))
    if name.endswith(_TABLES):
        if path.stat().st_size < _SMALL_TABLE_BYTES and (plain := plain_table(path, options)):
            return _finish(plain.sets(), options, column_major=False)
        from evosub.files.tables import read_table

        return _finish(read_table(path, options), options, column_major=False)
    raise ValueError(
        "is of no known kind; give a folder, zip or tar of images, an image, a video, or a file "
        f"that ends in {', '.join(_ARRAYS + _TABLES)}"
    )


def _finish(data: SetData, options: Options, column_major: bool) -> SetData:
    """Check sets that came as numbers, and treat those that are images as image files are."""
    sets, preprocessing = data.sets, dict(data.preprocessing)
    if not sets or not sets[0].size:
        raise ValueError("holds no vectors")
    options.check_memory(sum(one.nbytes for one in sets))
    if sets[0].ndim == 2:
        length = options.vector_length or sets[0].shape[1]
        for name, vectors in zip(data.names, sets):
            if vectors.shape[1] != length:
                hint = (
                    f"; check {flag('image_shape')}" if options.size or options.image_shape else ""
                )
                raise ValueError(f"set {name} has {vectors.shape[1]} features, not {length}{hint}")
        if not (shape := options.image_shape or options.size):
            sets = [np.ascontiguousarray(vectors) for vectors in sets]
            return replace(data, sets=sets, preprocessing=preprocessing | {"n_features": length})
        sets = [s.reshape(len(s), *shape, order="F" if column_major else "C") for s in sets]
        preprocessing["image_shape"] = shape
        if not options.image_shape:  # Vectors that are unfolded to `size` are resized already.
            options = replace(options, aspect=None)
    aspects = [[one.shape[2] / one.shape[1]] for one in sets]
    preprocessing["aspect"] = checked_aspect(data.names, aspects, options)
    options = replace(
        options, size=options.size or images.default_size([s.shape[1:3] for s in sets])
    )
    n_numbers = math.prod(options.size) * options.n_planes
    options.check_memory(sum(len(s) * s.itemsize for s in sets) * n_numbers)
    resized, options = images.settled(
        lambda how: [np.ascontiguousarray(images.array_pixels(s, how)) for s in sets], options
    )
    return replace(
        data, sets=resized, preprocessing=preprocessing | images.image_preprocessing(options)
    )


def _cut(data: SetData, size: int) -> SetData:
    """Cut each set into runs of ``size`` vectors. The last run of a set may be shorter."""
    runs = [(i, start) for i, one in enumerate(data.sets) for start in range(0, len(one), size)]
    owners = [i for i, _ in runs]
    return replace(
        data,
        sets=[data.sets[i][start : start + size] for i, start in runs],
        labels=None if data.labels is None else data.labels[owners],
        groups=None if data.groups is None else data.groups[owners],
        names=[f"{data.names[i]}#{start // size + 1}" for i, start in runs],
        preprocessing=data.preprocessing | {"set_size": int(size)},
    )
