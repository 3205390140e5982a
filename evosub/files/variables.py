"""The variables of MATLAB and NumPy files, as one flat dictionary."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evosub.files.options import Options

Variable = np.ndarray | list  # a list stands for a cell array, or a field of a struct array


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
    import hdf5storage

    try:
        n_bytes = _matlab_bytes(path)
        fits = n_bytes <= options.max_memory * 1e9
        content = hdf5storage.loadmat(str(path), appendmat=False) if fits else {}
    except Exception as error:
        raise ValueError(f"damaged, or not a MATLAB file ({error})") from error
    options.check_memory(n_bytes)
    stored = [(name, value) for name, value in content.items() if not name.startswith("__")]
    return dict(pair for name, value in stored for pair in _flatten(name, value))


def _matlab_bytes(path: Path) -> int:
    """Estimate from the headers how much memory the variables take."""
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(path):
        headers = whosmat(str(path), appendmat=False)
        widths = {"double": 8, "single": 4, "sparse": 0}
        return sum(math.prod(shape) * widths.get(kind, 1) for _, shape, kind in headers)
    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    fields = getattr(getattr(value, "dtype", None), "names", None)
    if fields and value.size != 1:
        yield from ((f"{name}.{field}", _cells(value[field])) for field in fields)
    elif fields or isinstance(value, dict):  # files written from Python hold dicts and lists
        struct = value.ravel()[0] if fields else value
        for field in fields or value:
            yield from _flatten(f"{name}.{field}", struct[field])
    else:
        yield name, _cells(value)


def _cells(value: Any) -> Variable:
    """Turn cells into lists in MATLAB's order, and cells of single values into one array."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.ravel(order="F"))
    if not isinstance(value, list | tuple):
        return np.asarray(value)
    cells = [_cells(cell) for cell in value]
    if all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in cells):
        return np.array([np.asarray(cell).item() for cell in cells])
    return cells
