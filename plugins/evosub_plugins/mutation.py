"""Mutation: ``mutation(individual, rng) -> child``.

A `rate` is the chance that each gene is touched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from evosub import Choice, Context, Gene, Individual, Part


@dataclass(eq=False, repr=False)
class Drop(BaseEstimator):
    """Remove genes, but never the last one left."""

    rate: float = 0.05

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        for i in reversed(_touched(individual, self.rate, rng)[: len(individual) - 1]):
            del individual[i]
        return individual


@dataclass(eq=False, repr=False)
class Insert(BaseEstimator):
    """Add random directions of random seeds."""

    rate: float = 0.05

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        genes = [gene for seed in individual.pool.seeds for gene in individual.pool.genes(seed)]
        for i in reversed(_touched(individual, self.rate, rng)):
            individual.insert(i, genes[rng.integers(len(genes))])
        return individual


@dataclass(eq=False, repr=False)
class Swap(BaseEstimator):
    """Take directions from another seed instead: the same one where it has it, else the next."""

    rate: float = 0.05

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        columns = individual.pool.columns
        for i in _touched(individual, self.rate, rng):
            gene = individual[i]
            others = [seed for seed in columns if seed != gene.seed and len(columns[seed])]
            if others and gene.direction >= 0:
                seed = others[rng.integers(len(others))]
                direction = np.searchsorted(columns[seed][:-1], columns[gene.seed][gene.direction])
                individual[i] = Gene(seed, int(direction), gene.scale)
        return individual


@dataclass(eq=False, repr=False)
class Rescale(BaseEstimator):
    """Multiply scales by log-normal factors of spread `sigma`."""

    rate: float = 0.1
    sigma: float = 0.5

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        for i in _touched(individual, self.rate, rng):
            individual[i] = individual[i].scaled(rng.lognormal(0, self.sigma))
        return individual


@dataclass(eq=False, repr=False)
class Rotate(BaseEstimator):
    """Turn directions by `angle` radians, towards a random mix of their seed's directions."""

    rate: float = 0.02
    angle: float = 0.2

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        for i in _touched(individual, self.rate, rng):
            gene = individual[i]
            frame = individual.pool.seeds[gene.seed].directions
            if (gene.direction >= 0 or gene.vector) and frame.size:
                start = individual.pool.space(gene).directions[:, 0]
                step = frame @ np.asarray(rng.standard_normal(frame.shape[1]), frame.dtype)
                step = step - start * (start @ step)
                if (length := np.linalg.norm(step)) > 1e-4:
                    individual[i] = gene.along(
                        np.cos(self.angle) * start + np.sin(self.angle) * step / length
                    )
        return individual


@dataclass(eq=False, repr=False)
class Rewhiten(BaseEstimator):
    """Whiten more or less: on a ridge seed, multiply the ridge by a log-normal factor."""

    sigma: float = 1.5

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        squares = individual.weights**2
        squares /= squares.max() or 1
        factors = (squares + (1 - squares) * rng.lognormal(0, self.sigma)) ** -0.5
        return individual.with_genes(map(Gene.scaled, individual, factors))


@dataclass(eq=False, repr=False)
class Bend(BaseEstimator):
    """Raise or lower a smooth band of neighbouring directions, by a factor of spread `sigma`."""

    sigma: float = 0.7

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        place = np.log1p(np.arange(len(individual)))
        band = np.exp(-((place - rng.uniform(0, place[-1])) ** 2))
        return individual.with_genes(
            map(Gene.scaled, individual, np.exp(rng.normal(0, self.sigma) * band))
        )


@dataclass(eq=False, repr=False)
class Retune(BaseEstimator):
    """Move traits by steps of spread `sigma`, as a share of their range, each with chance `rate`.

    One trait always moves. A trait with a few values is drawn anew among the others.
    """

    rate: float = 0.3
    sigma: float = 0.25

    def __call__(self, individual: Individual, rng: Generator) -> Individual:
        free = {k: v for k, v in individual.pool.traits.items() if v.at(0) != v.at(1)}
        chances = rng.random(len(free))
        for (name, values), chance in zip(free.items(), chances):
            if chance < self.rate or chance == chances.min():
                now = individual.traits[name]
                if isinstance(values, Choice):
                    others = [value for value in values.values if value != now]
                    individual.traits[name] = others[rng.integers(len(others))]
                else:
                    individual.traits[name] = values.at(
                        rng.normal(values.position(now), self.sigma)
                    )
        return individual


@dataclass(eq=False, repr=False)
class Mix(BaseEstimator):
    """Apply one of `mutations`, drawn with probabilities in proportion to `weights`."""

    mutations: Sequence[Any] = ("drop", "insert", "swap", "rescale", "rotate")
    weights: Sequence[float] | None = None

    def __call__(
        self, individual: Individual, rng: Generator, context: Context | None = None
    ) -> Any:
        chances = None if self.weights is None else np.divide(self.weights, sum(self.weights))
        mutation = self.mutations[rng.choice(len(self.mutations), p=chances)]
        return Part("mutation", mutation)(individual, rng, context=context)


def _touched(individual: Individual, rate: float, rng: Generator) -> list[int]:
    check_scalar(rate, "rate", Real, min_val=0, max_val=1)
    return np.flatnonzero(rng.random(len(individual)) < rate).tolist()


_reweigh = Mix(("rewhiten", "bend"), (2, 1))


def smooth(individual: Individual, rng: Generator, context: Context | None = None) -> Individual:
    """Whiten more or less, or bend a band. Traits besides the dimension are retuned as well."""
    if len(individual.traits) > 1:
        individual = Part("mutation", "retune")(individual, rng, context=context)
        if len(individual) == 1 or rng.random() < 0.5:
            return individual
    return _reweigh(individual, rng, context)
