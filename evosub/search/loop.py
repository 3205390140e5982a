"""The loop that runs a search with any strategy, built on DEAP's generate/update loop.

The strategy proposes candidates. `Search` has them scored, and keeps the budget and the records.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from deap import algorithms, base, tools
from numpy.random import Generator

from evosub.search.breeding import Operators
from evosub.search.election import Candidates, Election
from evosub.search.evaluator import Evaluator
from evosub.search.history import birth, summary
from evosub.search.individual import Individual
from evosub.search.interfaces import Context, Strategy
from evosub.search.outcome import Outcome
from evosub.search.parts import name_of

Callback = Callable[["Search"], Any]
# Under max_evaluations, a search gives up after this many generations and this many candidates
# in a row with nothing new.
IDLE_GENERATIONS, IDLE_CANDIDATES = 50, 2000
# This many of the latest distinct candidates are kept, for a committee to be chosen from.
N_RECENT = 400


class _OutOfBudget(BaseException):
    """Ends a generation from inside an operator. It is no error, so no operator may catch it."""


@dataclass(eq=False)
class Search:
    """The state of one running search, as strategies and callbacks are given it.

    A strategy gets it in each generation, and a callback after each. `fit` makes it for you.

    Attributes
    ----------
    evaluator : Evaluator
        Computes fitness, and has the `pools` that individuals come from.
    strategy : object
        Proposes the candidates of each generation.
    operators : Operators
        The initializer, selection, crossover and mutation. Use them through `founders`, `select`
        and `breed`.
    election : Election
        Makes the final model from the `candidates`.
    population_size, survival_rate, crossover_rate, n_generations, max_evaluations
        The settings of the `EvolvedSubspaceClassifier`.
    rng : numpy.random.Generator
        The only source of randomness that a strategy may use.
    population : list of Individual
        The present individuals.
    champions : dict
        For each niche (see `Individual.niche`), a DEAP HallOfFame with its best individual so far.
    front : deap.tools.ParetoFront
        The individuals that no other beats in every objective.
    history : deap.tools.Logbook
        A row of numbers for each generation, from 0.
    lineage : list of dict
        A row for each distinct candidate: where it came from and how it did.
    recent : deque of Individual
        The latest few hundred distinct candidates, which a committee may draw on.
    seconds : float
        The time spent on the generations so far.
    progress : float
        From 0 to 1, how much of the budget was used when the latest generation began.
    complete : bool
        False if the budget ended the latest generation early.
    beginning : numpy.random.Generator or None
        A copy of `rng` as it was before the first population.

    Examples
    --------
    >>> from evosub import EvolvedSubspaceClassifier, Search, load_digit_sets
    >>> def stop_early(search: Search):
    ...     return "enough" if search.generation == 1 else None
    >>> train, _ = load_digit_sets()
    >>> model = EvolvedSubspaceClassifier.paper(population_size=4, random_state=0)
    >>> model.set_params(callbacks=stop_early).fit(train.sets, train.labels).stop_reason_
    'enough'
    """

    evaluator: Evaluator
    strategy: Strategy
    operators: Operators
    election: Election
    population_size: int
    survival_rate: float
    crossover_rate: float
    n_generations: int
    max_evaluations: int | None
    rng: Generator
    population: list[Individual] = field(default_factory=list)
    champions: dict[Any, tools.HallOfFame] = field(
        default_factory=lambda: defaultdict(partial(tools.HallOfFame, 1, _same_fitness))
    )
    front: tools.ParetoFront = field(default_factory=lambda: tools.ParetoFront(_same_fitness))
    history: tools.Logbook = field(default_factory=tools.Logbook)
    lineage: list[dict[str, Any]] = field(default_factory=list)
    recent: deque[Individual] = field(default_factory=partial(deque, maxlen=N_RECENT))
    seconds: float = 0.0
    progress: float = 0.0
    complete: bool = True  # false if the budget ended the last generation early
    beginning: Generator | None = None
    _born: set[str] = field(default_factory=set)
    _tried: list[Individual] = field(default_factory=list)
    _idle: tuple[int, int] = (0, 0)

    def run(self, callbacks: Sequence[Callback] = (), after: Sequence[Callback] = ()) -> str:
        """Run generations until the budget is spent or a callback stops it, and return the reason.

        After each generation, the functions in `after` are called first. They only watch, as a
        progress bar does. Then come the `callbacks`, which may change the search or stop it.
        """
        with self.evaluator.workers:
            while True:
                for watch in after if self.history else ():
                    watch(self)
                if reason := (self.history and self._ask(callbacks)) or self.spent:
                    return reason
                self.step(self.next_progress)

    def step(self, progress: float) -> None:
        """Make, score and record one generation."""
        start, known, self.progress = time.perf_counter(), len(self.evaluator.cache), progress
        toolbox = base.Toolbox()
        toolbox.register("generate", self._generate)
        toolbox.register("evaluate", self.evaluator)
        toolbox.register("map", lambda _, candidates: self.score(candidates))
        toolbox.register("update", self._update)
        self.evaluator.charge, self._tried = self._charge, []
        try:
            candidates, _ = algorithms.eaGenerateUpdate(toolbox, 1, verbose=False)
        except _OutOfBudget:
            candidates, self.complete = [], False
            size = len(self.population) or self.population_size
            self.population = _fittest(self.population + self._tried, size)
        finally:
            self.evaluator.charge = None
        # These are recorded last, so that one that became a child is recorded as that child.
        for one in self._tried:
            self.enter(one)
        n = len(self.evaluator.cache)
        # Count the generations, and their candidates, since the last new candidate was scored.
        self._idle = (0, 0) if n > known else (self._idle[0] + 1, self._idle[1] + len(candidates))
        self.history.record(generation=len(self.history), **summary(self.population), evaluations=n)
        self.seconds += time.perf_counter() - start

    def _generate(self) -> list[Individual]:
        if not self.history:
            self.beginning = deepcopy(self.rng)
            return self.founders(self.population_size)
        candidates = list(self.strategy.generate(self))
        if not candidates or not all(isinstance(one, Individual) for one in candidates):
            raise ValueError(f"strategy {name_of(self.strategy)!r} must generate individuals")
        return [*map(self.evaluator.own, candidates)]

    def _update(self, candidates: list[Individual]) -> None:
        """Choose the next population. If the budget cut the generation short, keep the fittest."""
        scored = [one for one in candidates if one.fitness.valid]
        self.complete = len(scored) == len(candidates)
        if not self.history:
            self.population = scored
        elif not self.complete:
            self.population = _fittest(self.population + scored, len(self.population))
        else:
            self.population = list(self.strategy.update(candidates, self) or ())
        if not self.population or not all(map(_is_scored, self.population)):
            raise ValueError(f"strategy {name_of(self.strategy)!r} must return a scored population")

    @property
    def generation(self) -> int:
        """The number of the latest finished generation. The first population is 0."""
        return len(self.history) - 1

    @property
    def ranking(self) -> list[Individual]:
        """The best individual of each niche, fittest first."""
        return tools.selBest([hall[0] for hall in self.champions.values()], len(self.champions))

    @property
    def candidates(self) -> Candidates:
        """The individuals that a committee would be chosen from if the search stopped now."""
        return Candidates(self.ranking, list(self.recent), list(self.front))

    @property
    def spent(self) -> str | None:
        """The reason why the search must stop, or None if it may go on."""
        if self.max_evaluations is None:
            return "n_generations" if self.generation >= self.n_generations else None
        if len(self.evaluator.cache) >= self.max_evaluations:
            return "max_evaluations"
        idle = self._idle[0] >= IDLE_GENERATIONS and self._idle[1] >= IDLE_CANDIDATES
        return "ran out of new candidates" if idle else None

    @property
    def next_progress(self) -> float:
        """The `progress` that the next generation will have."""
        if self.max_evaluations is None:
            return len(self.history) / max(1, self.n_generations)
        return len(self.evaluator.cache) / self.max_evaluations

    def context(self, *parents: Individual) -> Context:
        """Make the `Context` for an operator that works on a child of these parents."""
        context = Context(len(self.history), self.progress, parents, [])
        context.outcomes = partial(self._outcomes, parents, context.operators)
        return context

    def _outcomes(
        self, parents: tuple[Individual, ...], operators: list[str], asked: Iterable[Individual]
    ) -> list[Outcome]:
        individuals = list(asked)
        if self.evaluator.charge:
            self._charge(individuals, parents, tuple(operators))
        return self.evaluator.outcomes(individuals)

    def _charge(
        self,
        individuals: list[Individual],
        parents: tuple[Individual, ...] = (),
        operators: tuple[str, ...] = (),
    ) -> None:
        """Score the new ones among the individuals that an operator asks about, like any others."""
        evaluator = self.evaluator
        new = [deepcopy(evaluator.own(one)) for one in individuals if not evaluator.knows(one)]
        found = evaluator.evaluate(new, self.max_evaluations or np.inf)
        for one, values in zip(new, found):
            one.fitness.values, one.parents, one.operators = values, parents, operators
            self._tried.append(one)
        if len(found) < len(new):
            raise _OutOfBudget

    def founders(self, n: int) -> list[Individual]:
        """Make about n individuals with the initializer, shared out among the feature maps.

        The individuals of a warm start are part of the first population only.
        """
        operators = replace(self.operators, warm=[]) if self.history else self.operators
        return operators.founders([*self.evaluator.pools.values()], n, self.rng, self.context)

    def select(self, population: list[Individual], k: int) -> list[Individual]:
        """Choose k individuals of the population with the estimator's selection."""
        return self.operators.select(population, k, self.rng, self.context())

    def breed(self, a: Individual, b: Individual, crossed: bool) -> list[Individual]:
        """Make two children, by the crossover if `crossed` is true, and then by the mutation."""
        return self.operators.breed(a, b, crossed, self.rng, self.context)

    def score(self, candidates: list[Individual]) -> list[tuple[float, ...]]:
        """Evaluate as many candidates as the budget allows, and record the best ones.

        An individual that lives on unchanged from the population is not looked at again.
        """
        living = set(map(id, self.population))
        fresh = [one for one in candidates if not (id(one) in living and one.fitness.valid)]
        found = self.evaluator.evaluate(fresh, self.max_evaluations or np.inf)
        for one, values in zip(fresh, found):
            one.fitness.values = values
        # Record them only once all have a fitness, because one may be the parent of another.
        for one in fresh[: len(found)]:
            self.enter(one)
        for one in fresh[len(found) :]:
            del one.fitness.values
        return [one.fitness.wvalues for one in candidates]

    def enter(self, one: Individual) -> None:
        """Record an evaluated individual, the first time that its key is seen."""
        if one.key not in self._born:
            self._born.add(one.key)
            self.lineage.append(birth(one, len(self.history)))
            if one.fitness.values[0] > -np.inf:
                self.champions[one.niche].update([one])
                self.front.update([one])
                self.recent.append(deepcopy(one))
        # Otherwise each individual would keep all its ancestors in memory.
        one.parents = ()

    def _ask(self, callbacks: Sequence[Callback]) -> str | None:
        """Call the callbacks, and then score whatever they have put into the population."""
        verdicts = [(callback, callback(self)) for callback in callbacks]
        if callbacks:
            population = [*map(self.evaluator.own, self.population)]
            self.population = []
            self.score([*{id(one): one for one in population}.values()])
            self.population = [one for one in population if one.fitness.valid]
        for callback, verdict in verdicts:
            if verdict:
                return verdict if isinstance(verdict, str) else name_of(callback)
        return None


def _same_fitness(a: Individual, b: Individual) -> bool:
    return a.fitness.values == b.fitness.values


def _is_scored(one: Any) -> bool:
    return isinstance(one, Individual) and one.fitness.valid


def _fittest(individuals: list[Individual], k: int) -> list[Individual]:
    """Return the k best distinct individuals, by Pareto rank if there are several objectives."""
    distinct = [*{one.key: one for one in individuals if one.fitness.valid}.values()]
    if any(len(one.fitness.values) > 1 for one in distinct):
        return [one for front in tools.sortNondominated(distinct, k) for one in front][:k]
    return tools.selBest(distinct, k)
