"""Crossover: ``crossover(a, b, rng) -> two children``."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.base import BaseEstimator

from evosub import Individual

Children = tuple[Individual, Individual]


def one_point(a: Individual, b: Individual, rng: Generator) -> Children:
    """Cut both parents after the same gene, and exchange their tails."""
    cut = 1 + int(rng.random() * (min(len(a), len(b)) - 1))
    a[cut:], b[cut:] = b[cut:], a[cut:]
    return a, b


@dataclass(eq=False, repr=False)
class Uniform(BaseEstimator):
    """Exchange the genes at each position that both parents have, with probability `rate`."""

    rate: float = 0.5

    def __call__(self, a: Individual, b: Individual, rng: Generator) -> Children:
        for i in np.flatnonzero(rng.random(min(len(a), len(b))) < self.rate):
            a[i], b[i] = b[i], a[i]
        return a, b


def blend(a: Individual, b: Individual, rng: Generator) -> Children:
    """Each child keeps its parent's genes and dimension, and moves its scales towards the other's.

    A good weighting that one niche has found so reaches the others. Each other trait is exchanged
    with a chance of one half.
    """
    share = rng.random()
    for name in [name for name in a.traits if name != "n_components"]:
        if rng.random() < 0.5:
            a.traits[name], b.traits[name] = b.traits[name], a.traits[name]

    def moved(parent: Individual, other: Individual) -> Individual:
        scales = {gene.direction: abs(gene.scale) for gene in other}
        return parent.with_genes(
            gene.scaled(
                (scales.get(gene.direction, abs(gene.scale)) / abs(gene.scale or 1)) ** share
            )
            for gene in parent
        )

    return moved(a, b), moved(b, a)
