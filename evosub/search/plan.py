"""Choosing which held-out sets and which training sets fitness looks at.

A piece is a whole set, or some of its rows. The queries of a fold are the held-out pieces that it
classifies, and its references are the training pieces that they are compared with.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from evosub.geometry.sets import Array
from evosub.search.folds import Piece, Split, vectors
from evosub.search.outcome import Projection

# These limit what fitness looks at, so that its cost stops growing with the data.
MAX_CLASSES, MAX_REFERENCES, MAX_QUERIES = 100, 200, 400


class Plan:
    """The folds that fitness is measured on, each cut down to a sample of bounded size.

    Attributes
    ----------
    sets, labels : all sets and their class numbers; those from `n_training` on only validate
    judged : the class numbers that fitness sees; the columns of its scores stand for these
    splits : for each fold, all its training pieces and the sample of its held-out pieces
    references : for each fold, the positions of the sample among its training pieces
    targets, sources, usual : for each query, its column, the number of the held-out piece that
        it was cut from, and whether it is a half or more of that piece
    reference_labels, query_labels : for each fold, the columns of its references and its queries
    """

    def __init__(
        self,
        sets: list[Array],
        labels: Array,
        n_training: int,
        made: list[Split],
        short: bool = False,
    ):
        self.sets, self.labels, self.n_training = sets, labels, n_training
        limit = MAX_QUERIES // (3 if short else 1)
        classes = np.unique(labels[:n_training])
        self.judged = sample(classes, classes, classes, MAX_CLASSES)
        self.splits, self.references, self.reference_labels, self.query_labels = [], [], [], []
        lengths: list[int] = []
        for training, queries in made:
            seen, held = (np.array([i for i, _ in side], int) for side in (training, queries))
            references = sample(labels[seen], seen, self.judged, MAX_REFERENCES)
            known = labels[seen[references]]
            kept = sample(labels[held], held, known, -(-limit // len(made)))
            if len(kept):
                asked = [queries[i] for i in kept]
                parts = [_shorter(piece, sets) if short else [piece] for piece in asked]
                asked = [part for some in parts for part in some]
                lengths += [*map(len, parts)]
                self.splits.append(Split(training, asked))
                targets = labels[[piece.owner for piece in asked]]
                self.references.append(references)
                self.reference_labels.append(np.searchsorted(self.judged, known))
                self.query_labels.append(np.searchsorted(self.judged, targets))
        if not self.splits:
            if n_training == len(classes) and all(len(one) == 1 for one in sets[:n_training]):
                raise ValueError(
                    "nothing can be held out for a search, as every class has a single image or "
                    "vector; give some class a second one, or use plain MSM (--method msm)"
                )
            raise ValueError(
                "nothing can be held out for a search: no fold keeps a held-out set's class in "
                "training; give the classes more sets or groups, or use plain MSM (--method msm)"
            )
        self.targets = np.concatenate(self.query_labels)
        self.sources = np.repeat(np.arange(len(lengths)), lengths)
        self.usual = np.concatenate([np.arange(n) < 2 for n in lengths])

    def sampled(self, number: int) -> Split:
        """One fold's references and queries."""
        training, queries = self.splits[number]
        return Split([training[i] for i in self.references[number]], queries)

    def distinct_pieces(self) -> tuple[list[Array], list[tuple[Array, Array]]]:
        """Each sampled piece once, and where each fold's references and queries are among them."""
        places: dict[Any, int] = {}
        pieces: list[Piece] = []
        sides = []

        def place(piece: Piece) -> int:
            mark = piece.owner, None if piece.rows is None else piece.rows.tobytes()
            if mark not in places:
                places[mark] = len(pieces)
                pieces.append(piece)
            return places[mark]

        for number in range(len(self.splits)):
            references, queries = (np.array([*map(place, side)]) for side in self.sampled(number))
            sides.append((references, queries))
        return vectors(self.sets, pieces), sides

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
    """Both halves of a piece, and a random fifth of it.

    Whole sets are often all classified rightly, and then tell no candidate from another.
    """
    rows = np.arange(len(sets[piece.owner])) if piece.rows is None else piece.rows
    if len(rows) == 1:
        return [piece]
    rng = np.random.default_rng([piece.owner, rows[0]])
    fifth = np.sort(rng.permutation(rows)[: max(1, len(rows) // 5)])
    return [Piece(piece.owner, part) for part in [*np.array_split(rows, 2), fifth]]


def sample(labels: Array, owners: Array, allowed: Array, limit: int) -> Array:
    """Positions of at most `limit` labels among `allowed`, as even over the classes as can be.

    A set's chance depends on its number in `owners`, so that all folds prefer the same sets.
    """
    luck = np.random.default_rng(0).random(owners.max(initial=0) + 1)[owners]
    positions = np.flatnonzero(np.isin(labels, allowed))
    positions = positions[np.lexsort((luck[positions], labels[positions]))]
    place = np.arange(len(positions)) - np.searchsorted(labels[positions], labels[positions])
    return np.sort(positions[np.lexsort((luck[positions], place))[:limit]])
