"""What a fitness is shown, what each one makes of it, and which sets are held out for it."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score

from evosub import Evaluator
from evosub_plugins import OMSM


@pytest.fixture(scope="module")
def validation(data):
    """Noisy sets of unequally frequent classes, so that some predictions are wrong."""
    rng = np.random.default_rng(0)
    kept = [i for i in range(30) if i % 3 or i < 9]
    return [data.test[i] + 3 * rng.normal(size=(5, 24)) for i in kept], data.y_test[kept]


def evaluate(data, validation, fitness, k=3, **settings):
    """The fitness of an OMSM space on the validation sets."""
    X_val, y_val = validation
    settings = {"seeds": {"omsm": OMSM(12)}, "n_components": 3} | settings
    evaluator = Evaluator(data.X, data.y, fitness=fitness, X_val=X_val, y_val=y_val, **settings)
    return evaluator(evaluator.pool.individual(evaluator.pool.genes("omsm"), k))[0]


def cosines(data, validation, k=3, query_k=3):
    space = reference.omsm(reference.bases(data.X, 3), 12)
    queries = reference.bases(validation[0], query_k)
    return reference.cosines(queries, reference.bases(data.X, k), space)


@pytest.mark.parametrize("name", ["margin", "fisher", "accuracy", "f1", "mse"])
def test_each_fitness_follows_its_formula(data, validation, name):
    scores = reference.class_scores((cosines(data, validation) ** 2).mean(2), data.y)
    classes, y = np.unique(data.y), validation[1]
    own, predicted = y[:, None] == classes, classes[scores.argmax(1)]
    margins = scores[own] - scores[~own].reshape(-1, 2).max(1)
    expected = {
        "margin": margins.mean() / margins.std(),
        "fisher": reference.fisher(scores, y),
        "accuracy": np.mean(predicted == y),
        "f1": f1_score(y, predicted, average="macro"),
        "mse": -np.mean((scores / scores.sum(1, keepdims=True) - own) ** 2),
    }
    assert 0 < expected["accuracy"] < 1
    assert evaluate(data, validation, name) == pytest.approx(expected[name], rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "k", "query_k", "measure"),
    [
        ({"similarity": "cos4"}, 3, 3, lambda c: c**4),
        ({"similarity": "angle"}, 3, 3, lambda c: 1 - np.degrees(np.arccos(c)) / 90),
        ({"n_angles": 2}, 3, 3, lambda c: c[..., :2] ** 2),
        ({"n_query_components": 4}, 3, 4, np.square),
        ({"n_components": (2, 3)}, 2, 2, np.square),
    ],
)
def test_a_fitness_sees_the_similarities_asked_for(data, validation, settings, k, query_k, measure):
    seen = []
    evaluate(data, validation, lambda outcome: seen.append(outcome) or 0, k, **settings)
    outcome, similarities = seen[-1], measure(cosines(data, validation, k, query_k)).mean(2)
    expected = reference.class_scores(similarities, data.y)
    assert_allclose(outcome.scores, expected, atol=1e-4)
    assert_array_equal(outcome.y_true, validation[1])
    assert_array_equal(outcome.y_pred, np.unique(data.y)[expected.argmax(1)])
    assert outcome.n_genes == 12


def hidden_from_the_seeds(X, y, **settings):
    """For each fold, a mask (n_sets, n_vectors) of the vectors that its seed did not get."""
    masks = []

    def spy(training):
        masks.append(~np.isclose(X[..., 0, None], np.vstack(training.sets)[:, 0]).any(2))
        return np.eye(X.shape[2])

    Evaluator(X, y, seeds=[spy], n_components=2, **settings)
    assert not all(mask.any() for mask in masks), "the final seed must get all the data"
    return np.array([mask for mask in masks if mask.any()])


@pytest.mark.parametrize(("cv", "n_folds"), [(None, 5), (2, 2)])
def test_folds_hold_out_each_set_once_and_every_class_evenly(cv, n_folds):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 3, 8)), rng.permutation(20) % 2
    hidden = hidden_from_the_seeds(X, y, cv=cv)
    assert_array_equal(hidden.sum(0), 1)
    assert_array_equal(hidden.all(2), hidden.any(2))
    assert [np.bincount(y[fold.all(1)]).tolist() for fold in hidden] == [
        [10 // n_folds] * 2
    ] * n_folds


def test_a_group_is_held_out_together():
    X, groups = np.random.default_rng(0).normal(size=(24, 3, 8)), np.arange(24) // 4
    hidden = hidden_from_the_seeds(X, np.arange(24) % 2, groups=groups).reshape(-1, 6, 12)
    assert_array_equal(hidden.sum(0), 1)
    assert_array_equal(hidden.all(2), hidden.any(2))


def test_a_class_with_one_set_is_held_out_in_contiguous_thirds():
    hidden = hidden_from_the_seeds(np.random.default_rng(0).normal(size=(2, 9, 8)), [0, 1])
    for masks in hidden.swapaxes(0, 1):
        thirds = sorted(np.flatnonzero(mask).tolist() for mask in masks)
        assert thirds == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_fitness_samples_400_sets_and_spares_a_rare_class():
    rng, seen = np.random.default_rng(0), []
    y_val = np.repeat([0, 1], [980, 20])
    evaluator = Evaluator(
        rng.normal(size=(4, 2, 8)),
        [0, 1, 0, 1],
        fitness=lambda outcome: seen.append(outcome.y_true) or 0,
        X_val=rng.normal(size=(1000, 2, 8)),
        y_val=y_val,
    )
    evaluator(evaluator.pool.individual(evaluator.pool.genes("omsm")))
    assert np.bincount(seen[-1]).tolist() == [380, 20]


def test_a_fold_reads_a_matrix_alike_whatever_signs_its_seed_has(data):
    rng = np.random.default_rng(0)
    axes, matrix = np.linalg.qr(rng.normal(size=(24, 24))).Q, rng.normal(size=(24, 10))

    def fitness(signs):
        def seed(training):
            return axes if len(training.sets) == len(data.X) else axes * signs

        evaluator = Evaluator(data.X, data.y, seeds=[seed], n_components=3)
        return evaluator(evaluator.pool.individual([]).with_matrix(matrix))

    assert fitness(rng.choice([-1, 1], 24)) == pytest.approx(fitness(1), rel=1e-4)


def test_the_same_genes_are_scored_anew_at_another_dimension(data):
    evaluator = Evaluator(data.X, data.y, n_components=(2, 3))
    genes = evaluator.pool.genes("omsm")
    assert len({evaluator(evaluator.pool.individual(genes, k)) for k in (2, 3)}) == 2
