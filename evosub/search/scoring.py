"""From an individual to its outcome and its fitness: the work that goes to the workers."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.sets import Array
from evosub.search.crossfit import EvolvingMap, FixedMap
from evosub.search.fingerprints import describe
from evosub.search.individual import AS_GIVEN, Individual
from evosub.search.outcome import Outcome
from evosub.search.parts import Part
from evosub.search.plan import Plan


class Score(NamedTuple):
    values: tuple[float, ...]
    scores: Array  # the outcome's `scores` and `nearest`, stacked
    inspected: bool  # whether a fitness looked at the individual itself


@dataclass
class Scorer:
    """What a worker needs. Individuals reach it without their pool, since it has its own copy."""

    maps: dict[str, FixedMap | EvolvingMap]
    plan: Plan
    classes: Array
    objectives: list[Part]

    def outcome(
        self, individual: Individual, scores: Array | None = None, rule: Any = None
    ) -> Outcome:
        """The individual's outcome, from its `scores` and `nearest` if these are known."""
        view, amounts = self.maps[individual.pool.features], individual.amounts
        if scores is None:
            scores = view.scores(individual, amounts, rule or view.settings.rule(individual.traits))
        project = partial(view.projections, individual)
        shown = scores[0], self.plan.targets, self.classes, amounts.n_genes
        return Outcome(*shown, individual, project, nearest=scores[1])

    def score(self, parcel: tuple[Any, ...]) -> Score:
        """NaN, and an individual without genes, rank below everything else."""
        individual = self._unpacked(*parcel)
        if not any(gene.scale for gene in individual):
            blank = np.zeros((2, len(self.plan.targets), len(self.classes)))
            return Score((-math.inf,) * len(self.objectives), blank, False)
        outcome = self.outcome(individual)
        values = tuple(objective(outcome, then=float) for objective in self.objectives)
        values = (-math.inf,) * len(values) if any(map(math.isnan, values)) else values
        return Score(values, np.array([outcome.scores, outcome.nearest]), outcome.inspected)

    def held_out_scores(self, parcel: tuple[Any, ...], rule: Any) -> Array:
        outcome = self.outcome(self._unpacked(*parcel), rule=rule)
        return np.array([outcome.scores, outcome.nearest])

    def _unpacked(self, features: str, genes: Any, traits: Any, attributes: Any) -> Individual:
        individual = Individual(genes, self.maps[features].pool, traits)
        vars(individual).update(attributes)
        return individual.with_genes(individual)  # a fitness cannot change the caller's


def packed(individual: Individual) -> tuple[Any, ...]:
    return individual.pool.features, list(individual), individual.traits, individual.attributes


def key_of(individual: Individual, exact: bool) -> str:
    """A string that individuals with the same space and traits share.

    If it must be `exact`, the order and the scales of the genes and the attributes count too.
    """
    pool, amounts, traits = individual.pool, individual.amounts, individual.traits
    for name in {*traits, *pool.traits}:
        if traits.get(name) not in pool.traits.get(name, ()):
            allowed = pool.traits.get(name, f"absent, as the traits are {[*pool.traits]}")
            raise ValueError(
                f"an individual's {name} is {traits.get(name)!r}; it must be {allowed}"
            )
    digest = hashlib.sha256(amounts.by_number.astype(np.float32).tobytes())
    for vector, number, amount in amounts.turned:
        digest.update(vector + f"{number} {amount:.7g}".encode())
    if pool.features != AS_GIVEN or len(traits) > 1:
        rounded = {k: f"{v:.6g}" if isinstance(v, float) else str(v) for k, v in traits.items()}
        digest.update(repr((pool.features, sorted(rounded.items()))).encode())
    if exact:
        attributes = {
            name: sorted(map(describe, value)) if isinstance(value, set | frozenset) else value
            for name, value in individual.attributes.items()
        }
        digest.update((repr(list(individual)) + describe(attributes)).encode())
    return f"{digest.hexdigest()[:24]} {individual.n_components}"
