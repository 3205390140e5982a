"""Adding and removing classes, rejecting strangers, neighbours, and the held-out accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    load_digit_sets,
    load_model,
    save_model,
)
from evosub.search.validation import cross_validated

MODELS = {
    "msm": MutualSubspaceClassifier(3, n_query_components=2),
    "ratio": MutualSubspaceClassifier(0.9),
    "discriminant": DiscriminantSubspaceClassifier(MutualSubspaceClassifier(3)),
    "evolved": EvolvedSubspaceClassifier(n_generations=0, random_state=0),
    "auto": AutoSubspaceClassifier(max_evaluations=16, random_state=0),
}


def planes(classes, n_each, random_state, noise=0.3):
    bases, rng = (
        np.random.default_rng(0).normal(size=(9, 3, 20)),
        np.random.default_rng(random_state),
    )
    y = np.repeat(classes, n_each)
    return rng.normal(size=(len(y), 15, 3)) @ bases[y] + noise * rng.normal(
        size=(len(y), 15, 20)
    ), y


@pytest.mark.parametrize("name", ["msm", "ratio", "discriminant"])
def test_adding_and_removing_equal_a_refit_where_no_space_is_fitted(name):
    (X, y), (test, _) = planes([3, 0, 2, 1], 3, 1), planes(range(4), 2, 2)
    order = [0, 1, 3, 4, 5, 2, 6, 7, 8, 9, 10, 11]
    model = clone(MODELS[name]).fit(X[order[:5]], y[order[:5]]).add(X[order[5:]], y[order[5:]])
    assert_allclose(model.class_scores(test), clone(model).fit(X, y).class_scores(test), atol=1e-4)
    expected = clone(model).fit(X[y != 2], y[y != 2]).class_scores(test)
    assert_allclose(model.remove(2).class_scores(test), expected, atol=1e-4)
    assert model.classes_.tolist() == [0, 1, 3]


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_learns_a_new_class(name, tmp_path):
    (X, y), (test, y_test) = planes(range(4), 5, 1), planes(range(4), 5, 2)
    words = np.array(["d", "b", "c", "a longer name"])
    save_model(clone(MODELS[name]).fit(X[:15], words[y[:15]].tolist()), tmp_path / "m")
    save_model(load_model(tmp_path / "m").add(X[15:], words[3]), tmp_path / "m")
    model = load_model(tmp_path / "m")
    assert model.score(test, words[y_test]) == 1
    assert "b" not in model.remove("b").predict(test)
    assert model.score(test[y_test != 1], words[y_test[y_test != 1]]) == 1


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda model, X: model.add(X[:2], ["a", "b"]), "classes are whole numbers"),
        (lambda model, X: model.add(X[:2], [0.5, 1]), "0.5 cannot be a label"),
        (lambda model, X: model.add(X[:2], [5]), "2 sets, but 1 labels"),
        (lambda model, X: model.add(X[:2, :, :5], 5), "set 0 has 5 features"),
        (lambda model, X: model.remove(7), "7 is not one of the classes: 0, 1"),
        (lambda model, X: model.remove(0), "needs two classes"),
    ],
)
def test_a_failed_update_changes_nothing(update, message):
    X, y = planes([0, 1], 2, 1)
    model = DiscriminantSubspaceClassifier().fit(X, y)
    before = model.class_scores(X)
    with pytest.raises(ValueError, match=message):
        update(model, X)
    assert_array_equal(model.class_scores(X), before)


@pytest.mark.parametrize("name", ["evolved", "auto"])
def test_strangers_are_rejected_with_about_the_share_of_known_sets_asked_for(name, tmp_path):
    model = clone(MODELS[name]).set_params(false_rejection=0.2).fit(*planes(range(4), 25, 1))
    save_model(model, tmp_path / "m")
    model, known = load_model(tmp_path / "m"), planes(range(4), 75, 2)[0]
    strangers = planes(range(4, 9), 10, 2)[0]
    assert np.mean(model.predict(known) == -1) == pytest.approx(0.2, abs=0.11)
    assert np.mean(model.predict(strangers) == -1) > 0.95
    familiarity = model.score_samples([*known, *strangers])
    assert roc_auc_score(np.arange(350) < 300, familiarity) > 0.99
    assert -1 not in model.set_params(false_rejection=None).predict(strangers)
    with pytest.raises(ValueError, match="false_rejection must be a share"):
        model.set_params(false_rejection=5).predict(known)


def test_without_a_search_familiarity_is_the_nearest_similarity():
    model, (test, _) = MutualSubspaceClassifier(3).fit(*planes([0, 1], 2, 1)), planes([0, 5], 2, 2)
    assert_allclose(model.score_samples(test), model.similarity_matrix(test).max(1))


@pytest.mark.parametrize("name", MODELS)
def test_neighbours_are_named_through_updates_and_files(name, tmp_path):
    X, y = planes(range(4), 3, 1)
    model = clone(MODELS[name]).fit(X[:9], y[:9], names=list("abcdefghi"))
    save_model(model.add(X[9:], 3, names=list("jkl")).remove(0), tmp_path / "m")
    distances, names = load_model(tmp_path / "m").kneighbors(X[[4, 10]], 3)
    assert [sorted(row) for row in names.tolist()] == [list("def"), list("jkl")]
    assert (np.diff(distances) >= 0).all()
    assert clone(model).fit(X, y).kneighbors(X[:1], 99)[1].shape == (1, 12)


def test_the_held_out_accuracy_flatters_less_than_the_committees_own():
    X, _ = planes([0] * 60, 1, 1)
    estimates, own = [], []
    for state in range(3):
        y = np.random.default_rng(state).permutation(60) % 3
        model = AutoSubspaceClassifier(max_evaluations=32, random_state=state).fit(X, y)
        estimates.append(model.validation_["accuracy"])
        own.append(np.mean(model.search_.held_out_.y_pred == model.search_.held_out_.y_true))
    assert np.mean(estimates) == pytest.approx(1 / 3, abs=0.08)
    assert np.mean(own) > np.mean(estimates) + 0.08


@pytest.mark.parametrize("name", ["msm", "auto"])
def test_the_interval_covers_the_accuracy_on_new_sets(name):
    X, y = planes(range(4), 25, 1, noise=3.2)
    model = clone(MODELS[name]).fit(X, y)
    found = model.validation_ or cross_validated(model, X)
    accuracy = model.score(*planes(range(4), 100, 2, noise=3.2))
    assert 0.4 < accuracy < 0.99
    assert found["low"] - 0.03 < accuracy < found["high"] + 0.03


def test_probabilities_hold_for_a_single_image():
    train, test = load_digit_sets(n_sets=3, train_size=12, test_size=1)
    model = AutoSubspaceClassifier(max_evaluations=30, random_state=0).fit(train.sets, train.labels)
    probabilities = model.predict_proba(test.sets)
    accuracy = np.mean(probabilities.argmax(1) == test.labels)
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.08)
