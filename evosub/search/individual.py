"""Genes, the individuals made of them, and the pool of seed spaces that genes refer to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from deap import base

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Space


class Gene(NamedTuple):
    """The `direction`-th direction of a seed, with the seed's weight times `scale`.

    A gene is a reference, so every validation fold can read it in seeds of its own. Direction -1
    stands for everything orthogonal to the seed's other directions. `vector`, if present, is a
    float64 unit vector that takes the place of the direction.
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
        return Gene(self.seed, self.direction, self.scale * float(factor), self.vector)

    def along(self, vector: Array) -> "Gene":
        """This gene, pointing another way in feature space."""
        unit = np.asarray(vector, float) / np.linalg.norm(vector)
        return self._replace(vector=unit.tobytes())


class Pool:
    """The seed spaces fitted on all training data: what an initializer builds from.

    Attributes
    ----------
    seeds : dict of name to Space
    n_components : tuple of the subspace dimensions that an individual may choose from
    """

    def __init__(self, seeds: Mapping[str, Space], n_components: Sequence[Any]) -> None:
        self.seeds, self.n_components = dict(seeds), tuple(n_components)
        self.columns = {name: np.flatnonzero(space.weights) for name, space in seeds.items()}
        # Genes are numbered seed by seed, each seed's direction -1 just before its direction 0.
        sizes = [len(columns) + 1 for columns in self.columns.values()]
        self.first = dict(zip(seeds, accumulate(sizes, initial=1)))
        self.owners = np.r_[np.repeat(list(self.first.values()), sizes), 0]  # `first`, by number
        self.weights = np.concatenate(
            [np.r_[space.rest, space.weights[self.columns[name]]] for name, space in seeds.items()]
        )

    def genes(self, seed: str) -> list[Gene]:
        """All of one seed's genes, in its order."""
        genes = [Gene(seed, i) for i in range(len(self.columns[seed]))]
        return [*genes, Gene(seed, -1)] if self.seeds[seed].rest else genes

    def individual(self, genes: Iterable[Gene], n_components: Any = None) -> "Individual":
        return Individual(genes, self, n_components or self.n_components[-1])

    def adopt(self, individual: "Individual") -> "Individual":
        """An unevaluated copy whose genes refer to this pool's seeds."""
        twin = individual.with_genes(individual)
        twin.pool = self
        return twin

    def number(self, gene: Gene) -> int:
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
    weights = (1.0,)


class Individual(list[Gene]):
    """A list of genes that stands for a discriminative space.

    Attributes
    ----------
    pool : Pool
    n_components : the dimension of the subspaces that this space is used with
    fitness : DEAP's Fitness
    key : once evaluated, a string that individuals with the same space share
    """

    def __init__(self, genes: Iterable[Gene], pool: Pool, n_components: Any) -> None:
        super().__init__(genes)
        self.pool, self.n_components, self.fitness = pool, n_components, Fitness()
        self.key = ""

    def __deepcopy__(self, memo: Any) -> "Individual":
        twin = self.with_genes(self)
        twin.fitness.wvalues, twin.key = self.fitness.wvalues, self.key
        return twin

    def __repr__(self) -> str:
        return f"Individual({dict(self.origins)}, n_components={self.n_components})"

    @property
    def attributes(self) -> dict[str, Any]:
        """What user code has set on it, such as the step size of a self-adaptive mutation."""
        ours = "pool", "n_components", "fitness", "key"
        return {name: value for name, value in vars(self).items() if name not in ours}

    @property
    def origins(self) -> Counter[str]:
        """How many genes came from each seed."""
        return Counter([gene.seed for gene in self])

    @property
    def niche(self) -> tuple[str, Any]:
        """Its main seed and its dimension. Individuals of different niches err differently."""
        return max(self.origins.items(), key=lambda item: item[1])[0], self.n_components

    @property
    def weights(self) -> Array:
        """The length of each gene's column."""
        numbers = [self.pool.number(gene) for gene in self]
        return self.pool.weights[numbers] * [gene.scale for gene in self]

    @property
    def matrix(self) -> Array:
        """(n_features, n_directions): a column per gene, and several for a direction -1."""
        return np.hstack([self.pool.space(gene).matrix for gene in self])

    def with_genes(self, genes: Iterable[Gene]) -> "Individual":
        """An unevaluated individual with these genes, and copies of this one's attributes."""
        twin = Individual(genes, self.pool, self.n_components)
        if attributes := self.attributes:
            vars(twin).update(deepcopy(attributes))
        return twin

    def with_matrix(self, matrix: Array) -> "Individual":
        """The individual with these columns, each tied to the seed direction nearest to it."""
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
