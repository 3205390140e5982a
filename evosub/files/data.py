"""What every reader returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class SetData:
    """Sets with their labels and names.

    Attributes
    ----------
    sets : list of ndarray
        Each of shape (n_vectors, n_features) or (n_images, height, width[, 3]).
    labels : ndarray of shape (n_sets,), or None
        None if the data is unlabelled.
    names : list of str
        Where each set came from.
    preprocessing : dict
        Keywords for ``load_sets`` that make other files come out as these did. They can be
        saved as JSON.
    groups : ndarray of shape (n_sets,), or None
        Each set's group, such as its subject, if ``load_sets`` was told where to find it.
        Otherwise, the pieces that ``set_size`` cuts from one source, such as a recording, form a
        group. Pass them to ``fit``, so that no set is tested on a model that has seen its group.
    groups_are_sources : bool
        True if the groups come from ``set_size`` alone. They then say nothing about other data:
        a source of the same name in another folder is another recording.

    Examples
    --------
    >>> from evosub import load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> train.names[0], train.sets[0].shape, int(train.labels[0])
    ('set 0', (5, 8, 8), 0)
    """

    sets: list[np.ndarray]
    labels: np.ndarray | None
    names: list[str]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    groups: np.ndarray | None = None
    groups_are_sources: bool = False

    def __repr__(self) -> str:
        classes = "no labels" if self.labels is None else f"{len(set(self.labels))} classes"
        return f"<SetData: {len(self.sets)} sets, {classes}, {self.preprocessing}>"
