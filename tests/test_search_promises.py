"""A search returns what it found, keeps its budget, and is the same each time."""

from functools import partial

import numpy as np
import pytest
from deap import tools

from evosub import EvolvedSubspaceClassifier, Outcome
from evosub_plugins import GA, Mix, Rescale, margin


def test_an_improvement_in_the_traits_alone_reaches_the_model(data):
    model = EvolvedSubspaceClassifier(seeds=["ridge"], features={"c": "centred"}, random_state=0)
    model.set_params(fitness=lambda outcome: outcome.individual.traits["softness"])
    model.set_params(mutation="retune", crossover=None, population_size=2, max_evaluations=30)
    best = max(row["fitness"] for row in model.fit(data.X, data.y).lineage_)
    assert model.best_.fitness.values[0] == best > model.history_[0]["best"]
    assert model.model_.members[0].similarity.softness == best


def test_deaps_hall_of_fame_tells_traits_apart(data):
    pool, hall = EvolvedSubspaceClassifier().evaluator(data.X, data.y).pool, tools.HallOfFame(1)
    for k in 1, 2:
        one = pool.individual(pool.genes("ridge"), k)
        one.fitness.values = (k,)
        hall.update([one])
    assert hall[0].n_components == 2
    assert hall[0] != pool.individual(pool.genes("ridge"), 1)


@pytest.mark.parametrize("n_classes", [3, 30])
@pytest.mark.parametrize("empty", ["ties", "rounding errors", "rare hits"])
def test_margin_prefers_useful_scores_to_empty_ones(n_classes, empty):
    rng, targets = np.random.default_rng(0), np.arange(600) % n_classes
    own, noise = np.eye(n_classes)[targets], rng.normal(size=(600, n_classes))
    useful = noise + own * (0.45 if n_classes == 3 else 1.6)
    scores = {
        "ties": np.ones_like(noise),
        "rounding errors": 1 + 1e-8 * noise,
        "rare hits": 1e-3 * noise + own * (rng.random((600, 1)) < 0.02),
    }[empty]
    good, bad = (Outcome(one, targets, np.arange(n_classes), 1) for one in (useful, scores))
    assert good.margins.mean() < 0
    assert margin(good) > margin(bad)


@pytest.mark.parametrize("route", ["context", "evaluator", "outcomes", "map"])
@pytest.mark.usefixtures("without_estimate")
def test_whatever_an_operator_scores_counts_and_can_win(data, small, route):
    searches, values = [], []

    def probing(individual, rng, *, context):
        tries = [Rescale(rate=1)(individual.with_genes(individual), rng) for _ in range(3)]
        evaluator = searches[-1].evaluator
        {
            "context": context.outcomes,
            "evaluator": lambda some: [*map(evaluator, some)],
            "outcomes": evaluator.outcomes,
            "map": partial(evaluator.map, evaluator),
        }[route](tries)
        return individual

    def fitness(outcome):
        values.append(outcome.separation + len(values))
        return values[-1]

    model = small(mutation=probing, crossover=None, fitness=fitness, callbacks=searches.append)
    model.set_params(max_evaluations=50).fit(data.X, data.y)
    assert len(values) == model.n_evaluations_ == len(model.lineage_) == 50
    assert model.best_.fitness.values[0] == max(values) > model.history_[0]["best"]
    if route == "context":
        assert model.lineage_[-1]["operators"] == ["probing"]


def test_a_strategy_cannot_score_past_the_budget(data, small):
    class Greedy(GA):
        def generate(self, search):
            while True:
                search.evaluator(search.breed(*search.population[:2], crossed=False)[0])

    model = small(strategy=Greedy(), mutation="rescale", max_evaluations=30).fit(data.X, data.y)
    assert (model.n_evaluations_, model.stop_reason_) == (30, "max_evaluations")


class Cooling:
    def __init__(self):
        self.steps = []

    def __call__(self, individual, rng):
        self.was_called = True
        self.steps.append(1 / (1 + len(self.steps)))
        return Rescale(rate=0.5, sigma=self.steps[-1])(individual, rng)


@pytest.mark.parametrize(
    "wrapped", [lambda one: one, lambda one: Mix([one, "drop"]), lambda one: one.__call__, partial]
)
def test_an_operators_state_lasts_for_one_fit(data, small, wrapped):
    cooling, seen = Cooling(), []
    model = small(mutation=wrapped(cooling), callbacks=lambda _: seen.append(len(cooling.steps)))
    first = model.set_params(population_size=4, max_evaluations=60).fit(data.X, data.y).lineage_
    assert (seen[-1] > 0, vars(cooling)) == (True, {"steps": []})
    assert model.fit(data.X, data.y).lineage_ == first
