"""Cross-fitted fitness: each fold refits the seeds and scores its held-out sets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.gallery import Gallery, as_kernel, discriminant, nearest_per_class
from evosub.geometry.sets import Array, check_labels, check_sets, flatten
from evosub.geometry.similarity import Located, Matcher, Pairs, check_measure
from evosub.geometry.spaces import Metric, Space
from evosub.geometry.subspaces import check_dimensions, subspaces
from evosub.geometry.training import Training
from evosub.parallel import Workers
from evosub.search import folds
from evosub.search.folds import Piece, Split
from evosub.search.individual import Individual, Pool
from evosub.search.outcome import Outcome
from evosub.search.parts import Part, name_of
from evosub.search.recipes import Reader, Recipe

DIMENSIONS = (1, 2, 3, 5, 8, 12, 20)  # what n_components="search" chooses from


class Fold(NamedTuple):
    reader: Reader
    pairs: Pairs
    labels: Array  # of the references
    targets: Array  # of the queries


@dataclass
class Judge:
    """What a worker needs to turn a recipe into a fitness."""

    folds: list[Fold]
    classes: Array
    fitness: Part
    n_query_components: Any
    n_angles: int | None
    measure: str

    def matcher(self, metric: Metric, n_components: Any) -> Matcher:
        """A compactness ratio has already cut the bases; a count cuts them here."""
        k = n_components if isinstance(n_components, int) else None
        return Matcher(
            metric, k, None if self.n_query_components else k, self.n_angles, self.measure
        )

    def outcome(self, recipe: Recipe, rule: str = "nearest") -> Outcome:
        scores, n_classes = [], len(self.classes)
        for reader, pairs, labels, _ in self.folds:
            (metric,), turned = reader.read([recipe])
            pairs, matcher = pairs.extended(turned), self.matcher(metric, recipe.n_components)
            if rule == "nearest":
                scores.append(nearest_per_class(pairs.similarity(matcher), labels, n_classes))
            else:
                kernel = pairs.among_references.similarity(as_kernel(matcher, own=True))
                coefficients = discriminant(kernel, labels, n_classes)
                scores.append(pairs.similarity(as_kernel(matcher)) @ coefficients)
        targets = np.concatenate([fold.targets for fold in self.folds])
        return Outcome(np.concatenate(scores), targets, self.classes, recipe.n_genes)

    def score(self, recipe: Recipe) -> float:
        """NaN, and an individual without genes, rank below everything else."""
        value = self.fitness(self.outcome(recipe), then=float) if recipe.n_genes else math.nan
        return -math.inf if math.isnan(value) else value


class Evaluator:
    """Scores individuals on held-out parts of the training data, each distinct space once.

    The arguments mean what they do for `EvolvedSubspaceClassifier` and its `fit`. In a DEAP loop,
    register the evaluator as ``evaluate``, and for parallel work its `map` as ``map``.

    Attributes
    ----------
    pool : Pool, which makes individuals
    classes : array of the labels
    cache : dict of each key evaluated so far to its fitness
    workers : a context manager that keeps joblib's workers between calls
    """

    def __init__(
        self,
        X: Iterable[Array],
        y: Any,
        *,
        seeds: Any = ("omsm", "gds"),
        fitness: Any = "fisher",
        n_components: Any = None,
        n_query_components: float | None = None,
        n_angles: int | None = None,
        similarity: str = "cos2",
        cv: Any = None,
        groups: Any = None,
        X_val: Iterable[Array] | None = None,
        y_val: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        sets = flatten(check_sets(X))
        self.classes, labels = check_labels(y, len(sets))
        check_measure(n_angles, similarity)
        self._seeds, fitness = _named(seeds), Part("fitness", fitness)
        self._choices = _choices(n_components, sets)
        self._k, self._query_k = check_dimensions(
            self._choices[-1], n_query_components, sets[0].shape[1]
        )
        self._sets, self._labels, self._n_training = sets, labels, len(sets)
        if X_val is None and y_val is None:
            splits = folds.splits([*map(len, sets)], labels, cv, groups)
        else:
            splits = [self._add_validation(X_val, y_val)]
        # Sample the classes once, so that every fold's scores have the same columns.
        known = np.arange(len(self.classes))
        self._judged = folds.sample(known, known, folds.MAX_CLASSES)
        self._n_queries = -(-folds.MAX_QUERIES // len(splits))
        seconds = sum(values.size for values in sets) / 5e7
        with Workers(self, n_jobs, seconds, require="sharedmem") as threads:
            self.training = Training(sets, labels, subspaces(sets, self._k))
            fitted = threads.map(Evaluator._fit_seeds, [None, *splits])
            self.pool = Pool(fitted[0][0], self._choices)
            ready = threads.map(Evaluator._fold, [*zip(splits, fitted[1:])])
        used = [fold for fold in ready if fold]
        if not used:
            raise ValueError(
                "nothing can be held out to score a space: some class needs two vectors, and cv "
                "must leave a held-out set's class in training; plain MSM needs neither"
            )
        classes = self.classes[self._judged]
        self.judge = Judge(used, classes, fitness, n_query_components, n_angles, similarity)
        work = sum(
            p.queries.coordinates.size * p.references.bases[..., 0].size for _, p, _, _ in used
        )
        self.workers = Workers(self.judge, n_jobs, work / 5e10)
        self.cache: dict[str, float] = {}

    def __call__(self, individual: Individual) -> tuple[float]:
        return self.map(self, [individual])[0]

    def map(self, _: Any, individuals: Iterable[Individual]) -> list[tuple[float]]:
        """The fitness of each individual, as DEAP's ``toolbox.map`` returns it."""
        keys = []
        unseen: dict[str, Recipe] = {}
        for individual in individuals:
            recipe = Recipe.of(individual)
            individual.key = key = recipe.key
            keys.append(key)
            if key not in self.cache:
                unseen.setdefault(key, recipe)
        if unseen:
            with self.workers:
                self.cache.update(zip(unseen, self.workers.map(Judge.score, [*unseen.values()])))
        return [(self.cache[key],) for key in keys]

    def outcomes(self, individuals: Iterable[Individual], rule: str = "nearest") -> list[Outcome]:
        """What a fitness function is shown, under the "nearest" or the "discriminant" rule."""
        with self.workers:
            return self.workers.map(
                partial(Judge.outcome, rule=rule), [*map(Recipe.of, individuals)]
            )

    def gallery(self, members: Sequence[Individual]) -> Gallery:
        """A nearest-subspace rule over all training sets, in which the members vote equally."""
        reader = Reader(self.pool, self.pool.seeds)
        metrics, turned = reader.read([Recipe.of(member) for member in members])
        matchers = [self.judge.matcher(m, one.n_components) for m, one in zip(metrics, members)]
        # Spaces spread their similarities more or less widely; bring them to one scale.
        shares = 1 / np.array([outcome.spread for outcome in self.outcomes(members)])
        directions = np.hstack([reader.directions, turned])
        bases, labels = self.training.bases, self.training.labels
        return Gallery(bases, labels, directions, matchers, shares / shares.sum(), self._query_k)

    def _add_validation(self, X_val: Any, y_val: Any) -> Split:
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together")
        extra, y_val = flatten(check_sets(X_val, self._sets[0].shape[1])), np.asarray(y_val)
        if y_val.shape != (len(extra),) or not np.isin(y_val, self.classes).all():
            raise ValueError("y_val must hold one of y's classes for each set of X_val")
        self._sets = self._sets + extra
        self._labels = np.r_[self._labels, np.searchsorted(self.classes, y_val)]
        pieces = [*map(Piece, range(len(self._sets)))]
        return Split(pieces[: self._n_training], pieces[self._n_training :])

    def _vectors(self, pieces: Iterable[Piece]) -> list[Array]:
        return [self._sets[i] if rows is None else self._sets[i][rows] for i, rows in pieces]

    def _fit_seeds(self, split: Split | None) -> tuple[dict[str, Space], Array, Array]:
        """The seeds fitted on a fold or on everything, with a sample of its bases and labels."""
        training = self.training
        if split:
            sets, owners = self._vectors(split.training), [piece.owner for piece in split.training]
            whole = all(piece.rows is None for piece in split.training)
            bases = training.bases[owners] if whole else subspaces(sets, self._k)
            training = Training(sets, self._labels[owners], bases)
        seeds = {
            name: seed(training, then=lambda space: Space.of(space, training.n_features))
            for name, seed in self._seeds.items()
        }
        kept = folds.sample(training.labels, self._judged, folds.MAX_REFERENCES)
        return seeds, training.bases[kept], training.labels[kept]

    def _fold(self, job: tuple[Split, tuple[dict[str, Space], Array, Array]]) -> Fold | None:
        split, (seeds, bases, labels) = job
        targets = self._labels[[piece.owner for piece in split.queries]]
        kept = folds.sample(targets, labels, self._n_queries)
        if not len(kept):
            return None
        reader = Reader(self.pool, seeds)
        queries = subspaces(self._vectors(split.queries[i] for i in kept), self._query_k)
        pairs = Pairs(Located.of(queries, reader.directions), Located.of(bases, reader.directions))
        columns = (np.searchsorted(self._judged, numbers) for numbers in (labels, targets[kept]))
        return Fold(reader, pairs, *columns)


def _named(seeds: Any) -> dict[str, Part]:
    """Seeds by name: a dict's keys, or else each one's own name."""
    if not isinstance(seeds, Mapping):
        listed = seeds if isinstance(seeds, list | tuple) else [seeds]
        names = [name_of(seed).partition("(")[0].lower() for seed in listed]
        names = [f"{name}-{i}" if names.count(name) > 1 else name for i, name in enumerate(names)]
        seeds = dict(zip(names, listed))
    if not seeds:
        raise ValueError("seeds is empty")
    return {name: Part("seeds", seed) for name, seed in seeds.items()}


def _choices(n_components: Any, sets: list[Array]) -> list[Any]:
    """The dimensions that individuals may choose from, in rising order."""
    n_features, longest = sets[0].shape[1], max(map(len, sets))
    if isinstance(n_components, str) and n_components == "search":
        return sorted({min(k, longest) for k in DIMENSIONS if k < n_features} or {1})
    if not isinstance(n_components, list | tuple | range):
        return [check_dimensions(n_components, None, n_features)[0]]
    if not n_components or not all(isinstance(k, Integral) for k in n_components):
        raise ValueError(f"several n_components must all be counts; got {n_components!r}")
    return sorted({check_dimensions(k, None, n_features)[0] for k in n_components})
