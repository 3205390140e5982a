"""Statistics of many vectors that are quick to take and that a faulty reading does not upset."""

from collections.abc import Sequence

import numpy as np

from evosub.geometry.sets import Array

GLITCH = 20  # a value this many usual ranges from the median is taken for a faulty reading


def sample_vectors(sets: Sequence[Array], n: int) -> Array:
    """At most n of the sets' vectors, drawn the same way each time."""
    ends = np.cumsum([*map(len, sets)])
    rows = np.sort(np.random.default_rng(0).choice(ends[-1], min(n, ends[-1]), replace=False))
    owners = np.searchsorted(ends, rows, side="right")
    return np.array([sets[i][row - ends[i]] for i, row in zip(owners.tolist(), rows.tolist())])


def without_glitches(vectors: Array) -> Array:
    """The vectors, with values far outside their feature's usual range set to its median.

    A feature that is nearly always the same, such as a pixel at the border, is held to the usual
    range of the others.
    """
    places = np.round(np.multiply([0.05, 0.5, 0.95], len(vectors) - 1)).astype(int)
    low, median, high = np.sort(vectors, axis=0)[places].astype(float)
    reach = GLITCH * np.where(high > low, high - low, (high - low).max() or np.inf)
    return np.where(np.abs(vectors - median) > reach, median, vectors)
