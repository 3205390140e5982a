"""The variables of MATLAB and NumPy files, as one flat dictionary."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files.options import Options

Variable = np.ndarray | list  # a list stands for a cell array, or a field of a struct array
_HANDLE_MARK = 0xDD000000
_OBJECT = np.zeros(1, "V1")  # This stands for an object, and is refused only if it is needed.


def numpy_variables(path: Path, options: Options) -> dict[str, Variable]:
    """Read a .npz or .npy file, without unpickling anything."""
    if not zipfile.is_zipfile(path) or path.suffix.lower() == ".npy":
        options.check_memory(path.stat().st_size)
        with path.open("rb") as file:
            return {path.stem.replace(".", "_"): _read_array(file)}
    with zipfile.ZipFile(path) as archive:
        options.check_memory(sum(info.file_size for info in archive.infolist()))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.removesuffix(".npy"): _read_array(archive.open(name)) for name in names}


def _read_array(file: Any) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise ValueError(f"damaged, or not a NumPy file ({error})") from error
        raise ValueError(
            "holds Python objects, whose loading could run code; save labels as text or numbers, "
            "and ragged sets as one array of vectors with a set_id for each"
        ) from None


def matlab_variables(path: Path, options: Options) -> dict[str, Variable]:
    """Read a MATLAB v5 or v7.3 file. The field X of the struct s is named ``s.X``."""
    import h5py

    options.check_memory(path.stat().st_size)
    try:
        n_bytes, stored = (_hdf5_variables if h5py.is_hdf5(path) else _v5_variables)(path)
        content = dict(stored) if n_bytes <= options.max_memory * 1e9 else {}
    except Exception as error:
        raise ValueError(f"damaged, or not a MATLAB file ({error})") from error
    options.check_memory(n_bytes)
    return dict(pair for name, value in content.items() for pair in _flatten(name, value))


def _hdf5_variables(path: Path) -> tuple[int, Iterator[tuple[str, Any]]]:
    """Return the memory that a v7.3 file's variables need, and an iterator that reads them."""
    import h5py
    import hdf5storage

    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        names = [name for name in file if not name.startswith("#")]
    return sum(sizes), ((name, hdf5storage.read(name, filename=str(path))) for name in names)


def _v5_variables(path: Path) -> tuple[int, Iterator[tuple[str, Any]]]:
    """Do the same for older files, a variable at a time, as SciPy names every object "None"."""
    from scipy.io import loadmat, matlab, whosmat

    with path.open("rb") as file:
        is_v4 = matlab.matfile_version(file)[0] == 0
        parts = [path] if is_v4 else [part for _, part in matlab.varmats_from_mat(file)]
    n_bytes, widths = 0, {"double": 8, "single": 4, "sparse": 0}
    for part in parts:
        with suppress(TypeError):  # An object has no shape in its header.
            n_bytes += sum(math.prod(dims) * widths.get(kind, 1) for _, dims, kind in whosmat(part))
    return n_bytes, (
        (value["s0"][0].decode() if name == "None" and _is_object(value) else name, value)
        for part in parts
        for name, value in loadmat(part).items()
        if not name.startswith("__")
    )


def _is_object(value: Any) -> bool:
    """Tell a string, categorical or table, whose contents MATLAB stores elsewhere in the file."""
    if type(value).__name__ == "MatlabOpaque":
        return True
    is_words = isinstance(value, np.ndarray) and value.dtype == np.uint32 and value.size > 4
    return is_words and bool(value.flat[0] == _HANDLE_MARK)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    fields = getattr(getattr(value, "dtype", None), "names", None)
    if _is_object(value):
        yield name, _OBJECT
    elif fields and value.size != 1:
        # A field whose elements share a shape may come stacked, so take the elements one by one.
        structs = value.ravel(order="F")
        yield from ((f"{name}.{field}", _cells([s[field] for s in structs])) for field in fields)
    elif fields or isinstance(value, dict):  # files written from Python hold dicts and lists
        struct = value.ravel()[0] if fields else value
        for field in fields or value:
            yield from _flatten(f"{name}.{field}", struct[field])
    else:
        yield name, _cells(value)


def _cells(value: Any) -> Variable:
    """Turn cells into lists in MATLAB's order, and cells of single values into one array."""
    if _is_object(value):
        return _OBJECT
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel(order="F"))
    if not isinstance(value, list | tuple):
        return np.asarray(value)
    cells = [_cells(cell) for cell in value]
    if any(cell is _OBJECT for cell in cells):
        return _OBJECT
    if all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in cells):
        return np.array([np.asarray(cell).item() for cell in cells])
    return cells
