"""Initializers: ``initializer(pool, n, rng) -> individuals``."""

from itertools import chain, cycle, islice, permutations, product

from numpy.random import Generator

from evosub import Individual, Pool
from evosub_plugins.mutation import Rewhiten


def truncate_concatenate(pool: Pool, n: int, rng: Generator) -> list[Individual]:
    """The seeds and their concatenations, then seeds cut to random lengths and concatenated.

    The seeds and their concatenations are all there even if that makes more than n.
    """
    seeds = [pool.genes(name) for name in pool.seeds]
    founders = [
        pool.individual(genes) for genes in seeds + [a + b for a, b in permutations(seeds, 2)]
    ]
    while len(founders) < n:
        pair = [seeds[i] for i in rng.permutation(len(seeds))[:2]]
        genes = chain.from_iterable(seed[: rng.integers(len(seed)) + 1] for seed in pair)
        founders.append(
            pool.individual(genes, pool.n_components[rng.integers(len(pool.n_components))])
        )
    return founders


def every_niche(pool: Pool, n: int, rng: Generator) -> list[Individual]:
    """Each seed at each dimension, then the same again with other whitening and random traits.

    The first kind are all there even if that makes more than n.
    """
    seeds = [pool.genes(name) for name in pool.seeds]
    founders = [pool.individual(genes, k) for k, genes in product(pool.n_components, seeds)]
    for one in list(islice(cycle(founders), max(0, n - len(founders)))):
        founders.append(other := Rewhiten()(one, rng))
        for name in [name for name in pool.traits if name != "n_components"]:
            other.traits[name] = pool.traits[name].at(rng.random())
    return founders
