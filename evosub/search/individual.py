"""Genes, the individuals made of them, and the pool of seed spaces that genes refer to.

An individual is a candidate classifier. Its genes build its discriminative space from the
directions of seeds, which are spaces fitted to the training sets. Its traits are its other
settings.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from deap import base

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Space

# This is the name of the feature map that changes nothing.
AS_GIVEN = "as given"
# evosub sets these attributes of an individual. Any others are the user's.
_OURS = frozenset(("pool", "traits", "fitness", "key", "parents", "operators"))


class Gene(NamedTuple):
    """One weighted direction of an individual's space, given as a reference into a seed.

    A seed is a space that is computed directly from the training sets. Each validation fold fits
    seeds of its own, and looks the gene up in those.

    Parameters
    ----------
    seed : str
        The name of the seed.
    direction : int
        The position of the direction in the seed. -1 stands for everything that is orthogonal to
        the seed's other directions.
    scale : float, default=1.0
        The factor on the weight that the seed gives the direction.
    vector : bytes, default=None
        A unit vector in float64 that takes the place of the direction. `along` sets it.

    Examples
    --------
    >>> from evosub import Gene
    >>> Gene("gds", 0).scaled(2)
    Gene(seed='gds', direction=0, scale=2.0, vector=None)
    """

    seed: str
    direction: int
    scale: float = 1.0
    vector: bytes | None = None

    @classmethod
    def restored(cls, seed: str, direction: int, scale: float, vector: Array | None) -> "Gene":
        """A gene as files hold it, with its vector as an array."""
        return cls(seed, direction, scale, None if vector is None else vector.tobytes())

    def scaled(self, factor: float) -> "Gene":
        """This gene, with its scale multiplied by `factor`."""
        return Gene(self.seed, self.direction, self.scale * float(factor), self.vector)

    def along(self, vector: Array) -> "Gene":
        """This gene, pointing another way in feature space."""
        unit = np.asarray(vector, float) / np.linalg.norm(vector)
        return self._replace(vector=unit.tobytes())


class Pool:
    """What individuals are made from: the seed spaces of one feature map, and the traits.

    A search makes its own pools. You get one as ``individual.pool`` or `Evaluator.pool`.

    Parameters
    ----------
    seeds : dict of str to Space
        The spaces that genes refer to, fitted on all training data.
    traits : dict of str to Choice or Range
        The settings that an individual has besides its genes, and the values that they can take.
    features : str, default="as given"
        The name of the feature map.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Choice, Pool, Space
    >>> seeds = {"axes": Space(np.eye(4), np.array([1.0, 2.0, 3.0, 4.0]))}
    >>> pool = Pool(seeds, {"n_components": Choice((1, 2))})
    >>> pool.individual(pool.genes("axes")[:3], n_components=1)
    Individual({'axes': 3}, n_components=1)
    """

    def __init__(
        self, seeds: Mapping[str, Space], traits: Mapping[str, Any], features: str = AS_GIVEN
    ) -> None:
        self.seeds, self.traits, self.features = dict(seeds), dict(traits), features
        self.columns = {name: np.flatnonzero(space.weights) for name, space in seeds.items()}
        # Genes are numbered seed by seed, each seed's direction -1 just before its direction 0.
        sizes = [len(columns) + 1 for columns in self.columns.values()]
        self.first = dict(zip(seeds, accumulate(sizes, initial=1)))
        # For each gene's number, this holds the number of direction 0 of the same seed.
        self.owners = np.r_[np.repeat(list(self.first.values()), sizes), 0]
        weights = [np.r_[one.rest, one.weights[self.columns[name]]] for name, one in seeds.items()]
        self.weights = np.concatenate([np.empty(0), *weights])

    @property
    def n_components(self) -> tuple[Any, ...]:
        """The subspace dimensions that an individual may choose from, in rising order."""
        return self.traits["n_components"].values

    def genes(self, seed: str) -> list[Gene]:
        """All of one seed's genes, in its order."""
        genes = [Gene(seed, i) for i in range(len(self.columns[seed]))]
        return [*genes, Gene(seed, -1)] if self.seeds[seed].rest else genes

    def individual(
        self, genes: Iterable[Gene], n_components: Any = None, **traits: Any
    ) -> "Individual":
        """An individual of these genes. Traits that are not given take their defaults."""
        defaults = {name: values.default for name, values in self.traits.items()}
        given = traits | ({"n_components": n_components} if n_components else {})
        return Individual(genes, self, defaults | given)

    def adopt(self, individual: "Individual") -> "Individual":
        """An unevaluated copy of an individual that belongs to this pool.

        One from another fit keeps those of its genes and traits that mean something here.
        """
        twin = individual.with_genes(individual)
        if individual.pool is not self:
            genes = [new for gene in twin for new in self._heirs(gene, individual.pool)]
            twin[:] = filter(self._has, genes)
            kept = {k: v for k, v in twin.traits.items() if v in self.traits.get(k, ())}
            twin.pool, twin.traits = self, self.individual([], **kept).traits
        return twin

    def _heirs(self, gene: Gene, old: "Pool") -> list[Gene]:
        """Return the genes of this pool that take the place of a gene from the pool `old`.

        A seed may have more directions here than it had there. Its last gene is then extended to
        the new ones, so that an individual that used the whole seed still does.
        """
        if gene.vector or gene.seed not in self.seeds or gene.seed not in old.seeds:
            return [gene]
        n = len(old.columns[gene.seed])
        if gene.direction != (-1 if old.seeds[gene.seed].rest else n - 1):
            return [gene]
        more = [g.scaled(gene.scale) for g in self.genes(gene.seed) if not 0 <= g.direction < n]
        return more if gene.direction < 0 else [gene, *more]

    def _has(self, gene: Gene) -> bool:
        if gene.seed not in self.seeds or gene.direction >= len(self.columns[gene.seed]):
            return False
        n_features = len(self.seeds[gene.seed].directions)
        return gene.vector is None or len(np.frombuffer(gene.vector)) == n_features

    def number(self, gene: Gene) -> int:
        """The position of a gene's direction in `weights`, which lists those of all the seeds."""
        return self.first[gene.seed] + gene.direction

    def space(self, gene: Gene) -> Space:
        """What one gene adds to a space."""
        seed, weight = self.seeds[gene.seed], gene.scale * self.weights[self.number(gene)]
        if gene.vector is not None:
            return Space(np.frombuffer(gene.vector)[:, None], np.array([weight]))
        if gene.direction < 0:
            return Space(seed.directions, np.zeros(len(seed.weights)), weight)
        column = self.columns[gene.seed][gene.direction]
        return Space(seed.directions[:, column, None], np.array([weight]))


class Fitness(base.Fitness):
    """DEAP's Fitness, for any number of objectives. Higher is better in each."""

    weights = (1.0,)
    wvalues: tuple[float, ...] = ()

    def __init__(self) -> None:
        """DEAP's constructor only checks the weights, which is slow for every child."""

    @property
    def values(self) -> tuple[float, ...]:
        return self.wvalues

    @values.setter
    def values(self, values: Sequence[float]) -> None:
        if values is self.wvalues:  # DEAP's loop assigns each survivor its own values again
            return
        self.wvalues = tuple(map(float, values))
        if len(self.wvalues) > 1:
            self.weights = (1.0,) * len(self.wvalues)  # type: ignore[assignment]

    @values.deleter
    def values(self) -> None:
        self.wvalues = ()

    def __deepcopy__(self, memo: Any) -> "Fitness":
        twin = Fitness()
        twin.values = self.values
        return twin


class Amounts(NamedTuple):
    """An individual's genes, reduced to what its space depends on.

    The order of the genes does not matter, and repeated genes add up. A gene's amount is its
    squared scale, divided by the largest in the individual.

    Attributes
    ----------
    by_number : ndarray
        The total amount of each direction of the pool, indexed by `Pool.number`.
    turned : list of tuple
        (vector, number, amount) for each gene that has a vector of its own.
    """

    by_number: Array
    turned: list[tuple[bytes, int, float]]

    @property
    def n_genes(self) -> int:
        return int(np.count_nonzero(self.by_number)) + len(self.turned)


class Individual(list[Gene]):
    """A candidate classifier: a list of genes, which make its space, and some traits.

    Change it as you would any list. Children inherit any other attribute that you set on it.
    `Pool.individual` is the usual way to make one.

    Parameters
    ----------
    genes : iterable of Gene
        The weighted directions of its space.
    pool : Pool
        The seeds that the genes refer to.
    traits : dict
        Its other settings: a value for each of ``pool.traits``.

    Attributes
    ----------
    fitness : deap.base.Fitness
        Once it is evaluated, ``fitness.values`` has a number for each objective. Higher is better.
    key : str
        Set when it is evaluated. Individuals that must have the same fitness share a key.
    parents : tuple of Individual
        The parents of a child that has not been scored yet.
    operators : tuple of str
        The names of the operators that made it.

    Examples
    --------
    >>> import numpy as np
    >>> from evosub import Choice, Pool, Space
    >>> seeds = {"axes": Space(np.eye(4), np.array([1.0, 2.0, 3.0, 4.0]))}
    >>> pool = Pool(seeds, {"n_components": Choice((1, 2))})
    >>> one = pool.individual(pool.genes("axes"))
    >>> one[0] = one[0].scaled(10)
    >>> del one[-1]
    >>> one.weights.tolist(), one.matrix.shape
    ([10.0, 2.0, 3.0], (4, 3))
    """

    parents: tuple["Individual", ...] = ()
    operators: tuple[str, ...] = ()

    def __init__(self, genes: Iterable[Gene], pool: Pool, traits: Mapping[str, Any]) -> None:
        super().__init__(genes)
        self.pool, self.traits, self.fitness, self.key = pool, dict(traits), Fitness(), ""

    def __eq__(self, other: object) -> bool:
        """Compare the traits and the feature map too, as DEAP takes equals for duplicates."""
        if isinstance(other, Individual) and (
            self.traits != other.traits or self.pool.features != other.pool.features
        ):
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __deepcopy__(self, memo: Any) -> "Individual":
        twin = self.with_genes(self)
        twin.fitness, twin.key = deepcopy(self.fitness), self.key
        return twin

    def __repr__(self) -> str:
        traits: dict[str, Any] = {}
        if self.pool.features != AS_GIVEN:
            traits["features"] = self.pool.features
        traits |= {
            k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in self.traits.items()
        }
        settings = ", ".join(f"{name}={value!r}" for name, value in traits.items())
        return f"Individual({dict(self.origins)}, {settings})"

    @property
    def n_components(self) -> Any:
        """The dimension of its subspaces: the one trait that every individual has."""
        return self.traits["n_components"]

    @n_components.setter
    def n_components(self, value: Any) -> None:
        self.traits["n_components"] = value

    @property
    def attributes(self) -> dict[str, Any]:
        """What user code has set on it, such as the step size of a self-adaptive mutation."""
        if _OURS.issuperset(vars(self)):
            return {}
        return {name: value for name, value in vars(self).items() if name not in _OURS}

    @property
    def origins(self) -> Counter[str]:
        """How many genes came from each seed."""
        return Counter([gene.seed for gene in self])

    @property
    def niche(self) -> tuple[Any, ...]:
        """The group that it belongs to: its main seed, dimension, feature map and rule.

        The main seed is the one with the most genes. Individuals of different niches tend to make
        different errors, which helps a committee.
        """
        seed = max(self.origins.items(), key=lambda item: item[::-1])[0]
        return seed, self.n_components, self.pool.features, self.traits.get("rule")

    @property
    def n_directions(self) -> int:
        """The number of columns of `matrix`, found without building it."""
        rests = [gene for gene in self if gene.direction < 0 and gene.vector is None]
        n_single = (
            len(self) - len(rests) - sum(not gene.scale for gene in self if gene not in rests)
        )
        return n_single + sum(self.pool.space(gene).n_directions for gene in rests)

    @property
    def amounts(self) -> Amounts:
        """The total squared scale of each direction. Raises ValueError for an invalid gene."""
        pool, n = self.pool, len(self.pool.weights)
        if not self:
            return Amounts(np.zeros(n), [])
        seeds, directions, scales, vectors = zip(*self)
        if unknown := set(seeds) - pool.first.keys():
            raise ValueError(f"a gene names the seed {unknown.pop()!r}, not one of {[*pool.seeds]}")
        first = np.array([*map(pool.first.__getitem__, seeds)])
        numbers, squares = first + directions, np.square(scales, dtype=float)
        if not np.isfinite(squares.sum()):
            raise ValueError("a gene's scale is NaN or infinite")
        if (pool.owners.take(numbers, mode="clip") != first).any() or min(directions) < -1:
            raise ValueError("a gene refers to a direction that its seed does not have")
        squares /= squares.max() or 1
        turned = []
        if any(vectors):
            triples = zip(vectors, numbers, squares)
            turned = sorted((vector, int(i), float(a)) for vector, i, a in triples if vector)
            squares *= [vector is None for vector in vectors]
        return Amounts(np.bincount(numbers, squares, n), turned)

    @property
    def weights(self) -> Array:
        """The length of each gene's column."""
        numbers = [self.pool.number(gene) for gene in self]
        return self.pool.weights[numbers] * [gene.scale for gene in self]

    @property
    def matrix(self) -> Array:
        """Its space as weighted columns, (n_features, n_directions).

        Each gene gives one column, except that a gene with direction -1 gives a column for every
        direction that its seed does not list.
        """
        return np.hstack([self.pool.space(gene).matrix for gene in self])

    def with_genes(self, genes: Iterable[Gene]) -> "Individual":
        """An unevaluated individual with these genes, and copies of this one's attributes."""
        twin = Individual(genes, self.pool, self.traits)
        if attributes := self.attributes:
            vars(twin).update(deepcopy(attributes))
        return twin

    def with_matrix(self, matrix: Array) -> "Individual":
        """Return an individual like this one, whose space has the columns of `matrix`.

        Each column becomes a gene of the seed direction that is nearest to it. If it differs from
        that direction, the gene keeps the column's own direction as its `vector`.
        """
        pool = self.pool
        space = Space.of(matrix, len(next(iter(pool.seeds.values())).directions))
        units, lengths = space.directions[:, space.weights > 0], space.weights[space.weights > 0]
        genes, rows = [], []
        for name, seed in pool.seeds.items():
            cosines = (seed.directions.T @ units) ** 2
            genes += pool.genes(name)
            rows += [cosines[pool.columns[name]], (1 - cosines.sum(0))[None][: bool(seed.rest)]]
        nearness = np.vstack(rows)
        scales = lengths / np.abs(pool.individual(genes).weights)[:, None]
        # Seeds may share a direction: prefer the one whose own weight fits.
        nearest = (nearness - 1e-4 * np.abs(np.log(scales))).argmax(0)
        chosen = []
        for column, row in enumerate(nearest):
            gene = genes[row].scaled(np.round(scales[row, column], 12))
            exact = gene.direction >= 0 and abs(nearness[row, column] - 1) < 1e-12
            chosen.append(gene if exact else gene.along(units[:, column]))
        return self.with_genes(chosen)
