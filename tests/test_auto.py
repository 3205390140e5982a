import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel

from evosub import (
    HOG,
    AutoSubspaceClassifier,
    EachVector,
    EvolvedSubspaceClassifier,
    GaussianFeatures,
    Gradients,
    load_digit_sets,
)
from evosub_plugins import Windows


def test_finds_the_features_that_tell_classes_apart():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    rings = rng.normal(size=(40, 12, 2))
    rings *= (1 + y)[:, None, None] / np.linalg.norm(rings, axis=2, keepdims=True)
    model = AutoSubspaceClassifier(random_state=0).fit(rings[:10], y[:10])
    assert model.choices_[0]["features"] != "centred"
    assert sum(choice["weight"] for choice in model.choices_) == pytest.approx(1)
    assert model.score(rings[10:], y[10:]) == 1
    assert_allclose(model.predict_proba([1e6 * rings[0]]), 0.5, atol=0.45)


def test_shuffled_labels_give_chance_and_no_confidence():
    train, test = load_digit_sets(test_size=5)
    model = AutoSubspaceClassifier(random_state=0)
    model.fit(train.sets, np.random.default_rng(0).permutation(train.labels))
    probabilities = model.predict_proba(test.sets)
    assert_allclose(probabilities.sum(1), 1)
    assert model.score(test.sets, test.labels) < 0.25
    assert probabilities.max(1).mean() < 0.25


def test_each_vector_keeps_the_sets_and_passes_labels(data):
    mapped = EachVector(LinearDiscriminantAnalysis()).fit(data.X, data.y).transform(data.X)
    assert [values.shape for values in mapped] == [(len(values), 2) for values in data.X]


def test_gaussian_features_reproduce_their_kernel():
    X = np.random.default_rng(0).normal(size=(300, 3))
    features = GaussianFeatures().fit_transform(X)
    assert np.abs(features @ features.T - rbf_kernel(X, gamma=0.5 / X.var(0).sum())).mean() < 1e-3


@pytest.mark.parametrize("transformer", [Gradients(), HOG()])
def test_gradient_features_ignore_brightness_and_layout(transformer):
    images = np.random.default_rng(0).random((3, 12, 12))
    expected = transformer.transform(images)
    for same in (
        5 * images + 2,
        1e30 * images,
        images.reshape(3, -1),
        np.stack([images] * 3, axis=3),
    ):
        assert_allclose(transformer.transform(same), expected, atol=2e-3)
    assert transformer.transform(np.ones((1, 12, 12))).any()
    with pytest.raises(ValueError, match="needs images"):
        transformer.transform(np.ones((3, 50)))


def test_only_signed_gradients_see_inversion():
    images = np.random.default_rng(0).random((2, 10, 14))
    for signed in False, True:
        transform = Gradients(signed=signed).transform
        assert np.allclose(transform(images), transform(-images), atol=1e-3) != signed


def waves(n, random_state, n_features=1):
    """A slow rise with a quick fall, or the reverse. Both take the same values equally often."""
    rng, y = np.random.default_rng(random_state), np.arange(n) % 2
    sets = []
    for label in y:
        saw = (np.arange(rng.integers(50, 70)) / 12 + rng.random()) % 1
        noise = 0.1 * rng.normal(size=(len(saw), n_features))
        sets.append(saw[:: 1 - 2 * label, None] + noise)
    return sets, y


@pytest.mark.parametrize("n_features", [1, 3])
def test_the_search_finds_that_order_matters(n_features):
    model = AutoSubspaceClassifier(max_evaluations=40, random_state=0)
    assert model.fit(*waves(16, 0, n_features)).score(*waves(40, 1, n_features)) > 0.95
    assert "windows of" in model.choices_[0]["description"]


def test_shuffled_sets_lose_nothing_where_order_means_nothing():
    rng, y = np.random.default_rng(0), np.arange(390) % 3
    X = rng.normal(size=(390, 20, 2)) * (1 + y[:, None, None] * [0.8, 0])
    free, blind = (
        AutoSubspaceClassifier(features=features, max_evaluations=60, random_state=0)
        .fit(X[:90], y[:90])
        .score(X[90:], y[90:])
        for features in (None, {"no order": Windows("none")})
    )
    assert free >= blind - 0.03 > 0.75


def test_auto_holds_up_under_a_shadow_that_it_has_never_seen():
    train, test = load_digit_sets(test_size=4)
    shadow = np.geomspace(0.05, 1, 8)
    model = AutoSubspaceClassifier(random_state=0).fit(train.sets, train.labels)
    plain = model.score(test.sets, test.labels)
    assert plain > 0.9
    assert model.score([images * shadow for images in test.sets], test.labels) > 0.75


def test_settings_of_the_search_override_the_preset(data):
    search = EvolvedSubspaceClassifier(rules=["nearest"], committee=2, n_generations=1)
    model = AutoSubspaceClassifier(search=search, random_state=0).fit(data.X, data.y)
    assert {row["rule"] for row in model.choices_} == {"nearest"}
    assert (len(model.history_), sum(model.search_.votes_)) == (2, 2)


def test_another_fitness_decides_who_votes(data):
    def prefers_centred(outcome):
        return outcome.separation + 100 * (outcome.individual.pool.features == "centred")

    search = EvolvedSubspaceClassifier(fitness=prefers_centred, committee=2, n_generations=1)
    model = AutoSubspaceClassifier(search=search, random_state=0).fit(data.X, data.y)
    assert {row["features"] for row in model.choices_ if row["weight"]} == {"centred"}
