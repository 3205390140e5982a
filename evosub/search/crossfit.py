"""Refitting the seeds in each fold, and laying out its pairs of subspaces for evaluation."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.similarity import Located, Pairs
from evosub.geometry.spaces import Space
from evosub.geometry.subspaces import subspaces
from evosub.geometry.training import Training
from evosub.parallel import Workers
from evosub.search import folds
from evosub.search.folds import Split
from evosub.search.individual import Pool
from evosub.search.parts import Part
from evosub.search.recipes import Reader

Fitted = tuple[dict[str, Space], Array, Array]  # seeds, and a sample of their bases and labels


class Fold(NamedTuple):
    reader: Reader
    pairs: Pairs
    labels: Array  # of the references
    targets: Array  # of the queries


@dataclass
class CrossFit:
    """The first `n_training` of `sets` are the training data; any others only validate."""

    sets: list[Array]
    labels: Array
    n_training: int
    splits: list[Split]
    seeds: dict[str, Part]
    choices: list[Any]  # of n_components, rising
    query_k: Any

    def fit(self, n_jobs: int | None) -> list[Fold]:
        """Set `training`, `pool` and `judged`, the classes that fitness sees; return the folds."""
        sets, labels = self.sets[: self.n_training], self.labels[: self.n_training]
        classes = np.unique(labels)
        self.judged = folds.sample(classes, classes, folds.MAX_CLASSES)
        seconds = sum(values.size for values in sets) / 5e7
        with Workers(self, n_jobs, seconds, require="sharedmem") as threads:
            self.training = Training(sets, labels, subspaces(sets, self.choices[-1]))
            fitted = threads.map(CrossFit._fit_seeds, [None, *self.splits])
            self.pool = Pool(fitted[0][0], self.choices)
            made = threads.map(CrossFit._fold, [*zip(self.splits, fitted[1:])])
        if not any(made):
            raise ValueError(
                "nothing can be held out to score a space: some class needs two vectors, and cv "
                "must leave a held-out set's class in training; plain MSM needs neither"
            )
        return [fold for fold in made if fold]

    def _fit_seeds(self, split: Split | None) -> Fitted:
        """The seeds fitted on a fold or, for None, on all the training data."""
        training = self.training
        if split:
            sets = folds.vectors(self.sets, split.training)
            owners = [piece.owner for piece in split.training]
            whole = all(piece.rows is None for piece in split.training)
            bases = training.bases[owners] if whole else subspaces(sets, self.choices[-1])
            training = Training(sets, self.labels[owners], bases)
        seeds = {
            name: seed(training, then=lambda space: Space.of(space, training.n_features))
            for name, seed in self.seeds.items()
        }
        kept = folds.sample(training.labels, self.judged, folds.MAX_REFERENCES)
        return seeds, training.bases[kept], training.labels[kept]

    def _fold(self, job: tuple[Split, Fitted]) -> Fold | None:
        split, (seeds, bases, labels) = job
        targets = self.labels[[piece.owner for piece in split.queries]]
        kept = folds.sample(targets, labels, -(-folds.MAX_QUERIES // len(self.splits)))
        if not len(kept):
            return None
        reader = Reader(self.pool, seeds)
        held = folds.vectors(self.sets, (split.queries[i] for i in kept))
        queries = subspaces(held, self.query_k)
        pairs = Pairs(Located.of(queries, reader.directions), Located.of(bases, reader.directions))
        columns = (np.searchsorted(self.judged, numbers) for numbers in (labels, targets[kept]))
        return Fold(reader, pairs, *columns)
