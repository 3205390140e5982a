"""What each replaceable part is given, and what it must return.

`rng` is the run's NumPy generator. An initializer, selection, crossover or mutation that has a
parameter named `context` is also handed a `Context`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from numpy.random import Generator

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Space
from evosub.geometry.training import Training
from evosub.search.individual import Gene, Individual, Pool
from evosub.search.outcome import Outcome

if TYPE_CHECKING:
    from evosub.search.loop import Search

Child = Individual | Iterable[Gene] | Array


@dataclass
class Context:
    """Where the search stands when an operator is called.

    An initializer, selection, crossover or mutation is handed one if it has a parameter named
    ``context``.

    Parameters
    ----------
    generation : int, default=0
        The generation that is being made. The first population is generation 0.
    progress : float, default=0.0
        From 0 to 1, the share of `max_evaluations` that is spent, or else of the generations.
    parents : tuple of Individual, default=()
        The evaluated individuals that the child comes from. The one that it resembles is first.
    operators : list of str, default=[]
        The names of the operators that have worked on the child so far.
    outcomes : callable, default=None
        Takes evaluated individuals, and returns the `Outcome` of each. It is None outside a search.

    Examples
    --------
    >>> from evosub import Context
    >>> from evosub.testing import check_mutation
    >>> def cooling(individual, rng, context: Context):
    ...     sigma = 1 - context.progress  # the steps shrink as the search goes on
    ...     return [gene.scaled(rng.lognormal(0, sigma)) for gene in individual]
    >>> check_mutation(cooling)
    """

    generation: int = 0
    progress: float = 0.0
    parents: tuple[Individual, ...] = ()
    operators: list[str] = field(default_factory=list)
    outcomes: Callable[[Iterable[Individual]], list[Outcome]] | None = None

    @property
    def parent_fitness(self) -> tuple[float, ...]:
        """Each parent's fitness, in the first objective."""
        return tuple(parent.fitness.values[0] for parent in self.parents)


class Seed(Protocol):
    def __call__(self, training: Training, /) -> Space | Array:
        """Fit a space to all training data or to a fold. A matrix holds weighted columns."""


class FitnessFunction(Protocol):
    def __call__(self, outcome: Outcome, /) -> float:
        """Rate one individual by its held-out scores. Higher is better, and NaN never wins."""


class Initializer(Protocol):
    def __call__(self, pool: Pool, n: int, rng: Generator, /) -> Iterable[Child]:
        """Make about n founders from the pool. It is called once for each feature map."""


class Selection(Protocol):
    def __call__(self, population: list[Individual], k: int, rng: Generator, /) -> list[Individual]:
        """Choose k of the evaluated population, repeats allowed, to breed and to live on."""


class Crossover(Protocol):
    def __call__(self, a: Individual, b: Individual, rng: Generator, /) -> tuple[Child, Child]:
        """Make two children. The parents are copies from one pool, and may be changed in place."""


class Mutation(Protocol):
    def __call__(self, individual: Individual, rng: Generator, /) -> Child:
        """Make a child. The individual is a copy, and may be changed in place."""


class Strategy(Protocol):
    """A way to search, in DEAP's generate/update form. Each run works on its own copy.

    It must draw only from ``search.rng``, because a run resumes by replaying these calls.
    """

    def generate(self, search: "Search", /) -> Iterable[Individual]:
        """Propose the next candidates. Generation 0, the founders, is in ``search.population``."""

    def update(self, candidates: list[Individual], search: "Search", /) -> list[Individual]:
        """Learn from the same candidates, now evaluated, and return the new population."""
