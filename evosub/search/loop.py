"""The generation loop (algorithm 1 of Gatto et al. 2024), on DEAP."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from deap import algorithms, base, tools
from numpy.random import Generator

from evosub.search.evaluator import Evaluator
from evosub.search.individual import Individual
from evosub.search.parts import Part, as_individual, name_of

Callback = Callable[["Search"], Any]


@dataclass(eq=False)
class Search:
    """One run of the genetic algorithm. Callbacks are handed it after each generation.

    Attributes
    ----------
    population : list of the present individuals
    champions : dict of each niche to a HallOfFame of its best individual so far
    history : Logbook with a row of scalars for each generation, from 0
    seconds : time spent on the generations so far
    """

    evaluator: Evaluator
    initializer: Part
    selection: Part
    crossover: Part | None
    mutation: Part | None
    population_size: int
    survival_rate: float
    crossover_rate: float
    rng: Generator
    population: list[Individual] = field(default_factory=list)
    champions: dict[Any, tools.HallOfFame] = field(
        default_factory=lambda: defaultdict(partial(tools.HallOfFame, 1))
    )
    history: tools.Logbook = field(default_factory=tools.Logbook)
    seconds: float = 0.0

    @property
    def generation(self) -> int:
        return len(self.history) - 1

    @property
    def ranking(self) -> list[Individual]:
        """The best individual of each niche, fittest first."""
        return tools.selBest([hall[0] for hall in self.champions.values()], len(self.champions))

    def run(self, n_generations: int, callbacks: Sequence[Callback] = ()) -> str:
        """Evolve until `n_generations` or until a callback objects; return the reason."""
        toolbox = base.Toolbox()
        toolbox.register("generate", self.generate)
        toolbox.register("evaluate", self.evaluator)
        toolbox.register("map", self.evaluate)
        toolbox.register("update", self.update)
        with self.evaluator.workers:
            while True:
                verdicts = [(callback, callback(self)) for callback in callbacks if self.history]
                if verdicts:
                    self.admit()
                for callback, verdict in verdicts:
                    if verdict:
                        return verdict if isinstance(verdict, str) else name_of(callback)
                if self.generation >= n_generations:
                    return "n_generations"
                start = time.perf_counter()
                _, log = algorithms.eaGenerateUpdate(toolbox, 1, stats=STATISTICS, verbose=False)
                scalars = {name: log[0][name] for name in STATISTICS.fields}
                scalars["evaluations"] = len(self.evaluator.cache)
                self.history.record(generation=len(self.history), **scalars)
                self.seconds += time.perf_counter() - start

    def generate(self) -> list[Individual]:
        """The next population: the selected individuals, and their children."""
        size = self.population_size
        if not self.population:
            return self.initializer(self.evaluator.pool, size, self.rng, then=self._founders)
        k = min(max(2, round(self.survival_rate * size)), size - 1)
        parents = self.selection(list(self.population), k, self.rng, then=_survivors)[: size - 1]
        best = max(self.population, key=lambda one: one.fitness.wvalues)
        merged = parents + [best] * (best.key not in {one.key for one in parents})
        n = len(parents)
        while len(merged) < size:
            first, step, chance = self.rng.random(3).tolist()  # two different parents, and a coin
            i = int(first * n)
            a, b = parents[i], parents[(i + 1 + int(step * (n - 1))) % n]
            merged += self.breed(a, b, crossed=chance < self.crossover_rate)
        return merged[:size]

    def breed(self, a: Individual, b: Individual, crossed: bool) -> list[Individual]:
        """Two children. Operators work on copies, so they may change them in place."""
        children = [a, b]
        if crossed and self.crossover:
            copies = [one.with_genes(one) for one in children]
            children = self.crossover(*copies, self.rng, then=partial(_two_children, a, b, copies))
        if self.mutation:
            copies = [one.with_genes(one) for one in children]
            children = [
                self.mutation(copy, self.rng, then=partial(_child, a, b, one, copy))
                for one, copy in zip(children, copies)
            ]
        return children

    def evaluate(self, evaluate: Evaluator, population: list[Individual]) -> list[tuple[float]]:
        """Score the new individuals, and enter those with a new space for their niche's title."""
        fresh = [one for one in population if not one.key]
        for one, values in zip(fresh, self.evaluator.map(evaluate, fresh)):
            one.fitness.values = values
        self.crown(fresh)
        return [one.fitness.wvalues for one in population]

    def crown(self, individuals: Iterable[Individual]) -> None:
        for one in individuals:
            if one.fitness.values[0] > -np.inf:
                self.champions[one.niche].update([one])

    def admit(self) -> None:
        """Score in this fit whatever callbacks have put into the population or changed in it."""
        self.population = [*map(self.evaluator.pool.adopt, self.population)]
        self.evaluate(self.evaluator, self.population)

    def update(self, population: list[Individual]) -> None:
        self.population = population

    def _founders(self, made: Iterable[Any]) -> list[Individual]:
        blank = self.evaluator.pool.individual([])
        founders = [as_individual(one, blank) for one in made]
        if not founders:
            raise ValueError("it returned no individuals")
        return [*map(blank.pool.adopt, founders)]


def _survivors(chosen: Iterable[Any]) -> list[Individual]:
    survivors = list(chosen)
    if not survivors or not all(isinstance(one, Individual) and one.key for one in survivors):
        raise ValueError("it must return some of the individuals that it was given")
    return survivors


def _child(
    a: Individual, b: Individual, source: Individual, copy: Individual, made: Any
) -> Individual:
    """An unevaluated child, or the parent that it equals. An empty child becomes its source."""
    child = as_individual(made, copy) or source
    for parent in a, b:
        same = child == parent and child.n_components == parent.n_components
        if same and not child.attributes:
            return parent
    return a.pool.adopt(child)


def _two_children(
    a: Individual, b: Individual, copies: list[Individual], made: Any
) -> list[Individual]:
    if not isinstance(made, tuple | list) or isinstance(made, Individual) or len(made) != 2:
        raise TypeError("it must return two children")
    return [_child(a, b, *three) for three in zip((a, b), copies, made)]


def _mean_fitness(population: Sequence[Individual]) -> float:
    values = [value for one in population if (value := one.fitness.wvalues[0]) > -np.inf]
    return sum(values) / len(values) if values else -np.inf


STATISTICS = tools.Statistics()
STATISTICS.register("best", lambda population: max(one.fitness.wvalues[0] for one in population))
STATISTICS.register("mean", _mean_fitness)
STATISTICS.register(
    "diversity", lambda population: len({one.key for one in population}) / len(population)
)
STATISTICS.register("size", lambda population: sum(map(len, population)) / len(population))
