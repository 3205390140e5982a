"""From a recipe to an outcome and a fitness: the work that goes to the workers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosub.geometry.gallery import as_kernel, discriminant, nearest_per_class
from evosub.geometry.sets import Array
from evosub.geometry.similarity import Matcher
from evosub.geometry.spaces import Metric
from evosub.search.crossfit import Fold
from evosub.search.outcome import Outcome
from evosub.search.parts import Part
from evosub.search.recipes import Recipe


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
        query_k = None if self.n_query_components else k
        return Matcher(metric, k, query_k, self.n_angles, self.measure)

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
