"""Choosing which held-out sets and which training sets fitness looks at.

A piece is a whole set, or some of its rows. The queries of a fold are the held-out pieces that it
classifies, and its references are the training pieces that they are compared with.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evosub.geometry.dealing import sample
from evosub.geometry.sets import Array
from evosub.search.folds import Piece, Split
from evosub.search.outcome import Projection


class Limits(NamedTuple):
    """The most classes, references in a fold, and queries in all folds that a plan looks at."""

    classes: int
    references: int
    queries: int


# These limit what fitness looks at, so that its cost stops growing with the data.
FOR_FITNESS = Limits(classes=100, references=200, queries=400)


class NothingHeldOut(ValueError):
    """No fold has a set to classify."""


class Plan:
    """The folds that fitness is measured on, each cut down to a sample of bounded size.

    Parameters
    ----------
    sets, labels : list of ndarray, and ndarray
        All sets and their class numbers.
    n_training : int
        The number of training sets. Any sets after them are the user's validation sets.
    made : list of Split
        The folds before sampling.
    short : bool, default=False
        Replace each held-out piece by three queries: its two halves, and a random fifth of it.
    limits : Limits, default=FOR_FITNESS
        The size of the sample.
    among : ndarray, default=None
        The positions of the sets that may be sampled. None means all.

    Attributes
    ----------
    judged : ndarray
        The numbers of the sampled classes. Held-out scores have a column for each of them.
    splits : list of Split
        For each fold, all its training pieces and its queries.
    references : list of ndarray
        For each fold, the positions of its references among its training pieces.
    reference_labels, query_labels : list of ndarray
        For each fold, the class of each reference and of each query, as a column of the scores.
    targets : ndarray
        The `query_labels` of all folds, joined.
    """

    def __init__(
        self,
        sets: list[Array],
        labels: Array,
        n_training: int,
        made: list[Split],
        short: bool = False,
        limits: Limits = FOR_FITNESS,
        among: Array | None = None,
    ):
        self.sets, self.labels, self.n_training = sets, labels, n_training
        self.made, self.short = made, short
        limit = limits.queries // (3 if short else 1)
        classes = np.unique(labels[:n_training])
        self.judged = sample(classes, classes, classes, limits.classes)
        self.splits, self.references, self.reference_labels, self.query_labels = [], [], [], []
        # A set that may not be sampled is given a class that is never judged.
        allowed = (
            labels if among is None else np.where(np.isin(range(len(sets)), among), labels, -1)
        )
        for training, queries in made:
            seen, held = (np.array([i for i, _ in side], int) for side in (training, queries))
            references = sample(allowed[seen], seen, self.judged, limits.references)
            known = labels[seen[references]]
            kept = sample(allowed[held], held, known, -(-limit // len(made)))
            if len(kept):
                asked = [queries[i] for i in kept]
                parts = [_shorter(piece, sets) if short else [piece] for piece in asked]
                asked = [part for some in parts for part in some]
                self.splits.append(Split(training, asked))
                targets = labels[[piece.owner for piece in asked]]
                self.references.append(references)
                self.reference_labels.append(np.searchsorted(self.judged, known))
                self.query_labels.append(np.searchsorted(self.judged, targets))
        if not self.splits:
            if n_training == len(classes) and all(len(one) == 1 for one in sets[:n_training]):
                raise NothingHeldOut(
                    "nothing can be held out for a search, as every class has a single image or "
                    "vector; give some class a second one, or use plain MSM (--method msm)"
                )
            raise NothingHeldOut(
                "nothing can be held out for a search: no fold keeps a held-out set's class in "
                "training; give the classes more sets or groups, or use plain MSM (--method msm)"
            )
        self.targets = np.concatenate(self.query_labels)

    def sampled(self, number: int) -> Split:
        """One fold's references and queries."""
        training, queries = self.splits[number]
        return Split([training[i] for i in self.references[number]], queries)

    @property
    def pieces(self) -> list[Piece]:
        """Each sampled piece once."""
        sides = (side for number in range(len(self.splits)) for side in self.sampled(number))
        return [*{piece.mark: piece for side in sides for piece in side}.values()]

    def projections(
        self, spaces: list[Array], mapped: Callable[[list[Piece]], list[Array]]
    ) -> list[Projection]:
        """Each fold's sampled pieces, mapped and then projected into that fold's space."""
        made = []
        for number, space in enumerate(spaces):
            seen, held = ([rows @ space for rows in mapped(side)] for side in self.sampled(number))
            labels = self.reference_labels[number], self.query_labels[number]
            made.append(Projection(space, seen, labels[0], held, labels[1]))
        return made


def _shorter(piece: Piece, sets: list[Array]) -> list[Piece]:
    """Return both halves of a piece, and a random fifth of it.

    Whole sets are often all classified correctly, and then cannot show which candidate is better.
    """
    rows = np.arange(len(sets[piece.owner])) if piece.rows is None else piece.rows
    if len(rows) == 1:
        return [piece]
    rng = np.random.default_rng([piece.owner, rows[0]])
    fifth = np.sort(rng.permutation(rows)[: max(1, len(rows) // 5)])
    return [Piece(piece.owner, part) for part in [*np.array_split(rows, 2), fifth]]
