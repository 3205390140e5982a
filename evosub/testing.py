"""Contract checks for plugin authors. Each takes a name, an object or a function.

A check returns None, or raises an error that says which rule the part breaks.

>>> check_mutation(lambda individual, rng: individual[: rng.integers(len(individual)) + 1])
"""

from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np

from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.geometry.spaces import Space
from evosub.search.evaluator import Evaluator
from evosub.search.individual import Individual
from evosub.search.outcome import Outcome
from evosub.search.parts import Part, as_individual
from evosub.search.scoring import key_of


def check_seed(seed: Any) -> None:
    """It gives a valid space, the same each time, and leaves the training data alone."""
    part, training = Part("seeds", seed), _evaluator().training
    before = training.bases.copy(), np.concatenate(training.sets)
    first, second = (part(training, then=lambda made: Space.of(made, 12)) for _ in range(2))
    _require(np.array_equal(first.matrix, second.matrix), part, "give the same space each time")
    after = training.bases, np.concatenate(training.sets)
    _require(all(map(np.array_equal, before, after)), part, "leave the training data as it is")
    gram = first.directions.T @ first.directions
    orthonormal = np.allclose(gram, np.eye(len(gram)), atol=1e-4)
    _require(orthonormal or not first.rest, part, "have orthonormal directions to use `rest`")
    _search(seeds=[seed])


def check_fitness(fitness: Any) -> None:
    """It is finite and repeatable, and prefers right answers to wrong ones."""
    part, targets = Part("fitness", fitness), np.arange(30) % 3
    noise = np.random.default_rng(0).uniform(0.1, 0.4, (30, 3))
    right, wrong = (
        Outcome(scores, targets, np.array(["a", "b", "c"]), 10)
        for scores in (noise + 0.5 * np.eye(3)[targets], noise)
    )
    high, again, low = (part(outcome, then=float) for outcome in (right, right, wrong))
    _require(np.isfinite([high, low]).all(), part, "return a finite number")
    _require(high == again, part, "give the same outcome the same fitness")
    _require(high > low, part, "be higher for better outcomes")
    _search(fitness=cloudpickle.loads(cloudpickle.dumps(fitness)))


def check_initializer(initializer: Any) -> None:
    """It makes at least n valid individuals, from its generator alone."""
    part, pool = Part("initializers", initializer), _evaluator().pool
    _check_operator(part, lambda _, rng: part(pool, 10, rng), least=10)
    _search(initializer=initializer)


def check_selection(selection: Any) -> None:
    """It returns k of the individuals that it is given, chosen with its generator alone."""
    part = Part("selection", selection)

    def select(population: list[Individual], rng: np.random.Generator) -> list[Individual]:
        chosen = list(part(list(population), 2, rng))
        _require(len(chosen) == 2, part, "return k individuals")
        _require(all(one in population for one in chosen), part, "choose among the population")
        return chosen

    _check_operator(part, select, least=2)
    _search(selection=selection)


def check_crossover(crossover: Any) -> None:
    """It makes two valid children, also of parents with one gene, from its generator alone."""
    part = Part("crossover", crossover)
    _check_operator(part, lambda some, rng: part(some[0], some[1], rng), least=2)
    _check_operator(part, lambda some, rng: part(some[2], some[3], rng), least=2)
    _search(crossover=crossover)


def check_mutation(mutation: Any) -> None:
    """It makes a valid child, also of a parent with one gene, from its generator alone."""
    part = Part("mutation", mutation)
    _check_operator(part, lambda some, rng: [part(one, rng) for one in some], least=1)
    _search(mutation=mutation)


def _check_operator(part: Part, apply: Callable[..., Any], least: int) -> None:
    """`apply` gets four evaluated individuals, the last of one gene, and a generator."""
    evaluator = _evaluator()
    pool = evaluator.pool

    def run(random_state: int) -> list[str]:
        omsm, gds, ridge = map(pool.genes, pool.seeds)
        parents = [pool.individual(genes) for genes in (omsm + gds, ridge, gds, omsm[:1])]
        for parent in parents:
            parent.fitness.values = evaluator(parent)
        made = apply(parents, np.random.default_rng(random_state))
        children = [as_individual(child, parents[0]) for child in made]
        _require(len(children) >= least, part, f"return {least} individuals")
        _require(all(children), part, "leave each individual at least one gene")
        return [key_of(child, exact=False) for child in children]

    for random_state in range(8):
        _require(run(random_state) == run(random_state), part, "draw only from its `rng`")


def _sets() -> tuple[np.ndarray, np.ndarray]:
    rng, labels = np.random.default_rng(0), np.arange(9) % 3
    return rng.normal(size=(9, 6, 12)) * rng.lognormal(size=(3, 1, 12))[labels], labels


def _evaluator() -> Evaluator:
    return Evaluator(*_sets(), seeds=("omsm", "gds", "ridge"))


def _search(**part: Any) -> None:
    EvolvedSubspaceClassifier.paper(population_size=8, n_generations=2, random_state=0, **part).fit(
        *_sets()
    )


def _require(condition: Any, part: Part, rule: str) -> None:
    if not condition:
        raise AssertionError(f"{part.name} must {rule}")
