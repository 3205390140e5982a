"""What a fitness can see, and searches with several objectives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import evosub_plugins as plugins
from evosub import Evaluator, Part

rngs = st.integers(0, 10_000).map(np.random.default_rng)


def smallness(outcome):
    return -outcome.n_directions


def beats(a, b):
    return a != b and all(np.greater_equal(a, b))


@pytest.fixture(scope="module")
def wide():
    """More features than vectors, so each fold's seeds have fewer directions than the pool's."""
    X, y = np.random.default_rng(0).normal(size=(9, 4, 50)), np.arange(9) % 3
    return Evaluator(X, y, seeds=["gds", "omsm", "ridge"], n_components=3, fitness="margin")


@pytest.mark.parametrize("strategy", ["ga", "nsga2", "de"])
@pytest.mark.usefixtures("without_estimate")
def test_the_front_is_all_that_nothing_scored_beats(data, small, strategy):
    seen = set()

    def size(outcome):
        seen.add((outcome.separation, smallness(outcome)))
        return smallness(outcome)

    model = small(strategy=strategy, fitness=("margin", size), mutation="drop").fit(data.X, data.y)
    front = [a for a in seen if not any(beats(b, a) for b in seen)]
    assert [one.fitness.values for one in model.front_] == sorted(front, reverse=True)
    assert len(front) > 1
    assert model.best_ == model.front_[0]


@pytest.mark.parametrize("budget", [150, 151, 153])
def test_nsga2_keeps_both_ends_of_the_front(data, small, budget):
    settings = {"fitness": ("margin", smallness), "mutation": plugins.Drop(0.3)}
    model = small(strategy="nsga2", max_evaluations=budget, **settings).fit(data.X, data.y)
    kept = {one.fitness.values for one in model.population_}
    assert {model.front_[0].fitness.values, model.front_[-1].fitness.values} <= kept
    assert model.front_[-1].n_directions == 1


def test_pick_chooses_the_member_that_predicts(data, small):
    model = small(strategy="nsga2", fitness=("margin", smallness), committee=5)
    model.set_params(pick=lambda front: front[-1]).fit(data.X, data.y)
    assert model.committee_ == [model.best_] == model.front_[-1:] != model.front_[:1]
    alone = model.classifier(model.front_[-1], data.X, data.y)
    assert_array_equal(model.class_scores(data.test), alone.class_scores(data.test))
    with pytest.raises(ValueError, match="pick must return"):
        model.set_params(pick=lambda front: 0).fit(data.X, data.y)


@given(rngs, st.sampled_from(["gds", "ridge"]))
def test_n_directions_is_the_number_of_columns(wide, rng, seed):
    one = wide.pool.individual(wide.pool.genes(seed))
    for _ in range(3):
        one = Part("mutation", "mix")(one, rng)
    one[0] = one[0].scaled(0)
    (outcome,) = wide.outcomes([one])
    assert outcome.n_directions == one.matrix.shape[1]
    assert outcome.individual == one


def test_one_gene_may_be_many_directions(wide):
    (outcome,) = wide.outcomes([wide.pool.individual(wide.pool.genes("ridge")[-1:])])
    assert (outcome.n_genes, outcome.n_directions) == (1, 50 - 27)


def test_folds_hold_the_data_as_each_folds_own_seed_projects_it(data):
    fitted = []

    def seed(training):
        fitted.append(np.array([rows[0] for rows in training.sets[:3]]).T)
        return fitted[-1]

    splits = [(np.arange(6), np.arange(6, 12)), (np.arange(6, 12), np.arange(6))]
    evaluator = Evaluator(data.X, data.y, seeds=[seed], cv=splits)
    genes = evaluator.pool.genes("seed")
    (outcome,) = evaluator.outcomes([evaluator.pool.individual([genes[2], genes[0].scaled(3)])])
    for fold, matrix, (seen, held) in zip(outcome.folds, fitted[1:], splits, strict=True):
        space = matrix[:, [2, 0]] * [1, 3]
        for rows, i in zip(fold.training + fold.held_out, [*seen, *held], strict=True):
            assert_allclose(rows, data.X[i] @ space, atol=1e-2)
        assert_array_equal(outcome.classes[fold.held_out_labels], data.y[held])
        assert_array_equal(outcome.classes[fold.training_labels], data.y[seen])


@pytest.mark.parametrize(
    "read",
    [
        smallness,
        lambda outcome: outcome.individual[0].direction,
        lambda outcome: outcome.individual[0].scale,
        lambda outcome: getattr(outcome.individual, "age", 0),
        lambda outcome: len(getattr(outcome.individual, "tags", ())),
        lambda outcome: outcome.folds[0].space.sum(),
    ],
)
@pytest.mark.parametrize("together", [True, False])
def test_twins_of_one_space_get_their_own_fitness(data, read, together):
    evaluator = Evaluator(data.X, data.y, fitness=read)
    genes = evaluator.pool.genes("gds")
    variants = [genes, genes[::-1], genes * 2, [gene.scaled(2) for gene in genes], *[genes] * 3]
    twins = [*map(evaluator.pool.individual, variants)]
    twins[-3].age, twins[-2].tags, twins[-1].tags = 3, {"a"}, {"a", "b"}
    values = evaluator.evaluate(twins) if together else [*map(evaluator, twins)]
    assert values == [(read(outcome),) for outcome in evaluator.outcomes(twins)]
    assert len(set(values)) > 1


def test_a_fitness_that_only_sometimes_reads_the_individual_resumes(data, small, tmp_path):
    def fitness(outcome):
        return -outcome.n_genes if outcome.n_genes > 6 else smallness(outcome)

    settings = {"fitness": fitness, "mutation": plugins.Drop(0.4), "initializer": "every-niche"}
    small(**settings, checkpoint=tmp_path / "c").fit(data.X, data.y)
    resumed = small(**settings, checkpoint=tmp_path / "c", n_generations=6).fit(data.X, data.y)
    unbroken = small(**settings, n_generations=6).fit(data.X, data.y)
    assert resumed.best_.n_directions <= 6
    assert resumed.lineage_ == unbroken.lineage_


@pytest.mark.parametrize("seed", ["gds", "omsm", "ridge"])
def test_fitness_feels_every_gene_that_prediction_uses(wide, seed):
    genes = wide.pool.genes(seed)
    (whole,) = wide.outcomes([wide.pool.individual(genes)])
    for fold in wide.scorer.maps["as given"].folds:
        assert np.count_nonzero(fold.seeds[seed].weights) < len(wide.pool.columns[seed])
    for i, gene in enumerate(genes):
        for changed in [gene.scaled(30)], []:
            (outcome,) = wide.outcomes([wide.pool.individual(genes[:i] + changed + genes[i + 1 :])])
            assert np.abs(outcome.scores - whole.scores).max() > 1e-3


def test_the_weights_reach_the_literal_equation_6_only_through_epsilon(data):
    page = (Path(__file__).parents[1] / "docs/operators.md").read_text("utf-8")
    names = {"np": np, "pd": pd}
    exec(re.search(r"def equation_6.*?(?=\n\n\n)", page, re.DOTALL)[0], names)
    evaluator = Evaluator(data.X, data.y, seeds=["gds"], cv=2)
    genes = evaluator.pool.genes("gds")[:6]
    variants = genes, [genes[0].scaled(9), *genes[1:]], genes[:5]
    outcomes = evaluator.outcomes(map(evaluator.pool.individual, variants))
    plain, scaled, shorter = (names["equation_6"](one, epsilon=0) for one in outcomes)
    assert shorter < plain == pytest.approx(scaled, rel=1e-4)
    plain, scaled, _ = map(names["equation_6"], outcomes)
    assert plain != pytest.approx(scaled, rel=0.1)
