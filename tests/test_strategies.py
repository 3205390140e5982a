"""The strategies, the encoding that some of them search, and what the driver promises to all."""

import random
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

import joblib
import numpy as np
import pytest
from deap import base
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest
from sklearn.utils import check_random_state

import evosub_plugins as plugins
from evosub import (
    AutoSubspaceClassifier,
    Choice,
    Encoding,
    Evaluator,
    EvolvedSubspaceClassifier,
    Range,
    testing,
)

CONTINUOUS = ["cma-es", "de", "pso", "random"]
every_strategy = pytest.mark.parametrize("strategy", ["ga", "nsga2", *CONTINUOUS])
rngs = st.integers(0, 10_000).map(np.random.default_rng)


@dataclass
class Power:
    """A feature map with traits, so its pool has a single plain seed."""

    power: float = 1.0
    centred: bool = False
    traits: ClassVar = {"power": Range(0.25, 2, log=True), "centred": Choice((True, False))}

    def fit(self, sets):
        return self

    def transform(self, sets):
        sets = [rows - self.centred * 0.5 * rows.mean(0) for rows in sets]
        return [np.sign(rows) * np.abs(rows) ** self.power for rows in sets]


@pytest.fixture(scope="module")
def encoding(data):
    features, seeds = {"raw": None, "power": Power()}, ["omsm", "ridge", "ridge-within"]
    evaluator = Evaluator(data.X, data.y, seeds=seeds, features=features, n_components=[1, 2, 4])
    return Encoding(evaluator.pools)


def log_weights(individual):
    logs = np.log(individual.weights)
    return logs - logs.mean()


@given(rngs)
def test_encode_undoes_decode(encoding, rng):
    one = encoding.decode(rng.random(len(encoding)))
    again = encoding.decode(encoding.encode(one))
    assert (again.pool, again.origins) == (one.pool, one.origins)
    assert again.traits == pytest.approx(one.traits)
    if len(one.origins) == 1:
        assert_allclose(log_weights(again), log_weights(one), atol=0.1)


def test_the_encoding_holds_the_founders(encoding):
    pool, rng = encoding.pools["raw"], np.random.default_rng(0)
    for one in plugins.every_niche(pool, 9, rng) + plugins.truncate_concatenate(pool, 30, rng):
        again = encoding.decode(encoding.encode(one))
        assert again.traits == one.traits
        assert_allclose(again.amounts.by_number, one.amounts.by_number, atol=1e-6)
    whitened = plugins.Rewhiten(0.5)(pool.individual(pool.genes("ridge")), rng)
    again = encoding.decode(encoding.encode(whitened))
    assert_allclose(log_weights(again), log_weights(whitened), atol=0.02)


def test_every_coordinate_changes_some_individual(encoding):
    points = np.random.default_rng(0).random((60, len(encoding)))
    for i, name in enumerate(encoding.names):
        moved = np.where(np.arange(len(encoding)) == i, 1 - points, points)
        pairs = zip(map(encoding.decode, points), map(encoding.decode, moved))
        assert any(a != b or a.traits != b.traits for a, b in pairs), name


def test_few_points_mix_seeds_and_none_more_than_two(encoding):
    points = np.random.default_rng(0).random((600, len(encoding)))
    counts = [len(one.origins) for one in map(encoding.decode, points) if len(one.pool.seeds) > 1]
    assert (max(counts), np.mean(counts)) == pytest.approx((2, 1.25), abs=0.06)


def test_a_plain_pool_has_only_its_traits_as_coordinates(data):
    encoding = Encoding(Evaluator(data.X, data.y, features={"power": Power()}).pools)
    assert encoding.names == ["trait softness", "trait power", "trait centred"]
    assert encoding.decode([0, 7, 0]).traits["power"] == 2
    with pytest.raises(ValueError, match="3 finite numbers"):
        encoding.decode([0.5])


@every_strategy
def test_built_in_strategies_keep_the_contract(strategy):
    assert testing.check_strategy(strategy) is None


@every_strategy
def test_the_budget_is_exact_for_each_estimator(data, small, strategy):
    features = {"raw": None, "power": Power()}
    for model in (
        EvolvedSubspaceClassifier(),
        small(mutation="rescale"),
        AutoSubspaceClassifier(features=features),
    ):
        model.set_params(strategy=strategy, max_evaluations=71, random_state=0).fit(data.X, data.y)
        assert (model.n_evaluations_, model.stop_reason_) == (71, "max_evaluations")
        assert model.score(data.test, data.y_test) > 0.8


@every_strategy
@pytest.mark.usefixtures("without_estimate")
def test_the_fitness_is_called_once_for_each_evaluation(data, small, strategy):
    calls = []
    model = small(strategy=strategy, mutation="rescale", max_evaluations=40, population_size=2)
    model.set_params(fitness=lambda outcome: calls.append(1) or outcome.separation)
    assert len(model.fit(data.X, data.y).lineage_) == len(calls) == 40


@every_strategy
def test_all_start_from_the_same_founders(data, small, strategy):
    own, ga = (small(strategy=s, n_generations=1).fit(data.X, data.y) for s in (strategy, "ga"))
    assert own.history_[0] == ga.history_[0]


@every_strategy
def test_jobs_and_global_generators_do_not_matter(data, small, strategy):
    model = small(strategy=strategy, mutation="rescale", fitness=("margin", "f1"))
    first = model.fit(data.X, data.y).lineage_
    random.seed(1)
    before = check_random_state(None).get_state()[1].copy(), random.getstate()
    with joblib.parallel_config(backend="threading"):
        assert model.set_params(n_jobs=2).fit(data.X, data.y).lineage_ == first
    assert_array_equal(check_random_state(None).get_state()[1], before[0])
    assert random.getstate() == before[1]


@every_strategy
def test_a_resumed_run_equals_an_unbroken_one(data, small, strategy, tmp_path):
    settings = {"strategy": strategy, "mutation": "rescale", "checkpoint": tmp_path / "run.npz"}
    small(**settings, max_evaluations=30).fit(data.X, data.y)
    resumed = small(**settings, max_evaluations=55).fit(data.X, data.y)
    unbroken = small(**settings | {"checkpoint": None}, max_evaluations=55).fit(data.X, data.y)
    assert (resumed.lineage_, resumed.history_) == (unbroken.lineage_, unbroken.history_)


def near_a_profile(outcome):
    """Highest, at 0, for scales that no founder has."""
    one = outcome.individual
    if len(one) < len(one.pool.genes("ridge")):
        return -10 + len(one) / 100
    logs = np.log([gene.scale for gene in one])
    return -((logs[0] - logs[2] - 0.5) ** 2) - (logs[2] - logs[8] + 0.6) ** 2 - logs[4] ** 2


@pytest.mark.parametrize("strategy", CONTINUOUS[:-1])
def test_continuous_strategies_close_in_on_an_optimum(data, small, strategy):
    model = small(seeds=["ridge"], fitness=near_a_profile, max_evaluations=300)
    control = model.set_params(strategy="random").fit(data.X, data.y).best_.fitness.values[0]
    best = model.set_params(strategy=strategy).fit(data.X, data.y).best_.fitness.values[0]
    assert best > control / 5


def test_random_search_is_uniform_whatever_it_has_seen(data):
    model = EvolvedSubspaceClassifier(strategy="random", features={"power": Power()})
    powers = []

    def fitness(outcome):
        powers.append(Power.traits["power"].position(outcome.individual.traits["power"]))
        return powers[-1]

    model.set_params(fitness=fitness, max_evaluations=120, random_state=0).fit(data.X, data.y)
    assert kstest(powers[model.history_[0]["evaluations"] :], "uniform").pvalue > 0.05


def test_a_converged_strategy_starts_again(data, small):
    frozen = plugins.PSO(max_speed=0)
    model = small(strategy=frozen, max_evaluations=50).fit(data.X, data.y)
    assert model.n_evaluations_ == 50


@every_strategy
def test_a_search_says_when_it_runs_out_of_candidates(data, small, strategy):
    def one_direction(training):
        return np.ones((training.n_features, 1))

    model = small(strategy=strategy, seeds=[one_direction], initializer="every-niche")
    model.set_params(n_components=[1, 2], max_evaluations=9, population_size=40).fit(data.X, data.y)
    assert (model.n_evaluations_, model.stop_reason_) == (2, "ran out of new candidates")


class SteadyState:
    """Two children at a time, of parents that it keeps outside the population and offers again."""

    def generate(self, search):
        self.parents = getattr(self, "parents", search.population[-2:])
        search.population = [one for one in search.population if one not in self.parents]
        return search.breed(*self.parents, crossed=True) + self.parents

    def update(self, candidates, search):
        return search.population + candidates[:2]


def test_a_child_may_be_offered_before_its_parents_and_the_budget_may_end_between(data, small):
    settings = {"strategy": SteadyState(), "mutation": plugins.Rescale(1), "weighted": True}
    for budget in 17, 18:
        model = small(**settings, max_evaluations=budget, committee=3).fit(data.X, data.y)
        assert len(model.lineage_) == budget
        assert len(model.population_) > 10


def test_a_map_with_traits_may_return_images(data, small):
    def fitness(outcome):
        return outcome.separation + outcome.folds[0].held_out[0].shape[1]

    model, scores = small(strategy="de", features={"power": Power()}, fitness=fitness), []
    for shape in (-1, 24), (-1, 4, 6):
        X, test = ([rows.reshape(shape) for rows in sets] for sets in (data.X, data.test))
        scores.append(model.fit(X, data.y).class_scores(test))
    assert_array_equal(*scores)


def test_a_strategy_that_restarts_gets_new_founders_after_a_warm_start(data, small):
    model, restarted = small(n_generations=1).fit(data.X, data.y), []
    model.set_params(
        initializer=[one for one in model.population_ for _ in range(3)],
        callbacks=lambda search: restarted.append(len(search.founders(2))),
    ).fit(data.X, data.y)
    assert restarted == [2, 2]


class TwoObjectives(base.Fitness):
    weights = (1.0, 1.0)


def nsga2_parents(values):
    """How often NSGA-II breeds from each of some individuals with these fitness values."""
    population = [SimpleNamespace(key=i, fitness=TwoObjectives(v)) for i, v in enumerate(values)]
    search = SimpleNamespace(
        population=population,
        population_size=len(population),
        rng=np.random.default_rng(0),
        crossover_rate=1.0,
        breed=lambda a, b, crossed: [a, b],
    )
    parents = [one.key for _ in range(50) for one in plugins.NSGA2().generate(search)]
    return np.bincount(parents, minlength=len(population))


def test_nsga2_breeds_from_the_individuals_that_dominate():
    # Each enters two tournaments in a generation. The best wins both, and the worst none.
    counts = nsga2_parents([(i, i) for i in range(8)])
    assert (counts[0], counts[-1]) == (0, 100)
    assert counts[4:].sum() > 2 * counts[:4].sum()


def test_within_a_front_nsga2_breeds_from_the_least_crowded():
    counts = nsga2_parents([(x, -x) for x in (0, 20, 40, 41, 42, 60, 80, 100)])
    assert counts[3] == 0 and min(counts[0], counts[-1]) > 75
