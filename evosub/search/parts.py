"""The replaceable parts: their interfaces, and how names, objects and functions become parts."""

import inspect
import random
import threading
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import check_random_state

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Space
from evosub.geometry.training import Training
from evosub.search.individual import Gene, Individual, Pool
from evosub.search.outcome import Outcome, as_fitness
from evosub.search.registry import KINDS, plugins, provider

Child = Individual | Iterable[Gene] | Array


class Seed(Protocol):
    def __call__(self, training: Training, /) -> Space | Array: ...


class FitnessFunction(Protocol):
    def __call__(self, outcome: Outcome, /) -> float: ...


class Initializer(Protocol):
    def __call__(self, pool: Pool, n: int, rng: Generator, /) -> Iterable[Child]: ...


class Selection(Protocol):
    def __call__(
        self, population: list[Individual], k: int, rng: Generator, /
    ) -> list[Individual]: ...


class Crossover(Protocol):
    def __call__(self, a: Individual, b: Individual, rng: Generator, /) -> tuple[Child, Child]: ...


class Mutation(Protocol):
    def __call__(self, individual: Individual, rng: Generator, /) -> Child: ...


_global_random = threading.RLock()


def resolve(kind: str, part: Any) -> Any:
    """The callable that a registered name, a class, an object or a function stands for."""
    described = f"{kind} {name_of(part)!r}"
    try:
        if isinstance(part, str):
            points = plugins(kind).get(part, [])
            if not points and kind == "fitness" and part in get_scorer_names():
                return get_scorer(part)
            if not points:
                known = ", ".join(plugins(kind)) + ", scikit-learn's scorers" * (kind == "fitness")
                raise LookupError(f"it is unknown; choose from {known}")
            described += f" from {' and '.join(map(provider, points))}"
            if len(points) > 1:
                raise LookupError("the name clashes; uninstall one, or pass the object itself")
            part = copy(points[0].load())  # so that set_params never changes the registered one
        part = part() if inspect.isclass(part) else part
        if not callable(part):
            raise TypeError(f"it must be a name or a callable of ({', '.join(KINDS[kind])})")
    except Exception as error:
        raise ValueError(f"cannot use {described}: {error}") from error
    return part


def name_of(part: Any) -> str:
    if isinstance(part, str):
        return part
    return getattr(getattr(part, "func", part), "__name__", None) or " ".join(repr(part).split())


class Part:
    """A resolved part with one way to call it, whose failures name it.

    Operators take the run's generator last. One with no place for it, such as DEAP's, draws from
    the global generators; these are seeded from the run's, and restored after each call.
    """

    def __init__(self, kind: str, part: Any) -> None:
        self.name = f"{kind} {name_of(part)!r}"
        self.function = function = resolve(kind, part)
        parameters = inspect.signature(function).parameters
        required = [
            p for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        spare = len(required) > len(KINDS[kind])
        if kind == "fitness" and (spare or "y_true" in parameters):
            self.function = as_fitness(function)
        if kind not in ("seeds", "fitness"):
            stock = (getattr(function, "__module__", None) or "").startswith("deap.")
            if "rng" in parameters and parameters["rng"].kind != inspect.Parameter.POSITIONAL_ONLY:
                self.function = partial(_with_keyword, function)
            elif stock or not spare:
                self.function = partial(_with_global_random, function)
        if kind == "selection" and _is_proportional(function):
            self.function = partial(_with_positive_fitness, self.function)

    def __call__(self, *arguments: Any, then: Callable[[Any], Any] = lambda result: result) -> Any:
        """Call the part, and pass its result through `then`, which may reject it."""
        try:
            return then(self.function(*arguments))
        except Exception as error:
            kind = ValueError if isinstance(error, ValueError) else RuntimeError
            raise kind(f"{self.name} failed: {type(error).__name__}: {error}") from error


def as_individual(child: Any, parent: Individual) -> Individual:
    """Read what an operator made of `parent`: an individual, genes, a matrix, or DEAP's 1-tuple."""
    if isinstance(child, tuple) and len(child) == 1 and not isinstance(child[0], Gene):
        (child,) = child
    if isinstance(child, Individual):
        return child
    if isinstance(child, np.ndarray):
        return parent.with_matrix(child)
    if not isinstance(child, Iterable):
        raise TypeError(f"it must return an individual, genes or a matrix, not {child!r}")
    child = parent.with_genes(child)
    if not {Gene}.issuperset(map(type, child)):
        raise TypeError("it returned a sequence of something other than genes")
    return child


def _is_proportional(function: Any) -> bool:
    """Whether it is, or calls, one of DEAP's selections that draw in proportion to fitness."""
    function = getattr(function, "func", function)
    code = getattr(function, "__code__", None)
    names = {code.co_name, *code.co_names} if code else set()
    return bool(names & {"selRoulette", "selStochasticUniversalSampling"})


def _with_positive_fitness(
    select: Callable[..., Any], population: list[Individual], k: int, rng: Generator
) -> list[Individual]:
    """Proportions need fitness above 0. If some is not, it is counted from just below the worst."""
    values = np.array([one.fitness.values[0] for one in population])
    finite = values[np.isfinite(values)]
    if values.min() > 0 or not finite.size:
        return select(population, k, rng)
    floor = finite.min() - (np.ptp(finite) or 1) / len(values)
    stand_ins = [one.with_genes(one) for one in population]
    for stand_in, value in zip(stand_ins, values):
        stand_in.fitness.values = (max(0, value - floor),)
    originals = dict(zip(map(id, stand_ins), population))
    return [originals[id(one)] for one in select(stand_ins, k, rng)]


def _with_keyword(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments[:-1], rng=arguments[-1])


def _with_global_random(function: Callable[..., Any], *arguments: Any) -> Any:
    seed, legacy = int(arguments[-1].integers(2**32)), check_random_state(None)
    with _global_random:
        states = random.getstate(), legacy.get_state()
        random.seed(seed)
        legacy.seed(seed)
        try:
            return function(*arguments[:-1])
        finally:
            random.setstate(states[0])
            legacy.set_state(states[1])
