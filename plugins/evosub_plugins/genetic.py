"""Strategies that breed with the search's own selection, crossover and mutation."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator

from evosub import Individual, Search


@dataclass(eq=False, repr=False)
class GA(BaseEstimator):
    """Algorithm 1 of Gatto et al. (2024): the selected individuals live on beside their children.

    The fittest individual lives on even if the selection passes it over.
    """

    def generate(self, search: Search) -> list[Individual]:
        size = search.population_size
        k = min(max(2, round(search.survival_rate * size)), size - 1)
        parents = search.select(search.population, k)[: size - 1]
        best = max(search.population, key=lambda one: one.fitness.wvalues)
        merged = parents + [best] * (best.key not in {one.key for one in parents})
        n = len(parents)
        while len(merged) < size:
            first, step, chance = search.rng.random(3).tolist()  # two different parents, and a coin
            i = int(first * n)
            a, b = parents[i], parents[(i + 1 + int(step * (n - 1))) % n]
            merged += search.breed(a, b, crossed=chance < search.crossover_rate)
        return merged[:size]

    def update(self, candidates: list[Individual], search: Search) -> list[Individual]:
        return candidates
