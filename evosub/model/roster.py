"""What a model keeps to tell its training sets apart: their names, groups and small pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evosub.geometry.images import as_planes, image_shape, shrunk
from evosub.geometry.sets import Array

SIDE = 32  # a picture has about this many pixels on a side


def check_names(names: Any, n_sets: int) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str) or len(names) != n_sets:
        raise ValueError(f"names must hold one name for each of the {n_sets} sets")
    return [str(name) for name in names]


def check_groups(groups: Any, n_sets: int) -> Array | None:
    if groups is not None and len(groups) != n_sets:
        raise ValueError(f"there are {n_sets} sets but {len(groups)} groups")
    return None if groups is None else np.asarray(groups)


def pictures_of(sets: Sequence[Array]) -> Array | None:
    """Return a small copy of each set's middle image, or None if the sets are not images.

    The shape is (n_sets, height, width), with a last axis of 3 for colour images.
    """
    shape = sets[0].shape[1:]
    if len(shape) < 2 or not image_shape(shape):
        return None
    planes = shrunk(as_planes(np.array([values[len(values) // 2] for values in sets])), SIDE)
    pictures = np.moveaxis(planes, 1, 3) if planes.shape[1] == 3 else planes.mean(1)
    return np.rint(255 * pictures.clip(0, 1)).astype(np.uint8)
