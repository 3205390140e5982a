"""Statistics of many vectors that are quick to take and that a faulty reading does not upset."""

from collections.abc import Sequence

import numpy as np

from evosub.geometry.sets import Array

GLITCH = 20  # a value this many usual ranges from the median is taken for a faulty reading


def sample_vectors(sets: Sequence[Array], n: int) -> Array:
    """Draw a random sample of the vectors of some sets. It is the same each time.

    Parameters
    ----------
    sets : sequence of ndarray
        The sets, whose vectors all have one shape.
    n : int
        The size of the sample. If there are fewer vectors, all are returned.

    Returns
    -------
    ndarray of shape (n, ...)
        The vectors, in the order in which they occur.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import sample_vectors
    >>> sample_vectors([np.ones((30, 4)), np.ones((50, 4))], 10).shape
    (10, 4)
    """
    ends = np.cumsum([*map(len, sets)])
    rows = np.sort(np.random.default_rng(0).choice(ends[-1], min(n, ends[-1]), replace=False))
    owners = np.searchsorted(ends, rows, side="right")
    return np.array([sets[i][row - ends[i]] for i, row in zip(owners.tolist(), rows.tolist())])


def without_glitches(vectors: Array) -> Array:
    """Replace values far outside their feature's usual range by the feature's median.

    The usual range is from the 5th to the 95th percentile, and a glitch lies more than 20 such
    ranges from the median. A feature that is nearly always the same, such as a pixel at the border,
    is given the widest range of the others.

    Parameters
    ----------
    vectors : ndarray of shape (n_vectors, n_features)
        The vectors.

    Returns
    -------
    ndarray of shape (n_vectors, n_features)
        A cleaned copy.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import without_glitches
    >>> readings = np.append(np.arange(100.0), 1e9)[:, None]
    >>> without_glitches(readings)[-1]
    array([50.])
    """
    places = np.round(np.multiply([0.05, 0.5, 0.95], len(vectors) - 1)).astype(int)
    low, median, high = np.sort(vectors, axis=0)[places].astype(float)
    reach = GLITCH * np.where(high > low, high - low, (high - low).max() or np.inf)
    return np.where(np.abs(vectors - median) > reach, median, vectors)
