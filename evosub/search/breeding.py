"""Calling a search's operators, and checking what they return."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from types import MethodType
from typing import Any

from numpy.random import Generator

from evosub.search.individual import Individual, Pool
from evosub.search.interfaces import Context
from evosub.search.parts import Part, as_individual


@dataclass
class Operators:
    """The initializer, selection, crossover and mutation of a search.

    `warm` holds individuals to start from, if the search continues an earlier one (a warm start).
    """

    initializer: Part
    selection: Part
    crossover: Part | None
    mutation: Part | None
    warm: Sequence[Individual] = field(default_factory=list)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Let the operators change their state during one search, and put it back afterwards.

        The objects themselves stay the user's, so that a callback can watch and steer them. Each
        works on a copy of its attributes, and shares only what cannot be copied, such as a file.
        """
        parts = self.initializer, self.selection, self.crossover, self.mutation
        holders: dict[int, Any] = {}
        _find_holders([part.function for part in parts if part], holders, set())
        states, memo = [(vars(one), dict(vars(one))) for one in holders.values()], dict(holders)
        for attributes, before in states:
            for name, value in before.items():
                with suppress(Exception):
                    attributes[name] = deepcopy(value, memo)
        try:
            yield
        finally:
            for attributes, before in states:
                attributes.update(before)
                for name in attributes.keys() - before.keys():
                    del attributes[name]

    def founders(
        self, pools: list[Pool], n: int, rng: Generator, context: Callable[..., Context]
    ) -> list[Individual]:
        """Make the first population, of about n individuals, which are called the founders.

        Those of a warm start come first. The initializer makes the rest, in equal shares from each
        pool. A pool holds what the individuals of one feature map are made from.
        """
        by_name = {pool.features: pool for pool in pools}
        warm = [by_name.get(one.pool.features, pools[0]).adopt(one) for one in self.warm]
        founders = [one for one in warm if one]
        n -= len(founders)
        for i, pool in enumerate(pools if n > 0 else []):
            share = max(1, (n + len(pools) - 1 - i) // len(pools))
            check = partial(_founders, pool)
            founders += self.initializer(pool, share, rng, context=context(), then=check)
        if len(pools) == 1:
            return founders
        # The pools take turns, so that a small budget still tries every feature map.
        turns = [
            sum(other.pool is one.pool for other in founders[:i]) for i, one in enumerate(founders)
        ]
        return [founders[i] for i in sorted(range(len(founders)), key=turns.__getitem__)]

    def select(
        self, population: list[Individual], k: int, rng: Generator, context: Context
    ) -> list[Individual]:
        return self.selection(list(population), k, rng, context=context, then=_survivors)

    def breed(
        self,
        a: Individual,
        b: Individual,
        crossed: bool,
        rng: Generator,
        context: Callable[..., Context],
    ) -> list[Individual]:
        """Make two children, by the crossover if `crossed` is true, and then by the mutation.

        The operators get copies, so they may change them in place. Genes mean nothing outside their
        pool, so parents from different pools are never crossed.
        """
        crossover = self.crossover if crossed and a.pool is b.pool else None
        if not (crossover or self.mutation):
            return [a, b]
        children = [a, b]
        contexts = [context(a, b), context(b, a)] if crossover else [context(a), context(b)]
        if crossover:
            copies = [a.with_genes(a), b.with_genes(b)]
            check = partial(_two_children, a, b, copies)
            children = crossover(*copies, rng, context=contexts[0], then=check)
            contexts[1].operators += contexts[0].operators
        for i, (child, told) in enumerate(zip(children, contexts)):
            if self.mutation:
                copy = child.with_genes(child)
                check = partial(_child, a, b, child, copy)
                children[i] = child = self.mutation(copy, rng, context=told, then=check)
            if child is not a and child is not b:
                child.parents, child.operators = told.parents, tuple(told.operators)
        return children


def _find_holders(value: Any, holders: dict[int, Any], seen: set[int]) -> None:
    """Collect by id the objects that may hold an operator's state, also inside other operators."""
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    inner: Iterable[Any] = ()
    if isinstance(value, list | tuple | dict):
        inner = value.values() if isinstance(value, dict) else value
    elif isinstance(value, partial):
        inner = value.func, *value.args, *value.keywords.values()
    elif callable(value):
        holder = value.__self__ if isinstance(value, MethodType) else value
        if isinstance(getattr(holder, "__dict__", None), dict):
            holders[id(holder)], inner = holder, vars(holder).values()
    for item in inner:
        _find_holders(item, holders, seen)


def _founders(pool: Pool, made: Iterable[Any]) -> list[Individual]:
    founders = [pool.adopt(as_individual(one, pool.individual([]))) for one in made]
    if not founders:
        raise ValueError("it returned no individuals")
    return founders


def _survivors(chosen: Iterable[Any]) -> list[Individual]:
    survivors = list(chosen)
    if not survivors or not all(isinstance(one, Individual) and one.key for one in survivors):
        raise ValueError("it must return some of the individuals that it was given")
    return survivors


def _child(
    a: Individual, b: Individual, source: Individual, copy: Individual, made: Any
) -> Individual:
    """Turn what an operator `made` from a `copy` of `source` into an unevaluated individual.

    A child without genes is replaced by `source`. If the child equals parent `a` or `b`, that
    parent itself is returned, so that it keeps its fitness.
    """
    child = as_individual(made, copy) or source
    for parent in a, b:
        same = child == parent and child.pool is parent.pool
        if same and not (child.attributes or parent.attributes):
            return parent
    return child.with_genes(child)


def _two_children(a: Individual, b: Individual, copies: list[Individual], made: Any) -> Any:
    if not isinstance(made, tuple | list) or isinstance(made, Individual) or len(made) != 2:
        raise TypeError("it must return two children")
    return [_child(a, b, *three) for three in zip((a, b), copies, made)]
