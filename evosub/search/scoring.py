"""The work that goes to the workers: computing an individual's held-out scores and its fitness."""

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
    """A worker's result for one individual. `values` has its fitness in each objective."""

    values: tuple[float, ...]
    scores: Array  # the outcome's `scores` and `nearest`, stacked
    inspected: bool  # whether a fitness looked at the individual itself


@dataclass
class Scorer:
    """Everything that a worker needs to score individuals. It is sent to each worker once.

    Individuals are then sent without their pool (see `packed`), because it is large and already
    here.
    """

    maps: dict[str, FixedMap | EvolvingMap]
    plan: Plan
    classes: Array
    objectives: list[Part]
    lifts: Array | None

    def outcome(
        self, individual: Individual, scores: Array | None = None, rule: Any = None
    ) -> Outcome:
        """Return the individual's held-out scores as an `Outcome`.

        `scores` is `Score.scores` from an earlier evaluation. Without it they are computed, under
        `rule` if that is given, or else under the individual's own.
        """
        view, amounts = self.maps[individual.pool.features], individual.amounts
        if scores is None:
            scores = view.scores(individual, amounts, rule or view.settings.rule(individual.traits))
        project = partial(view.projections, individual)
        shown = scores[0], self.plan.targets, self.classes, amounts.n_genes
        return Outcome(*shown, individual, project, nearest=scores[1], _lifts=self.lifts)

    def score(self, parcel: tuple[Any, ...]) -> Score:
        """Compute the fitness of a `packed` individual.

        It is minus infinity if the individual has no genes, or if any objective gives NaN.
        """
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
        # Return a copy, so that a fitness function cannot change the caller's attributes.
        return individual.with_genes(individual)


def packed(individual: Individual) -> tuple[Any, ...]:
    """Return an individual without its pool, to be sent to a worker."""
    return individual.pool.features, list(individual), individual.traits, individual.attributes


def key_of(individual: Individual, exact: bool) -> str:
    """Return the cache key of an individual, which all with the same space and traits share.

    An `exact` key also depends on the order and scales of the genes, and on the user's attributes.
    A trait with a value that its pool does not offer raises a ValueError.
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
