"""Strategies that breed with the search's own selection, crossover and mutation."""

import math
from dataclasses import dataclass

from deap import tools
from sklearn.base import BaseEstimator

from evosub import Individual, Search, seeded_globals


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


@dataclass(eq=False, repr=False)
class NSGA2(BaseEstimator):
    """NSGA-II (Deb et al. 2002) for several objectives, with DEAP's two selections.

    Those take the place of the search's `selection` and `survival_rate`.
    """

    def generate(self, search: Search) -> list[Individual]:
        size = search.population_size
        k = 4 * math.ceil(size / 4)  # DEAP holds its tournaments four at a time
        entrants = _survivors(search.population, len(search.population))
        with seeded_globals(search.rng):
            parents = tools.selTournamentDCD(entrants * math.ceil(k / len(entrants)), k)
        children = []
        for a, b in zip(parents[:size:2], parents[1::2]):
            children += search.breed(a, b, crossed=search.rng.random() < search.crossover_rate)
        return children[:size]

    def update(self, candidates: list[Individual], search: Search) -> list[Individual]:
        return _survivors(search.population + candidates, search.population_size)


def _survivors(individuals: list[Individual], k: int) -> list[Individual]:
    """At most k distinct individuals, by front and then by crowding distance, which it sets.

    Minus infinity has no distance from anything, so those that have it come last.
    """
    distinct = {one.key: one for one in individuals}.values()
    failed = [one for one in distinct if -math.inf in one.fitness.values]
    for one in failed:
        one.fitness.crowding_dist = 0.0
    rated = [one for one in distinct if -math.inf not in one.fitness.values]
    return [*tools.selNSGA2(rated, min(k, len(rated))), *failed][:k]
