"""Sets from the variables of a MATLAB or NumPy file: which variable, and which axis is which."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files.columns import (
    ARRAY_LABEL_NAMES,
    DATA_WORDS,
    SET_NAMES,
    as_labels,
    as_text,
    find,
    fold,
    gather_rows,
    joined,
    partner_names,
)
from evosub.files.data import SetData
from evosub.files.errors import listing, reading
from evosub.files.groups import must_find_column
from evosub.files.options import Options, flag
from evosub.files.variables import Variable, matlab_variables, numpy_variables

_FAMILIES = {True: "matlab", False: "numpy"}
_ORDER = "csvfhwr"


def read_arrays(path: Path, options: Options, given: np.ndarray | None = None) -> SetData:
    """Read a .mat, .npz or .npy file. ``given`` holds the labels from a file of their own."""
    is_matlab = path.suffix.lower() == ".mat"
    variables = (matlab_variables if is_matlab else numpy_variables)(path, options)
    is_plain_query = options.query and len(variables) == 1  # A remembered key need not apply.
    key, value = _choose(variables, None if is_plain_query else options.key)
    if given is None:
        labels = _beside(variables, key, options.label_key, ARRAY_LABEL_NAMES, "label_key")
    else:
        labels = [given]
    is_field = "." in key and isinstance(value, list)
    ids = _beside(variables, key, options.set_key, SET_NAMES + ("name",) * is_field, "set_key")
    groups = _groups(variables, key, options)
    preprocessing = _to_remember(options, is_matlab)
    preprocessing |= {"groups": [options.groups]} if groups else {}
    with reading(key):
        label_text = labels[0] if labels and not options.unlabelled else None
        count = next((len(column) for column in labels + ids), None)
        if isinstance(value, list):
            sets, classes = _from_cells(value, is_matlab, options)
        else:
            usual = partial(_array_axes, value.shape, is_matlab, count, ids, options)
            axes = _choose_axes(value.shape, is_matlab, options, usual)
            array = _arrange(value, axes, "csv")
            n_classes, n_sets, n_vectors = array.shape[:3]
            if n_classes == n_sets == 1 and count == n_vectors:
                _check_lengths(labels + ids, n_vectors, "vectors")
                _check_groups(groups, n_vectors, "vectors")
                data = gather_rows(array[0, 0], ids, label_text, joined(groups), key, options)
                return replace(data, preprocessing=preprocessing)
            sets = [one for of_class in array for one in of_class]
            classes = np.repeat(np.arange(n_classes), n_sets) if "c" in axes.lower() else None
        if classes is not None and label_text is None:
            label_text = (classes + is_matlab).astype(str)
        elif classes is not None and label_text is not None and len(label_text) == classes[-1] + 1:
            label_text = label_text[classes]
        _check_lengths(ids if label_text is None else [label_text, *ids], len(sets), "sets")
        _check_groups(groups, len(sets), "sets")
    stem = key.partition(".")[0]
    numbered = [f"{stem}({i + 1})" if is_matlab else f"{stem}[{i}]" for i in range(len(sets))]
    names = ["/".join(parts) for parts in zip(*ids)] or numbered
    return SetData(
        sets,
        None if label_text is None else as_labels(label_text),
        names,
        preprocessing,
        joined(groups),
    )


def _to_remember(options: Options, is_matlab: bool) -> dict[str, Any]:
    """Return the options that were given, in the forms that a later file need not follow."""
    keys = {"label_key": options.label_key, "set_key": options.set_key}
    kept: dict[str, Any] = {name: [key] for name, key in keys.items() if isinstance(key, str)}
    if isinstance(options.axes, str):
        kept["axes"] = {_FAMILIES[is_matlab]: options.axes.lower()}
    return kept


def _choose_axes(shape: tuple, is_matlab: bool, options: Options, usual: Callable[[], str]) -> str:
    """Return the axes that were given, or else the remembered or the usual ones.

    Remembered axes come first for a file of their own family. In the other family they only
    settle a shape that has no usual reading.
    """
    if options.axes and isinstance(options.axes, str):
        return options.axes
    remembered = options.axes if isinstance(options.axes, Mapping) else {}
    fitting = {  # New images may be grey where the remembered ones were in colour.
        family: _fitted(axes, shape, options) or _fitted(axes.replace("r", ""), shape, options)
        for family, axes in remembered.items()
    }
    try:
        return fitting.get(_FAMILIES[is_matlab]) or usual()
    except ValueError:
        if axes := fitting.get(_FAMILIES[not is_matlab]):
            return axes
        raise


def _fitted(axes: str, shape: tuple, options: Options) -> str | None:
    """Adapt remembered axes to an array of one class or one set. Return None if they do not fit."""
    for letter in "cs":
        if len(axes) > len(shape):
            axes = axes.replace(letter, "")
    if len(axes) != len(shape):
        return None
    lengths = dict(zip(axes, shape))
    if lengths.get("r", 3) != 3 or lengths.get("w") == 3 != (options.size or [3, 3])[1]:
        return None  # An axis of 3 is the colour, unless the images are known to be that narrow.
    if "f" in axes:
        return axes if options.vector_length in (None, lengths["f"]) else None
    is_flat = (
        options.vector_length in shape and [lengths.get("h"), lengths.get("w")] != options.size
    )
    return None if is_flat else axes


def _holds_vectors(value: Variable) -> bool:
    if isinstance(value, list):
        return any(isinstance(cell, list) or cell.dtype.kind in "biuf" for cell in value)
    return value.dtype.kind in "biuf" and value.size > max(value.shape, default=1)


def _choose(variables: dict[str, Variable], key: str | None) -> tuple[str, Variable]:
    """Return the variable with the vectors, and its name."""
    if key is not None and key in variables:
        return key, variables[key]
    found = [name for name, value in variables.items() if _holds_vectors(value)]
    if key and "*" in key:
        named = (n for n in variables if fnmatchcase(n, key) and n not in ARRAY_LABEL_NAMES)
        matches = [variables[name] for name in named]
        if cells := [v for v in matches if isinstance(v, list) or v.ndim > 1]:
            return key, cells
    found = [name for name in found if key is None or name.startswith(f"{key}.")]
    if key is None and len(variables) == 1:  # It may be a single vector.
        found = list(variables)
    # Beside X or fea, a matrix that is not named as data, labels or part of a split is unrelated.
    likely = [n for n in found if re.search(f"{DATA_WORDS}|trai|test|val|^y|label", fold(n))]
    if len(likely) == 1 and re.fullmatch(DATA_WORDS, fold(likely[0])):
        found = likely
    if len(found) == 1:
        return found[0], variables[found[0]]
    shapes = (
        f"{name} ({f'{len(value)} cells' if isinstance(value, list) else _x(value.shape)})"
        for name, value in variables.items()
        if name in found or not found
    )
    missing = f"has no sets in {key!r}, but " if key and not found else ""
    raise ValueError(f"{missing}holds {listing(shapes)}; choose one with {flag('key')}")


def _beside(
    variables: dict[str, Variable], key: str, given: str | Sequence[str], usual: tuple, option: str
) -> list[np.ndarray]:
    """Find the labels or set names of a variable: ``y_train`` for ``X_train``, and so on."""
    scope, dot, own = key.rpartition(".")
    vectors = {n: v for n, v in variables.items() if n != key and not _holds_vectors(v)}
    near = {n.removeprefix(scope + dot): v for n, v in vectors.items() if n.startswith(scope + dot)}
    names = partner_names(own, usual)
    if not {fold(name) for name in near}.intersection(names):
        # A bare "labels" may belong to another variable, unless this is the only one.
        rivals = [n for n in variables if n.startswith(scope + dot) and n not in vectors]
        names = list(usual) if len(rivals) == 1 or "*" in key else []
    if isinstance(given, str):
        near = variables | near
    found = find(near, given, names, option)
    for name in found:
        if isinstance(near[name], list) or _holds_vectors(near[name]):
            raise ValueError(f"{name} must hold one number or text per set or per vector")
    return [as_text(np.ravel(near[name]), name) for name in found]


def _groups(variables: dict[str, Variable], key: str, options: Options) -> list[np.ndarray]:
    """Find the groups as labels are found: ``subject`` also names ``subject_train``."""
    if not isinstance(name := options.groups, str):
        return []
    found = _beside(variables, key, [name], (fold(name),), "groups")
    if not found and (must_find_column(options) or name in variables):
        return _beside(variables, key, name, (), "groups")
    return found


def _check_groups(columns: list[np.ndarray], count: int, what: str) -> None:
    for column in columns:
        if len(column) != count:
            raise ValueError(f"{flag('groups')} names {len(column)} values for {count} {what}")


def _check_lengths(columns: list[np.ndarray], count: int, what: str) -> None:
    for column in columns:
        if len(column) != count:
            raise ValueError(
                f"found {len(column)} labels or set names for {count} {what}; check "
                f"{flag('axes')}, {flag('label_key')} and {flag('set_key')}"
            )


def _from_cells(cells: list, is_matlab: bool, options: Options) -> tuple[list, np.ndarray | None]:
    """Return the set in each cell, and its class if cells of cells or the axes give one."""
    nested = [cell if isinstance(cell, list) else [cell] for cell in cells]
    given = (
        options.axes.get(_FAMILIES[is_matlab])
        if isinstance(options.axes, Mapping)
        else options.axes
    )
    has_classes = "c" in (given or "").lower() or any(isinstance(cell, list) for cell in cells)
    classes = np.repeat(np.arange(len(cells)), [len(of_class) for of_class in nested])
    arrays = [array for of_class in nested for array in of_class]
    for number, array in enumerate(arrays, 1):
        if isinstance(array, list) or not array.size:
            raise ValueError(f"set {number} is empty, or is not a numeric array")
    shapes = [array.shape for array in arrays]
    usual = partial(_cell_axes, shapes, is_matlab, options)
    axes = _choose_axes(max(shapes, key=len), is_matlab, options, usual)
    axes = re.sub("[cs]", "", axes.lower()) or usual()
    if is_matlab:  # it drops trailing axes of length 1
        arrays = [a.reshape(a.shape + (1,) * (len(axes) - a.ndim)) for a in arrays]
    return [_arrange(array, axes, "v") for array in arrays], classes if has_classes else None


def _cell_axes(shapes: list[tuple], is_matlab: bool, options: Options) -> str:
    if all(len(shape) == 4 and shape[2 if is_matlab else 3] == 3 for shape in shapes):
        return "hwrv" if is_matlab else "vhwr"
    if max(map(len, shapes)) > 2:
        return "hwv" if is_matlab else "vhw"
    return _matrix_axes(shapes, is_matlab, options)


def _matrix_axes(shapes: list[tuple], is_matlab: bool, options: Options) -> str:
    """Tell whether the vectors of these matrices are their rows or their columns."""
    if not is_matlab:
        return "vf"
    rows, columns = ({shape[axis] for shape in shapes} for axis in (0, 1))
    if (rows == {options.vector_length}) != (columns == {options.vector_length}):
        return "fv" if rows == {options.vector_length} else "vf"
    if len(rows) > 1 and len(columns) == 1:
        return "vf"
    if len(columns) > 1 or min(rows) > max(columns):
        return "fv"
    raise _ambiguous(shapes[0], "fv if each column is a vector, vf if each row is")


def _array_axes(
    shape: tuple, is_matlab: bool, count: int | None, ids: list, options: Options
) -> str:
    """Return the one likely reading of an array. ``count`` is the number of labels or names."""
    if len(shape) == 1:
        return "f"
    if len(shape) == 2:
        if count is None and list(shape) == options.size:
            return "hw"
        if is_matlab and count is None and 1 in shape and shape != (1, 1):
            return "vf" if shape[0] == 1 else "fv"
        if is_matlab and shape.count(count) == 1:
            return "vf" if shape[0] == count else "fv"
        return _matrix_axes([shape], is_matlab, options)
    if is_matlab and len(shape) > 2:
        # If the first two axes are of a like length, they may be a height and a width.
        is_tall = shape[0] >= 2 * shape[1] or shape[0] == options.vector_length
        if (
            len(shape) == 3
            and is_tall
            and count in (None, shape[2])
            and list(shape[:2]) != options.size
        ):
            return "fvs" if count else "fvc"
        if len(shape) == 4 and shape[2] == 3 and min(shape[:2]) > 4 and count == shape[3]:
            return "hwrv"
        raise _ambiguous(
            shape, "fvc for features x vectors x classes, hwv for images, hwrvs for colour sets"
        )
    if len(shape) == 3:
        if shape[2] == options.vector_length:
            return "svf"
        if options.size or any(len(set(column)) < len(column) for column in ids):
            return "vhw"
        if count and shape[1] != shape[2]:
            return "svf"
    elif len(shape) in (4, 5) and shape[-1] > 4:
        return "csvhw"[-len(shape) :]
    elif len(shape) in (4, 5, 6) and shape[-1] == 3 and min(shape[-3:-1]) > 4:
        return "csvhwr"[-len(shape) :]
    raise _ambiguous(
        shape, "svf for sets of vectors, vhw for images, hwr for one in colour, svhwr for such sets"
    )


def _ambiguous(shape: tuple, examples: str) -> ValueError:
    return ValueError(f"cannot tell the axes of {_x(shape)}; give {flag('axes')}: {examples}")


def _x(shape: tuple) -> str:
    return "x".join(map(str, shape)) or "one value"


def _arrange(array: np.ndarray, axes: str, leading: str) -> np.ndarray:
    """Put the axes in the standard order, with every one of ``leading`` present."""
    axes = axes.lower()
    ordered = "".join(letter for letter in _ORDER if letter in axes)
    if not (len(axes) == len(ordered) == array.ndim and re.fullmatch("c?s?v?(f|hwr?)", ordered)):
        raise ValueError(
            f"{flag('axes')} {axes!r} does not describe {_x(array.shape)}: give each axis its own "
            "letter from c, s, v, and either f or h, w and perhaps r"
        )
    if array.dtype.kind not in "biuf":
        raise ValueError(f"holds {array.dtype} values, not real numbers")
    array = array.transpose([axes.index(letter) for letter in ordered])
    if "r" in axes and array.shape[-1] != 3:
        raise ValueError(f"the axis r has length {array.shape[-1]}, not 3")
    return np.expand_dims(array, [i for i, letter in enumerate(leading) if letter not in axes])
