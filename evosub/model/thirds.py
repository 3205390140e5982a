"""The thirds of a class's only set, which a model keeps so that it can test itself again.

Such a set cannot be held out whole, and its subspace cannot be cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.subspaces import decompose, stacked

if TYPE_CHECKING:
    from evosub.model.model import Gallery, Model

N_PARTS = 3


@dataclass(eq=False)
class Thirds:
    """Some training sets, each cut into three contiguous parts.

    Attributes
    ----------
    owners : ndarray of shape (n_cut,)
        The positions of those sets, in rising order.
    gradual : ndarray of shape (n_cut,)
        Whether each of them changes gradually.
    rows : list of ndarray or None
        For each gallery, the parts' basis vectors times the roots of their energies, in the shape
        (3 * n_cut, k, n_features). It is None for a gallery that holds the sets themselves.
    levels : ndarray of shape (3 * n_cut, 2 * n_channels), or None
        The parts' activity, if the model measures that.
    """

    owners: Array
    gradual: Array
    rows: list[Array | None]
    levels: Array | None

    @classmethod
    def of(cls, model: "Model", owners: Array, sets: Sequence[Array]) -> "Thirds | None":
        """Cut those of `sets` that are long enough. They are the model's sets at `owners`."""
        long = [i for i, values in enumerate(sets) if len(values) >= N_PARTS]
        if not long:
            return None
        parts = [part for i in long for part in np.array_split(sets[i], N_PARTS)]

        def rows(gallery: "Gallery") -> Array:
            bases, energies = gallery.decomposed(parts)
            return (bases * np.sqrt(energies)[..., None]).astype(np.float16)

        each = [None if one.bases is None else rows(one) for one in model.galleries]
        levels = None if model.activity is None else model.activity.measure(parts)
        return cls(owners[long], np.array([model.is_gradual(sets[i]) for i in long]), each, levels)

    def joined(self, later: "Thirds") -> "Thirds":
        rows = [a if a is None else stacked([a, b]) for a, b in zip(self.rows, later.rows)]
        levels = None if self.levels is None else stacked([self.levels, later.levels])
        return Thirds(
            np.r_[self.owners, later.owners], np.r_[self.gradual, later.gradual], rows, levels
        )

    def among(self, kept: Array) -> "Thirds | None":
        """The thirds of the sets at the rising positions `kept`."""
        stays = np.isin(self.owners, kept)
        parts = stays.repeat(N_PARTS)
        *rows, levels = (None if one is None else one[parts] for one in (*self.rows, self.levels))
        return (
            Thirds(self.owners[stays], self.gradual[stays], rows, levels) if stays.any() else None
        )

    def subspaces(self, number: int, gallery: "Gallery") -> list[tuple[Array, Array]]:
        """The bases and energies in one gallery: of each part, and of its set without it."""
        if (rows := self.rows[number]) is not None:
            parts = list(rows.astype(float))
            return [decompose(side, gallery.dimension) for side in (parts, _rests(parts))]
        sets = [(gallery.sets or [])[i] for i in self.owners]
        parts = [part for values in sets for part in np.array_split(values, N_PARTS)]
        return [gallery.decomposed(side) for side in (parts, _rests(parts))]


def _rests(parts: list[Array]) -> list[Array]:
    """For each part, the other parts of its set, joined."""
    sets = (parts[start : start + N_PARTS] for start in range(0, len(parts), N_PARTS))
    return [np.concatenate(own[:i] + own[i + 1 :]) for own in sets for i in range(N_PARTS)]
