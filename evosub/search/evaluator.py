"""Cross-fitted fitness: each fold refits the seeds and scores its held-out sets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from evosub.geometry.gallery import Gallery
from evosub.geometry.sets import (
    Array,
    Layout,
    check_labels,
    check_sets,
    checked_with_layout,
    flatten,
)
from evosub.geometry.similarity import check_measure
from evosub.geometry.subspaces import check_dimensions
from evosub.parallel import Workers
from evosub.search import folds
from evosub.search.crossfit import CrossFit
from evosub.search.folds import Piece, Split
from evosub.search.individual import Individual
from evosub.search.judge import Judge
from evosub.search.outcome import Outcome
from evosub.search.parts import Part, name_of
from evosub.search.recipes import Reader, Recipe

DIMENSIONS = (1, 2, 3, 5, 8, 12, 20)  # what n_components="search" chooses from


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
        sets, layout = checked_with_layout(X)
        sets = flatten(sets)
        self.classes, labels = check_labels(y, len(sets))
        check_measure(n_angles, similarity)
        n, n_features, fitness = len(sets), sets[0].shape[1], Part("fitness", fitness)
        choices = _choices(n_components, sets)
        _, self._query_k = check_dimensions(choices[-1], n_query_components, n_features)
        if X_val is None and y_val is None:
            splits = folds.splits(sets, labels, cv, groups)
        else:
            extra, targets = _validation(X_val, y_val, self.classes, layout)
            sets, labels = sets + extra, np.r_[labels, targets]
            splits = [Split([*map(Piece, range(n))], [*map(Piece, range(n, len(sets)))])]
        cross = CrossFit(sets, labels, n, splits, _named(seeds), choices, self._query_k)
        ready = cross.fit(n_jobs)
        self.training, self.pool, judged = cross.training, cross.pool, self.classes[cross.judged]
        self.judge = Judge(ready, judged, fitness, n_query_components, n_angles, similarity)
        self.workers = Workers(self.judge, n_jobs, sum(f.pairs.flops for f in ready) / 1e11)
        self.cache: dict[str, float] = {}

    def __call__(self, individual: Individual) -> tuple[float]:
        return self.map(self, [individual])[0]

    def recipe(self, individual: Individual) -> Recipe:
        """An individual's genes as this evaluator's seeds read them, whichever fit made it."""
        return Recipe.of(
            individual if individual.pool is self.pool else self.pool.adopt(individual)
        )

    def map(self, function: Callable[[Any], Any], individuals: Iterable[Individual]) -> list[Any]:
        """DEAP's ``toolbox.map``. It works in parallel if `function` is the evaluator itself."""
        while isinstance(function, partial) and not (function.args or function.keywords):
            function = function.func  # a toolbox wraps what it registers
        if function is not self:
            return [*map(function, individuals)]
        keys = []
        unseen: dict[str, Recipe] = {}
        for individual in individuals:
            recipe = self.recipe(individual)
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
        recipes = [*map(self.recipe, individuals)]
        with self.workers:
            return self.workers.map(partial(Judge.outcome, rule=rule), recipes)

    def gallery(self, members: Sequence[Individual]) -> Gallery:
        """A nearest-subspace rule over all training sets, with the members as its committee."""
        reader = Reader(self.pool, self.pool.seeds)
        metrics, turned = reader.read([self.recipe(member) for member in members])
        matchers = [self.judge.matcher(m, one.n_components) for m, one in zip(metrics, members)]
        # Spaces spread their similarities more or less widely; bring them to one scale.
        shares = 1 / np.array([outcome.spread for outcome in self.outcomes(members)])
        directions = np.hstack([reader.directions, turned])
        bases, labels = self.training.bases, self.training.labels
        return Gallery(bases, labels, directions, matchers, shares / shares.sum(), self._query_k)


def check_validation_sets(X: Any, layout: Layout) -> list[Array]:
    try:
        return check_sets(X, layout)
    except ValueError as error:
        raise ValueError(f"in X_val, {error}") from None


def _validation(X: Any, y: Any, classes: Array, layout: Layout) -> tuple[list[Array], Array]:
    """The user's validation sets, and their class numbers."""
    if X is None or y is None:
        raise ValueError("X_val and y_val must be given together")
    sets = flatten(check_validation_sets(X, layout))
    if np.shape(y) != (len(sets),) or not np.isin(y, classes).all():
        raise ValueError("y_val must hold one of y's classes for each set of X_val")
    return sets, np.searchsorted(classes, y)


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
