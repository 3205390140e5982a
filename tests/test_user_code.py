"""What users' own operators, callbacks and fitness functions do is never silently lost."""

from functools import partial

import numpy as np
import pytest
from deap import tools
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

from evosub import Evaluator, MutualSubspaceClassifier, Outcome, Part
from evosub_plugins import Rescale

SIGN = 1


def test_the_best_is_kept_when_an_operator_scores_its_child_first(data, small):
    searches = []

    def scoring(individual, rng):
        child = Rescale(rate=0.3)(individual, rng)
        searches[-1].evaluator(child)
        return child

    model = small(mutation=scoring, fitness="margin", callbacks=searches.append).fit(data.X, data.y)
    assert model.best_.fitness.values[0] == model.history_[-1]["best"] > model.history_[0]["best"]


@pytest.mark.parametrize("generation", [1, 4])
def test_a_migrant_is_scored_here_and_can_be_the_best(data, small, generation):
    def few_genes(outcome):
        return outcome.separation + 100 * (outcome.n_genes == 5)

    migrant = small().fit(data.test, data.y_test).best_
    migrant[:] = migrant.pool.genes("omsm")[3:8]
    migrant.fitness.values = (1000,)

    def migrate(search):
        if search.generation == generation:
            search.population[-1] = migrant

    def seeds_only(pool, n, rng):
        return [pool.genes("omsm"), pool.genes("gds")]

    model = small(fitness=few_genes, callbacks=migrate, initializer=seeds_only, crossover=None)
    model.fit(data.X, data.y)
    assert list(model.best_) == list(migrant)
    assert model.best_.fitness.values == model.evaluator(data.X, data.y)(migrant) != (1000,)


def test_an_individual_from_another_fit_gives_the_space_that_predicts(data, small):
    foreign = small().fit(data.test, data.y_test).best_
    foreign[:] = foreign.pool.genes("omsm")[:10]
    model = small(initializer=lambda pool, n, rng: [foreign] * n).fit(data.X, data.y)
    same = MutualSubspaceClassifier(space=model.space_).fit(data.X, data.y)
    assert_allclose(same.class_scores(data.test), model.class_scores(data.test), atol=1e-4)


@pytest.mark.parametrize("form", [lambda one: one, list, lambda one: one.matrix])
def test_children_inherit_attributes_whatever_the_operator_returns(data, small, form):
    def counting(individual, rng):
        individual.trail = getattr(individual, "trail", [])
        individual.trail.append(0)
        return form(Rescale(rate=0.5)(individual, rng))

    lengths = []

    def note(search):
        lengths.append(max(len(getattr(one, "trail", [])) for one in search.population))

    small(mutation=counting, selection=lambda all, k, rng: all[-k:], callbacks=note).fit(
        data.X, data.y
    )
    assert lengths[-1] > 1
    assert all(length <= generation for generation, length in enumerate(lengths))


def test_map_calls_the_function_that_it_is_given(data):
    evaluator = Evaluator(data.X, data.y)
    one = evaluator.pool.individual(evaluator.pool.genes("gds"))
    assert evaluator.map(tools.DeltaPenalty(lambda _: False, -99)(evaluator), [one]) == [(-99,)]
    with pytest.raises(ValueError, match=r"rules 'Nearest'"):
        evaluator.outcomes([one], "Nearest")


@pytest.mark.parametrize(
    "select",
    [
        tools.selRoulette,
        partial(tools.selStochasticUniversalSampling),
        lambda population, k: tools.selRoulette(population, k),
    ],
)
def test_proportional_selection_works_on_negative_fitness(data, select):
    pool = Evaluator(data.X, data.y).pool
    population = [pool.individual(pool.genes("gds")[: i + 1]) for i in range(5)]
    for one, value in zip(population, [-np.inf, -4, -3, -2, -1]):
        one.fitness.values = (value,)
    chosen = Part("selection", select)(population, 2000, np.random.default_rng(0))
    counts = np.bincount([len(one) - 1 for one in chosen])
    assert counts[0] == 0
    assert (np.diff(counts) > 0).all()
    assert all(one.fitness.values[0] < 0 for one in chosen)


def test_log_loss_gets_probabilities_whatever_it_calls_them():
    def old_log_loss(y_true, y_pred):
        assert_allclose(y_pred.sum(1), 1)
        return log_loss(y_true, y_pred)

    outcome = Outcome(np.eye(3) + 0.1, np.arange(3), np.array(["a", "b", "c"]), 1)
    assert -1 < Part("fitness", old_log_loss)(outcome) < 0


@pytest.mark.parametrize("kind", ["global", "closure", "object"])
def test_a_checkpoint_never_answers_for_another_fitness(data, small, tmp_path, monkeypatch, kind):
    weights = np.ones(3)

    class Holder:
        def score(self, outcome):
            return self.sign * outcome.separation

    holder = Holder()
    holder.sign = 1
    fitness = {
        "global": lambda outcome: SIGN * outcome.separation,
        "closure": lambda outcome: np.mean(weights[outcome.targets] * outcome.margins),
        "object": holder.score,
    }[kind]
    model = small(fitness=fitness, checkpoint=tmp_path / "run")
    history = model.fit(data.X, data.y).history_
    assert model.fit(data.X, data.y).history_ == history
    weights[0], holder.sign = -1, -1
    monkeypatch.setitem(globals(), "SIGN", -1)
    with pytest.raises(ValueError, match=r"another run.*fitness"):
        model.fit(data.X, data.y)
