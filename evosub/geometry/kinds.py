"""Telling from their values whether flat vectors are flattened images or readings of sensors.

Also telling whether a set changes gradually, as a video does, or holds independent views.
"""

from collections.abc import Sequence

import numpy as np

from evosub.geometry.images import image_shape
from evosub.geometry.sampling import sample_vectors, without_glitches
from evosub.geometry.sets import Array

# Vectors with more features than this are probably descriptors, such as embeddings, and not the
# readings of sensors.
MAX_CHANNELS = 256
# Sets that usually have fewer rows than this are not treated as stretches of a signal.
LEAST_ROWS = 20
# Neighbouring pixels correlate at least this much more than pixels half an image apart.
NEARNESS = 0.1
# In a set that changes gradually, successive vectors correlate more than this.
GRADUAL = 0.25


def are_images(sets: Sequence[Array]) -> bool:
    """Whether the vectors are images, either by their shape or as flattened squares.

    In a flattened image, a pixel is like the next one and like the one a whole row further on, and
    less like the one half a row on. The channels of a sensor, or the bands of a spectrum, are not.
    """
    shape = sets[0].shape[1:]
    if (sides := image_shape(shape)) is None or len(shape) > 1:
        return sides is not None
    sample = without_glitches(sample_vectors(sets, 400).astype(float))
    sample -= sample.mean(0)
    sample /= np.where(sample.any(0), sample.std(0), 1)

    def correlation(lag: int) -> float:
        return float(np.mean(sample[:, lag:] * sample[:, :-lag]))

    return min(correlation(1), correlation(sides[1])) > correlation(sides[1] // 2) + NEARNESS


def is_gradual(values: Array) -> bool:
    """Whether the successive vectors of a set are more alike than any two of them."""
    rows = values.reshape(len(values), -1).astype(float)
    if len(rows) < 3:
        return False
    return bool(
        np.mean(np.diff(rows, axis=0) ** 2) < (1 - GRADUAL) * 2 * rows.var(0, ddof=1).mean()
    )


def are_recordings(sets: Sequence[Array]) -> bool:
    """Whether the sets can be stretches of a signal, with a row for each moment."""
    is_long = np.median([*map(len, sets)]) >= LEAST_ROWS
    return bool(is_long and sets[0][0].size <= MAX_CHANNELS and not are_images(sets))
