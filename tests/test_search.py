import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import reference
from deap import algorithms, base, tools
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, f1_score, log_loss, make_scorer, zero_one_loss
from sklearn.model_selection import GroupKFold

from evosub import EvaluationBudget, Evaluator, Gene, Plateau, TimeBudget
from evosub.search import plan
from evosub_plugins import GDS, OMSM


@pytest.fixture(scope="module")
def evaluator(data):
    return Evaluator(data.X, data.y, seeds=("omsm", "gds", "ridge"))


def test_fitness_is_cross_fitted_as_the_reference_does_it(data):
    cv = [(np.arange(6), np.arange(6, 12)), (np.arange(6, 12), np.arange(6))]
    evaluator = Evaluator(data.X, data.y, seeds=(OMSM(9), GDS(2)), n_components=3, cv=cv)
    genes = evaluator.pool.genes("omsm")[:5] + [
        g.scaled(2) for g in evaluator.pool.genes("gds")[3:8]
    ]
    bases, scores = reference.bases(data.X, 3), []
    for seen, held in cv:
        space = np.hstack(
            [reference.omsm(bases[seen], 5), 2 * reference.gds(bases[seen], 2)[:, 3:8]]
        )
        scores.append(
            reference.class_scores(
                reference.similarity(bases[held], bases[seen], space), data.y[seen]
            )
        )
    expected = reference.fisher(np.vstack(scores), data.y)
    assert evaluator(evaluator.pool.individual(genes))[0] == pytest.approx(expected, rel=1e-3)


@given(st.randoms(use_true_random=True), st.sampled_from([0.5, 4]))
def test_order_repeats_and_overall_scale_are_one_space(evaluator, rnd, factor):
    genes = rnd.sample(evaluator.pool.genes("omsm") + evaluator.pool.genes("gds"), 9)
    one = evaluator.pool.individual(genes)
    other = evaluator.pool.individual([gene.scaled(factor) for gene in genes[::-1] * 2])
    assert evaluator(one) == pytest.approx(evaluator(other), rel=1e-4)
    mirrored = one.with_genes(one[::-1])
    evaluator(mirrored)
    assert mirrored.key == one.key


def test_a_matrix_round_trip_keeps_the_space_and_fitness(evaluator):
    one = evaluator.pool.individual(
        evaluator.pool.genes("omsm")[:8] + evaluator.pool.genes("gds")[4:]
    )
    assert evaluator(one.with_matrix(one.matrix)) == pytest.approx(evaluator(one), rel=1e-5)
    matrix = np.random.default_rng(0).normal(size=(24, 30))
    assert_allclose(one.with_matrix(matrix).matrix, matrix, atol=1e-6)


def test_matrix_operators_cannot_leak_held_out_sets():
    """On noise, directions fitted on all sets would tell each set's parts from the others'."""
    rng, y = np.random.default_rng(0), np.arange(24) % 2

    def class_means(training):
        return np.transpose(
            [
                np.vstack([s for s, c in zip(training.sets, training.labels) if c == k]).mean(0)
                for k in (0, 1)
            ]
        )

    X = rng.normal(size=(24, 1, 300))
    evaluator = Evaluator(X, y, seeds={"means": class_means}, fitness="accuracy")
    seed = evaluator.pool.individual(evaluator.pool.genes("means"))
    assert evaluator(seed.with_matrix(seed.matrix + 1e-3 * rng.normal(size=(300, 2))))[0] < 0.8


def test_best_never_falls_and_starts_at_or_above_the_seeds(data, small):
    model = small(selection="tournament", mutation="mix").fit(data.X, data.y)
    history, evaluator = pd.DataFrame(model.history_), model.evaluator(data.X, data.y)
    assert list(history) == ["generation", "best", "mean", "diversity", "size", "evaluations"]
    assert history.best.is_monotonic_increasing
    omsm, gds = map(evaluator.pool.genes, ("omsm", "gds"))
    assert all(
        evaluator(evaluator.pool.individual(genes))[0] <= history.best[0]
        for genes in (omsm, gds, omsm + gds)
    )


@pytest.mark.usefixtures("without_estimate")
def test_each_distinct_space_is_scored_once(data, small):
    seen = []
    model = small(fitness=lambda outcome: seen.append(0) or outcome.separation, n_generations=20)
    assert model.fit(data.X, data.y).n_evaluations_ == len(seen) < 60


@pytest.mark.parametrize(
    "part",
    [
        {"selection": partial(tools.selTournament, tournsize=2)},
        {"selection": tools.selBest},
        {"crossover": tools.cxTwoPoint},
        {"crossover": tools.cxOnePoint},
        {"mutation": partial(tools.mutShuffleIndexes, indpb=0.3)},
        {"mutation": lambda one: one[: np.random.randint(len(one)) + 1]},  # noqa: NPY002
        {"mutation": lambda one, *, rng: one.matrix + 0.01 * rng.normal(size=one.matrix.shape)},
        {"mutation": lambda one, rng: [] if rng.random() < 0.5 else one[1:]},
        {"initializer": lambda pool, n, rng: [rng.normal(size=(24, 9)) for _ in range(n)]},
        {"seeds": ["gds", lambda training: np.eye(training.n_features)], "mutation": "drop"},
    ],
)
def test_custom_parts_are_reproducible_and_leave_global_state_alone(data, small, part):
    def state():
        return random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002

    before, history = state(), small(**part).fit(data.X, data.y).history_
    assert state() == before
    random.random()
    assert small(**part).fit(data.X, data.y).history_ == history
    assert history[-1]["evaluations"] > history[0]["evaluations"]


def test_a_deap_loop_of_ones_own(evaluator):
    toolbox, pool = base.Toolbox(), evaluator.pool
    toolbox.register("evaluate", evaluator)
    toolbox.register("map", evaluator.map)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutShuffleIndexes, indpb=0.2)
    population, hall = (
        [pool.individual(pool.genes(seed)) for seed in list(pool.seeds) * 3],
        tools.HallOfFame(1),
    )
    algorithms.eaSimple(population, toolbox, 0.9, 0.5, 3, halloffame=hall, verbose=False)
    assert hall[0].fitness.values == evaluator(hall[0])
    assert hall[0].matrix.shape[0] == 24


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("f1_macro", lambda o: f1_score(o.y_true, o.y_pred, average="macro")),
        ("f1", lambda o: f1_score(o.y_true, o.y_pred, average="macro")),
        (partial(f1_score, average="micro"), lambda o: np.mean(o.y_true == o.y_pred)),
        (make_scorer(accuracy_score), lambda o: np.mean(o.y_true == o.y_pred)),
        (zero_one_loss, lambda o: np.mean(o.y_true == o.y_pred) - 1),
    ],
)
def test_scikit_learn_metrics_are_fitness_functions(data, metric, expected):
    evaluator = Evaluator(data.X, data.y, fitness=metric)
    one = evaluator.pool.individual(evaluator.pool.genes("omsm")[:8])
    assert evaluator(one)[0] == pytest.approx(expected(evaluator.outcomes([one])[0]))


@pytest.mark.parametrize("metric", [log_loss, "roc_auc_ovr", "neg_log_loss"])
def test_metrics_on_probabilities(data, small, metric):
    assert -1 < small(fitness=metric).fit(data.X, data.y).history_[-1]["best"] <= 1


def test_nan_never_wins(data, small):
    model = small(fitness=lambda outcome: np.nan if outcome.n_genes % 2 else 1 / outcome.n_genes)
    assert len(set(model.fit(data.X, data.y).best_)) % 2 == 0
    with pytest.raises(ValueError, match="NaN for every individual"):
        small(fitness=lambda outcome: np.nan).fit(data.X, data.y)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"fitness": "fischer"}, "fitness 'fischer'.*choose from accuracy, f1, fisher"),
        ({"fitness": lambda outcome: 1 / 0}, "fitness '<lambda>' failed: ZeroDivisionError"),
        ({"mutation": lambda one, rng: None}, "mutation '<lambda>' failed.*not None"),
        (
            {"mutation": lambda one, rng: [Gene("gds", 999)]},
            "direction that its seed does not have",
        ),
        ({"mutation": lambda one, rng: [Gene("pca", 0)]}, "the seed 'pca'"),
        ({"mutation": tools.mutShuffleIndexes}, "mutShuffleIndexes.*indpb"),
        ({"crossover": lambda a, b, rng: a}, "two children"),
        ({"selection": lambda population, k, rng: [0, 1]}, "some of the individuals"),
        ({"seeds": [lambda training: np.eye(3)]}, r"\(24, n_directions\)"),
    ],
)
def test_a_faulty_part_is_named(data, small, part, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        small(**part).fit(data.X, data.y)


@pytest.mark.parametrize(
    ("callback", "reason"),
    [
        (Plateau(3), "plateau"),
        (TimeBudget(0), "time"),
        (EvaluationBudget(15), "evaluations"),
        (lambda search: search.generation == 2 and "enough", "enough"),
    ],
)
def test_stopping_records_its_reason(data, small, callback, reason):
    model = small(
        n_generations=100,
        mutation="drop" if reason == "evaluations" else None,
        callbacks=[callback],
    ).fit(data.X, data.y)
    assert (model.stop_reason_, len(model.history_) < 50) == (reason, True)


@pytest.mark.usefixtures("without_estimate")
def test_users_own_validation(data, small):
    sizes = []
    model = small(fitness=lambda outcome: sizes.append(len(outcome.targets)) or 0, n_generations=0)
    model.fit(data.X, data.y, X_val=data.test, y_val=data.y_test)
    assert (sizes[-1], len(model.model_.labels)) == (30, 12)
    model.set_params(cv=GroupKFold(2)).fit(data.X, data.y, groups=np.arange(12) // 6)
    assert sizes[-1] == 12


@pytest.mark.usefixtures("without_estimate")
def test_large_problems_are_sampled(data, small, monkeypatch):
    monkeypatch.setattr(plan.Plan.__init__, "__defaults__", (False, plan.Limits(2, 3, 4), None))
    shapes = []
    model = small(fitness=lambda outcome: shapes.append(outcome.scores.shape) or outcome.separation)
    assert model.fit(data.X, data.y).class_scores(data.test).shape == (30, 3)
    assert set(shapes) == {(4, 2)}
