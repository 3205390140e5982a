"""Selection: ``selection(population, k, rng) -> the k individuals that breed and live on``."""

from collections import Counter
from dataclasses import dataclass
from numbers import Integral

from numpy.random import Generator
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from evosub import Individual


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
