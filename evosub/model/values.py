"""Encoding plain values for a file: numbers, text, None, arrays, and containers of these.

JSON would turn tuples into lists and the keys of a dict into text. Tuples, dicts and arrays of
objects are therefore wrapped in a JSON object whose one key names their type.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def _refuse(value: Any) -> Any:
    raise ValueError(f"cannot save {type(value).__name__}: loading it would have to run its code")


def encode(value: Any, other: Callable[[Any], Any] = _refuse) -> Any:
    """Return the value in the form that an archive stores. `other` encodes what is not plain."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return {"objects": encode(value.tolist(), other)} if value.dtype.hasobject else value
    if isinstance(value, Mapping):
        return {"dict": [[encode(key, other), encode(item, other)] for key, item in value.items()]}
    if type(value) is list:
        return [encode(item, other) for item in value]
    if type(value) in (tuple, range):
        return {"tuple": [encode(item, other) for item in value]}
    return other(value)


def decode(node: Any, other: Callable[[Any], Any] = dict) -> Any:
    """Undo `encode`. `other` decodes any JSON object that is not one of its wrappers."""
    match node:
        case list():
            return [decode(item, other) for item in node]
        case {"tuple": items}:
            return tuple(decode(items, other))
        case {"dict": pairs}:
            return dict(decode(pairs, other))
        case {"objects": items}:
            return np.array(decode(items, other), object)
        case dict():
            return other(node)
    return node


def is_plain(value: Any) -> bool:
    """Whether the value, and everything in it, can be saved by `encode`."""
    try:
        encode(value)
    except (RecursionError, ValueError):
        return False
    return True


def array(value: Any, name: str, kinds: str, *shape: int | None) -> Any:
    """Return `value` if it is an array of the expected type and shape, or raise a ValueError.

    `kinds` lists the letters that ``dtype.kind`` may be. None in `shape` allows any length.
    """
    if not (
        isinstance(value, np.ndarray)
        and value.dtype.kind in kinds
        and value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape))
    ):
        raise ValueError(f"{name!r} has the wrong shape or type")
    return value
