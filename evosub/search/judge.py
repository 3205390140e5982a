"""From a recipe to an outcome and a fitness: the work that goes to the workers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosub.geometry.gallery import as_kernel, discriminant, nearest_scores
from evosub.geometry.sets import Array
from evosub.geometry.similarity import Matcher
from evosub.geometry.spaces import Metric
from evosub.search.crossfit import Fold
from evosub.search.outcome import Outcome
from evosub.search.parts import Part
from evosub.search.recipes import Recipe

RULES = ("nearest", "discriminant")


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
        return self.joint_outcome([recipe], np.ones(1), rule)

    def joint_outcome(self, recipes: list[Recipe], shares: Array, rule: str) -> Outcome:
        """The held-out scores of a committee, combined as its gallery combines them."""
        if rule not in RULES:
            raise ValueError(f"rule must be one of {', '.join(RULES)}; got {rule!r}")
        scores, n_classes = [], len(self.classes)
        for reader, pairs, labels, _ in self.folds:
            metrics, turned = reader.read(recipes)
            pairs = pairs.extended(turned)
            matchers = [self.matcher(m, one.n_components) for m, one in zip(metrics, recipes)]
            if rule == "nearest":
                sides = pairs.queries, pairs.references
                each = [
                    nearest_scores(pairs.similarity, m, *sides, labels, n_classes) for m in matchers
                ]
                scores.append(np.tensordot(shares, each, 1))
            else:
                own = [pairs.among_references.similarity(as_kernel(m, own=True)) for m in matchers]
                cross = [pairs.similarity(as_kernel(m)) for m in matchers]
                coefficients = discriminant(np.tensordot(shares, own, 1), labels, n_classes)
                scores.append(np.tensordot(shares, cross, 1) @ coefficients)
        targets = np.concatenate([fold.targets for fold in self.folds])
        return Outcome(np.concatenate(scores), targets, self.classes, recipes[0].n_genes)

    def score(self, recipe: Recipe) -> float:
        """NaN, and an individual without genes, rank below everything else."""
        value = self.fitness(self.outcome(recipe), then=float) if recipe.n_genes else math.nan
        return -math.inf if math.isnan(value) else value
