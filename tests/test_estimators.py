import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import evosub
from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EachVector,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    SubspaceClassifier,
)
from evosub_plugins import GDS, OMSM

MODELS = {
    "msm": MutualSubspaceClassifier(),
    "omsm": MutualSubspaceClassifier(space="omsm"),
    "gds": MutualSubspaceClassifier(0.99, space="gds", n_angles=4),
    "discriminant": DiscriminantSubspaceClassifier(),
    "paper": EvolvedSubspaceClassifier.paper(population_size=20, n_generations=2, random_state=0),
    "evolved": EvolvedSubspaceClassifier(n_generations=1, random_state=0),
    "auto": AutoSubspaceClassifier(
        search=EvolvedSubspaceClassifier(n_generations=0, n_components=(2, 5)), random_state=0
    ),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@estimator_checks.parametrize_with_checks([SubspaceClassifier()])
def test_vector_classifier_passes_scikit_learn(estimator, check):
    check(estimator)


def test_vector_scores_are_squared_cosines():
    model = SubspaceClassifier(1, threshold=0.7).fit(np.eye(3), [0, 1, 2])
    assert_allclose(model.class_scores([[3, 4, 0]]), [[0.36, 0.64, 0]])
    assert model.predict([[3, 4, 0], [0, 9, 1], [0, 0, 0]]).tolist() == [-1, 1, -1]


def test_api_conventions(model):
    for name in (
        "parameters_default_constructible",
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
    ):
        getattr(estimator_checks, f"check_{name}")(type(model).__name__, model)
    with pytest.raises(NotFittedError):
        model.predict([np.eye(2)])


def test_learns_ragged_sets_with_text_labels(model, data):
    model.fit(data.X, data.y)
    assert model.score(data.test, data.y_test) >= 0.9
    assert model.decision_function(data.test).shape == (30, 3)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(data.test), model.predict(data.test)
    )


def test_two_classes_with_one_set_each(model, data):
    decisions = model.fit(data.X[:2], data.y[:2]).decision_function(data.test)
    assert_array_equal(model.classes_[(decisions > 0).astype(int)], model.predict(data.test))


def test_works_inside_scikit_learn(model, data):
    assert (
        cross_val_score(make_pipeline(EachVector(PCA(20)), model), data.X, data.y, cv=2).mean()
        > 0.7
    )


def test_grid_search_reaches_operator_settings(data, small):
    grid = GridSearchCV(small(mutation="drop"), {"mutation__rate": [0.1, 0.3]}, cv=2).fit(
        data.X, data.y
    )
    assert grid.best_estimator_.mutation.rate == grid.best_params_["mutation__rate"]
    calibrated = CalibratedClassifierCV(MutualSubspaceClassifier(), cv=2).fit(data.X, data.y)
    assert calibrated.predict_proba(data.test).shape == (30, 3)


def test_awkward_sets_simply_work(model):
    images = np.random.default_rng(0).integers(0, 256, (6, 9, 2, 3), np.uint8)
    images[0], images[1, :6] = images[0, 0], 0
    images.flags.writeable = False
    sets, y = [*images[:5], images[5, :1]], [0, 0, 1, 1, 2, 3]
    scores = model.fit(sets, y).class_scores(sets)
    assert np.isfinite(scores).all()
    assert_allclose(
        clone(model).fit([s.astype(float) for s in sets], y).class_scores(sets), scores, atol=1e-5
    )


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.full((3, 24), np.nan), "set 4 contains NaN"),
        (np.full((3, 24), -np.inf), "set 4 contains NaN or infinity"),
        (np.zeros((0, 24)), "set 4 is empty"),
        (np.zeros((3, 24)), "set 4 is all zeros"),
        (np.ones((3, 23)), "set 4 has 23 features"),
        (np.ones(24), "set 4 has shape"),
        ([["a"] * 24], "set 4 is not an array of numbers"),
    ],
)
def test_a_bad_set_is_named(model, data, bad, message):
    with pytest.raises(ValueError, match=message):
        model.fit([*data.X[:4], bad], data.y[:5])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 3, "one class"),
        ([0, 1], "3 sets, but y has 2"),
        ([0, 1, np.nan], "set 2 has no label"),
        (None, "y is None"),
    ],
)
def test_bad_labels(model, data, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data.X[:3], y)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_components": 0},
        {"n_components": 1.5},
        {"n_angles": 0},
        {"similarity": "x"},
        {"population_size": 1},
        {"survival_rate": 2},
        {"cv": 1},
        {"seeds": ()},
    ],
)
def test_a_bad_setting_is_named(data, small, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        small(**setting).fit(data.X, data.y)


def test_rejection(model, data):
    scores = model.fit(data.X, data.y).class_scores(data.test).max(1)
    model.set_params(threshold=np.median(scores))
    assert_array_equal(model.predict(data.test) == "rejected", scores < np.median(scores))
    assert model.set_params(threshold=9, reject_label=-1).predict(data.test)[0] == -1


def test_the_reported_space_is_the_one_that_predicts(data, small):
    for model in small(mutation="mix"), EvolvedSubspaceClassifier(committee=1, similarity="cos2"):
        best = model.set_params(random_state=0).fit(data.X, data.y).best_
        same = MutualSubspaceClassifier(best.n_components, space=model.space_).fit(data.X, data.y)
        assert_allclose(same.class_scores(data.test), model.class_scores(data.test), atol=1e-4)
        assert model.evaluator(data.X, data.y)(best) == (model.history_[-1]["best"],)


def test_the_discriminant_is_kernel_ridge_regression(data):
    model = DiscriminantSubspaceClassifier(MutualSubspaceClassifier(4), alpha=0.1).fit(
        data.X, data.y
    )
    kernel, cross = (
        evosub.similarity_matrix(X, data.X, n_components=4) for X in (data.X, data.test)
    )
    expected = cross @ np.linalg.solve(kernel + 0.1 * np.eye(12), data.y[:, None] == model.classes_)
    assert_allclose(model.class_scores(data.test), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("space", "n_angles", "right"), [(None, 5, 268), (OMSM(83), 4, 284), (GDS(3), 3, 290)]
)
def test_known_results_on_the_toy_animals(shared, space, n_angles, right):
    train, test = (
        evosub.load_sets(shared / "data/doubutsu.mat", key=key) for key in ("trai", "test")
    )
    model = MutualSubspaceClassifier(10, n_angles=n_angles, space=space).fit(
        train.sets, train.labels
    )
    assert (model.predict(test.sets) == test.labels).sum() == right
