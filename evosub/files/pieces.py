"""Cutting sets into pieces of ``set_size`` vectors, and keeping one source's pieces together."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from evosub.files.data import SetData

N_PARTS = 5  # A class's only source is divided into this many groups, one for each usual fold.


def cut(data: SetData, size: int) -> SetData:
    """Cut each set into pieces of about ``size`` vectors, which are named ``source#number``."""
    sets, names, owners = [], [], []
    for owner, (source, vectors) in enumerate(zip(data.names, data.sets)):
        runs = (vectors[start : start + size] for start in range(0, len(vectors), size))
        for name, piece in named_pieces(source, runs, size):
            sets.append(piece)
            names.append(name)
            owners.append(owner)
    return replace(
        data,
        sets=sets,
        labels=None if data.labels is None else data.labels[owners],
        groups=None if data.groups is None else data.groups[owners],
        names=names,
        preprocessing=data.preprocessing | {"set_size": int(size)},
    )


def named_pieces(
    source: str, runs: Iterable[np.ndarray], size: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and vectors of each piece, from a source's runs of ``size`` vectors.

    The last run may be shorter. If it `is_tail`, it joins the piece before it. Only one run is read
    ahead, so the source may be a stream.
    """
    number, piece = 0, None
    for run in runs:
        if piece is not None and is_tail(len(run), size):
            piece = np.concatenate([piece, run])
            continue
        if piece is not None:
            yield f"{source}#{number}", piece
        number, piece = number + 1, run
    if piece is not None:
        yield f"{source}#{number}", piece


def is_tail(length: int, size: int) -> bool:
    """Tell whether a source's last run is too short to be a set beside those of full size."""
    return 2 * length < size


def grouped_by_source(data: SetData, n_parts: int = N_PARTS) -> SetData:
    """Give pieces their source as their group, because they are too alike to test each other.

    A class of `divided_classes` has its only source divided into ``n_parts`` contiguous groups.
    """
    groups = sources = _sources(data)
    if data.labels is not None and (divided := set(divided_classes(data))):
        groups, totals, passed = [], Counter(sources), Counter[str]()
        for source, label in zip(sources, data.labels):
            part = passed[source] * n_parts // totals[source] if label in divided else 0
            groups.append(f"{source}#{part}")
            passed[source] += 1
    return replace(data, groups=np.array(groups), groups_are_sources=True)


def divided_classes(data: SetData) -> list[Any]:
    """The classes that can be tested only on parts of the source that they are trained on.

    Whole sources can be held out if at least two classes have several. Otherwise these are the
    classes that have just one.
    """
    assert data.labels is not None
    lone = lone_classes(data.labels, _sources(data))
    return [] if len(set(data.labels)) - len(lone) > 1 else lone


def lone_classes(labels: Any, groups: list[str]) -> list[Any]:
    """The classes whose sets all belong to one group."""
    counts = Counter(label for label, _ in set(zip(labels, groups)))
    return sorted(label for label, count in counts.items() if count == 1)


def _sources(data: SetData) -> list[str]:
    return [name.rpartition("#")[0] for name in data.names]
