"""Selection: ``selection(population, k, rng) -> the k individuals that breed and live on``."""

import math
from collections import Counter
from dataclasses import dataclass
from numbers import Integral

from numpy.random import Generator
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from evosub import Context, Individual, most_helpful


def rank(population: list[Individual], k: int, rng: Generator) -> list[Individual]:
    """The k fittest."""
    return sorted(population, key=_fitness, reverse=True)[:k]


def niche(population: list[Individual], k: int, rng: Generator) -> list[Individual]:
    """The fittest of each niche come before any niche's second, which keeps the niches alive."""
    seen: Counter[object] = Counter()

    def place(individual: Individual) -> int:
        seen[home := individual.niche] += 1
        return seen[home]

    return sorted(rank(population, len(population), rng), key=place)[:k]


def committee(
    population: list[Individual], k: int, rng: Generator, context: Context | None = None
) -> list[Individual]:
    """The fittest, and then in turn whichever would add most to a committee of those chosen.

    A child so lives on for what it adds, and not for being a slightly better copy of its parent.
    """
    ranked = rank(population, len(population), rng)
    usable = [*{one.key: one for one in ranked if one.fitness.values[0] > -math.inf}.values()]
    if context is None or context.outcomes is None or len(usable) < k:
        return ranked[:k]
    return [usable[i] for i in most_helpful(context.outcomes(usable), k)]


@dataclass(eq=False, repr=False)
class Tournament(BaseEstimator):
    """k times, the fittest of `size` individuals drawn at random."""

    size: int = 3

    def __call__(self, population: list[Individual], k: int, rng: Generator) -> list[Individual]:
        check_scalar(self.size, "size", Integral, min_val=1)
        draws = rng.integers(len(population), size=(k, self.size))
        return [max((population[i] for i in draw), key=_fitness) for draw in draws]


def _fitness(individual: Individual) -> tuple[float, ...]:
    return individual.fitness.wvalues
