"""What each replaceable part of a search is given, and what it must return.

These are protocols, so a plain function or any object with the right methods will do. An
initializer, selection, crossover or mutation that has a parameter named `context` is also handed a
`Context`. `evosub.testing` has a check for each kind of part.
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

# An operator may return a child as an individual, as its genes, or as a matrix of weighted columns,
# (n_features, n_directions). The last two take their traits from the parent.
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
        Takes individuals, and returns the `Outcome` of each. One that has not been scored yet
        counts as a candidate, towards the budget too. It is None outside a search.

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
    """Fits a discriminative space, from which individuals then take their directions."""

    def __call__(self, training: Training, /) -> Space | Array:
        """Fit a space to some training sets.

        A search calls this once for all training data and once for each fold, perhaps from several
        threads. Genes refer to directions by position, so return them in a consistent order, such
        as by eigenvalue.

        Parameters
        ----------
        training : Training
            The sets, their class numbers and the bases of their subspaces. Do not change them.

        Returns
        -------
        Space or ndarray of shape (n_features, n_directions)
            In a matrix, each column is a direction, and its length is its weight.
        """


class FitnessFunction(Protocol):
    """Says how good an individual is."""

    def __call__(self, outcome: Outcome, /) -> float:
        """Rate one individual by its class scores on the held-out sets.

        Results are cached, and may be computed in another thread or process, so the value should
        depend on `outcome` alone.

        Parameters
        ----------
        outcome : Outcome
            The scores and the true classes of the held-out sets of all folds.

        Returns
        -------
        float
            Higher is better. NaN ranks below every number.
        """


class Initializer(Protocol):
    """Makes the first population."""

    def __call__(self, pool: Pool, n: int, rng: Generator, /) -> Iterable[Child]:
        """Make the first individuals of one feature map. It is called once for each map.

        Parameters
        ----------
        pool : Pool
            The seeds and traits to build from. ``pool.genes(seed)`` lists the genes of a seed, and
            ``pool.individual(genes)`` makes an individual.
        n : int
            How many individuals are wanted. You may return more or fewer, but at least one.
        rng : numpy.random.Generator
            Draw all random numbers from this, so that the search can be repeated and resumed.

        Returns
        -------
        iterable
            Individuals, lists of genes, or matrices of weighted columns.
        """


class Selection(Protocol):
    """Chooses the individuals that breed and live on."""

    def __call__(self, population: list[Individual], k: int, rng: Generator, /) -> list[Individual]:
        """Choose the parents of the next generation.

        Parameters
        ----------
        population : list of Individual
            The present individuals, each with its ``fitness.values``, where higher is better. You
            may reorder the list, but do not change the individuals.
        k : int
            How many to choose.
        rng : numpy.random.Generator
            Draw all random numbers from this, so that the search can be repeated and resumed.

        Returns
        -------
        list of Individual
            k individuals of `population`. One may appear several times.
        """


class Crossover(Protocol):
    """Combines two parents into two children."""

    def __call__(self, a: Individual, b: Individual, rng: Generator, /) -> tuple[Child, Child]:
        """Make two children.

        Parameters
        ----------
        a, b : Individual
            Copies of the parents, which you may change in place. They come from the same pool, but
            may differ in length. They have no fitness; `Context.parents` holds the originals.
        rng : numpy.random.Generator
            Draw all random numbers from this, so that the search can be repeated and resumed.

        Returns
        -------
        tuple
            The child of `a` and the child of `b`. Each is an individual, a list of genes or a
            matrix of weighted columns. A child without genes is replaced by its parent.
        """


class Mutation(Protocol):
    """Changes a child at random."""

    def __call__(self, individual: Individual, rng: Generator, /) -> Child:
        """Make a changed version of an individual.

        Parameters
        ----------
        individual : Individual
            A copy without fitness, which you may change in place. It is a list of genes with a dict
            of `traits`. ``individual.pool`` holds the genes and values that it may have.
        rng : numpy.random.Generator
            Draw all random numbers from this, so that the search can be repeated and resumed.

        Returns
        -------
        Individual, iterable of Gene, or ndarray of shape (n_features, n_directions)
            The child. One without genes is replaced by the unchanged individual.
        """


class Strategy(Protocol):
    """Decides which candidates a search tries, in DEAP's generate/update form.

    Each run works on its own copy of the strategy, so it can keep state on ``self``. It must draw
    random numbers only from ``search.rng``, because a run resumes by replaying these calls.
    """

    def generate(self, search: "Search", /) -> Iterable[Individual]:
        """Propose the candidates of the next generation.

        Parameters
        ----------
        search : Search
            The running search. At the first call, ``search.generation`` is 0 and
            ``search.population`` holds the evaluated first population. ``search.select`` and
            ``search.breed`` apply the estimator's operators.

        Returns
        -------
        iterable of Individual
            At least one candidate. You may include individuals of the population, but do not change
            them; ``one.with_genes(one)`` makes a copy that you can change.
        """

    def update(self, candidates: list[Individual], search: "Search", /) -> list[Individual]:
        """Learn from the evaluated candidates, and choose the next population.

        It is not called for a generation that `max_evaluations` cuts short.

        Parameters
        ----------
        candidates : list of Individual
            Those from `generate`, in the same order, each with its ``fitness.values``. A candidate
            with no genes or a fitness of NaN has minus infinity in every objective.
        search : Search
            The running search. Its `population` is still the previous one.

        Returns
        -------
        list of Individual
            The new population: at least one individual, all of them evaluated.
        """
