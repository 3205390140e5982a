"""From genes to metrics: an individual's canonical form, and how each fold reads it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.geometry.spaces import Metric, Space
from evosub.search.individual import Individual, Pool


class Recipe(NamedTuple):
    """All that an individual's fitness depends on. The order of genes is gone, and repeats add up.

    `amounts` is the sum of squared scales for each of the pool's numbered genes. `turned` holds
    (vector, number, amount) for the genes that have a vector of their own.
    """

    amounts: Array
    turned: list[tuple[bytes, int, float]]
    n_components: Any

    @classmethod
    def of(cls, individual: Individual) -> "Recipe":
        pool, n = individual.pool, len(individual.pool.weights)
        if individual.n_components not in pool.n_components:
            raise ValueError(f"an individual's n_components must be one of {pool.n_components}")
        k = pool.n_components[pool.n_components.index(individual.n_components)]
        if not individual:
            return cls(np.zeros(n), [], k)
        seeds, directions, scales, vectors = zip(*individual)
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
            turned = sorted(
                (v, int(i), float(a)) for v, i, a in zip(vectors, numbers, squares) if v
            )
            squares *= [vector is None for vector in vectors]
        return cls(np.bincount(numbers, squares, n), turned, k)

    @property
    def n_genes(self) -> int:
        return int(np.count_nonzero(self.amounts)) + len(self.turned)

    @property
    def key(self) -> str:
        digest = hashlib.sha256(self.amounts.astype(np.float32).tobytes())
        for vector, number, amount in self.turned:
            digest.update(vector + f"{number} {amount:.7g}".encode())
        return f"{digest.hexdigest()[:24]} {self.n_components}"


class Reader:
    """Reads recipes in one fit of the seeds: a fold's, or the pool's own.

    Attributes
    ----------
    directions : (n_features, r) array of the seeds' directions, those they share only once
    """

    def __init__(self, pool: Pool, seeds: Mapping[str, Space]) -> None:
        self.pool = pool
        frames = {id(space.directions): space.directions for space in seeds.values()}
        starts = dict(zip(frames, np.cumsum([0, *(frame.shape[1] for frame in frames.values())])))
        self.directions = np.hstack(list(frames.values()), dtype=np.float32)
        # For each numbered gene, its squared weight here and its column, or one past the last.
        self.squares = np.zeros(len(pool.weights))
        self.columns = np.full(len(pool.weights), self.directions.shape[1])
        self.spans = {}
        for name, space in seeds.items():
            first, start = pool.first[name], starts[id(space.directions)]
            used = np.flatnonzero(space.weights)[: len(pool.columns[name])]
            self.squares[first - 1 : first + len(used)] = (
                np.r_[space.rest, space.weights[used]] ** 2
            )
            self.columns[first : first + len(used)] = start + used
            self.spans[first] = name, slice(start, start + len(space.weights))

    def read(self, recipes: Sequence[Recipe]) -> tuple[list[Metric], Array]:
        """A metric per recipe, and the columns that these need after `directions`."""
        turned = sorted({gene[:2] for recipe in recipes for gene in recipe.turned})
        n_features, r = self.directions.shape
        place = {gene: r + i for i, gene in enumerate(turned)}
        metrics = []
        for recipe in recipes:
            amounts = recipe.amounts * self.squares
            weights = np.bincount(self.columns, amounts, r + len(turned) + 1)[:-1]
            weights[r:] = 0
            for first, (_, span) in self.spans.items():
                weights[span] -= amounts[first - 1]
            for vector, number, amount in recipe.turned:
                weights[place[vector, number]] += amount * self.squares[number]
            metrics.append(Metric.of(weights, sum(amounts[first - 1] for first in self.spans)))
        return metrics, self._carry(turned) if turned else np.empty((n_features, 0), np.float32)

    def _carry(self, turned: list[tuple[bytes, int]]) -> Array:
        """Re-express vectors in these seeds' directions, coordinate by coordinate.

        Operators make vectors from the pool's directions, which have seen the held-out sets. Used
        as they are, they would leak those sets into the fitness.
        """
        vectors = np.array([np.frombuffer(vector) for vector, _ in turned], np.float32).T
        owners = self.pool.owners[[number for _, number in turned]]
        for first in np.unique(owners):
            name, span = self.spans[first]
            there = self.pool.seeds[name].directions.astype(np.float32, copy=False)
            here = self.directions[:, span][:, : there.shape[1]]
            n = here.shape[1]
            signs = np.where(np.vecdot(here.T, there.T[:n]) < 0, -1, 1).astype(np.float32)
            along = there.T @ vectors[:, owners == first]
            vectors[:, owners == first] += here @ (signs[:, None] * along[:n]) - there @ along
        return vectors
