"""The two decision rules, and how Auto weights and calibrates them."""

from functools import partial

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from sklearn.preprocessing import FunctionTransformer

from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
)


def nearest(queries, X, y, k, space=None):
    similarities = reference.similarity(reference.bases(queries, k), reference.bases(X, k), space)
    return reference.class_scores(similarities, y)


def discriminant(queries, X, y, k, query_k=None, space=None, alpha=0.05):
    """Kernel ridge regression; a class n times as frequent as the rarest has the target 1/√n."""
    bases = reference.bases(X, k)

    def kernel(others):
        squares = (reference.products(others, bases, space) ** 2).sum((2, 3))
        return squares / np.sqrt(k * others.shape[2])

    classes, counts = np.unique(y, return_counts=True)
    targets = (y[:, None] == classes) * np.sqrt(counts.min() / counts)
    coefficients = np.linalg.solve(
        kernel(bases) + (alpha or 0.05 * (1 - kernel(bases).mean())) * np.eye(len(X)), targets
    )
    return kernel(reference.bases(queries, query_k or k)) @ coefficients


def noisy_sets(n):
    """Sets of unit vectors. Each class is a plane in the first half of the features, in noise."""
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    planes = rng.normal(size=(3, 2, 20)) * (np.arange(20) < 10)
    X = 0.4 * rng.normal(size=(n, 4, 2)) @ planes[y] + rng.normal(size=(n, 4, 20))
    return X / np.linalg.norm(X, axis=2, keepdims=True), y


def plain_auto(spaces=(), **settings):
    """Auto with a search that cannot leave fixed spaces, so that its rules are known exactly."""
    seeds = {f"fixed {i}": lambda training, space=space: space for i, space in enumerate(spaces)}
    search = EvolvedSubspaceClassifier(
        seeds=seeds or {"identity": lambda training: np.eye(training.n_features)},
        n_components=2,
        weighted=False,
        similarity="cos2",
        population_size=2,
        n_generations=0,
    )
    settings = {"features": {"as given": None}} | settings
    return AutoSubspaceClassifier(search=search, random_state=0, **settings)


def factors(model, queries, *scores):
    """The factors for which softmax(Σ factor · evened scores) gives the model's probabilities."""
    evened = []
    for values, member in zip(scores, model.model_.members, strict=True):
        spreads = values.std(1, keepdims=True) / member.spread + 0.02
        evened.append(values / spreads ** (1 / 5))  # the power for three classes
    logits, *columns = (
        (values - values.mean(1, keepdims=True)).ravel()
        for values in (np.log(model.predict_proba(queries)), *evened)
    )
    found = np.linalg.lstsq(np.transpose(columns), logits)[0]
    assert_allclose(found @ columns, logits, atol=2e-3)
    return found


def test_the_discriminant_weights_rare_classes_up(data):
    kept = [0, 3, 6, 9, 1, 4, 2]
    X, y = [data.X[i] for i in kept], data.y[kept]
    model = DiscriminantSubspaceClassifier(MutualSubspaceClassifier(4)).fit(X, y)
    assert_allclose(model.class_scores(data.test), discriminant(data.test, X, y, 4), atol=1e-4)


@pytest.mark.parametrize(
    "settings", [{"n_query_components": 2}, {"n_angles": 1}, {"similarity": "cos4"}]
)
def test_the_discriminant_takes_the_space_but_keeps_the_projection_kernel(data, settings):
    space = np.random.default_rng(0).normal(size=(24, 15))
    model = DiscriminantSubspaceClassifier(MutualSubspaceClassifier(4, space=space, **settings))
    expected = discriminant(data.test, data.X, data.y, 4, settings.get("n_query_components"), space)
    assert_allclose(model.fit(data.X, data.y).class_scores(data.test), expected, atol=1e-4)


def test_the_decision_function_of_two_classes_favours_the_second(data):
    X, y = data.X[:2], data.y[:2]
    scores = nearest(data.test, X, y, 3)
    found = MutualSubspaceClassifier(3).fit(X, y).decision_function(data.test)
    assert_allclose(found, scores[:, 1] - scores[:, 0], atol=1e-4)


@pytest.mark.parametrize(("n_features", "k"), [(24, 6), (60, 10)])
def test_the_default_dimension_is_ten_or_a_quarter_of_the_features(n_features, k):
    X, queries = np.random.default_rng(0).normal(size=(2, 3, 16, n_features))
    scores = MutualSubspaceClassifier().fit(X, np.arange(3)).class_scores(queries)
    assert_allclose(scores, nearest(queries, X, np.arange(3), k), atol=1e-4)


@pytest.mark.parametrize("rule", ["nearest", "discriminant"])
def test_auto_decides_by_the_rule_it_is_given(rule):
    X, y = noisy_sets(90)
    model = plain_auto(rules=[rule]).fit(X[:60], y[:60])
    assert [(row["rule"], row["weight"]) for row in model.choices_] == [(rule, 1)]
    decide = nearest if rule == "nearest" else partial(discriminant, alpha=None)
    assert factors(model, X[60:], decide(X[60:], X[:60], y[:60], 2)) > 0


def test_auto_uses_the_discriminant_where_it_is_better():
    X, y = noisy_sets(600)
    scores = [rule(X[150:], X[:150], y[:150], 2) for rule in (discriminant, nearest)]
    accuracies = [np.mean(values.argmax(1) == y[150:]) for values in scores]
    assert accuracies[0] > accuracies[1] + 0.03
    model = AutoSubspaceClassifier(features={"as given": None}, random_state=0)
    weights = {row["rule"]: row["weight"] for row in model.fit(X[:150], y[:150]).choices_}
    assert weights["discriminant"] >= 0.3
    assert model.score(X[150:], y[150:]) > accuracies[1] + 0.03


def test_plain_subspaces_let_the_better_half_of_the_spaces_vote():
    X, y = noisy_sets(420)
    spaces = [np.eye(20)[:, start : start + 8] for start in (10, 0, 12, 2)]
    model = plain_auto(spaces, rules=["nearest"]).fit(X[:390], y[:390])
    chosen = [int(one[0].seed[-1]) for one in model.search_.committee_]
    assert sorted(chosen) == [1, 3]
    votes = [nearest(X[390:], X[:390], y[:390], 2, spaces[i]) for i in chosen]
    found = factors(model, X[390:], *votes)
    assert_allclose(found / found.sum(), [0.5, 0.5], atol=0.1)


def test_the_committee_takes_a_weaker_map_that_knows_what_the_best_does_not():
    X, y = noisy_sets(240)
    # Two maps tell class 0 from the others, and are the same. A noisier one tells 1 from 2.
    first = np.eye(3)[np.minimum(y, 1), None] + 0.1 * X[..., 10:13]
    second = np.eye(3)[y // 2, None] + 2.5 * X[..., 13:16]
    features = {
        "first": FunctionTransformer(lambda vectors: vectors[:, :3]),
        "twin": FunctionTransformer(lambda vectors: vectors[:, :3]),
        "second": FunctionTransformer(lambda vectors: vectors[:, 3:]),
    }
    X, model = np.dstack([first, second]), AutoSubspaceClassifier(features=features, random_state=0)
    assert model.fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.9
    used = {row["features"] for row in model.choices_ if row["weight"]}
    assert "second" in used and used & {"first", "twin"}


def test_auto_is_not_certain_after_a_few_easy_sets(data):
    model = plain_auto().set_params(search__n_components=5).fit(data.X, data.y)
    assert model.score(data.test, data.y_test) == 1
    assert 0.8 < model.predict_proba(data.test).max(1).mean() < 0.97


def test_auto_holds_out_a_group_together():
    (X, y), groups, seen = noisy_sets(36), np.arange(36) // 6, []

    def spy(training):
        seen.append(np.isclose(X[:, :1, 0], [values[0, 0] for values in training.sets]).any(1))
        return np.eye(20)

    plain_auto().set_params(search__seeds=[spy]).fit(X, y, groups=groups)
    counts = {count for mask in seen for count in np.bincount(groups, mask)}
    assert counts == {0, 6}


def test_auto_gives_a_map_of_noise_no_weight():
    X, y = noisy_sets(180)
    features = {
        "noise": FunctionTransformer(lambda vectors: vectors[:, 10:]),
        "signal": FunctionTransformer(lambda vectors: vectors[:, :10]),
    }
    model = plain_auto(features=features, rules=["discriminant"]).fit(X[:150], y[:150])
    rows = [(row["features"], row["weight"]) for row in model.choices_]
    assert rows == [("signal", 1), ("noise", 0)]
    assert model.score(X[150:], y[150:]) > 0.55


@pytest.mark.parametrize("rule", ["nearest", "discriminant"])
def test_auto_is_as_confident_as_it_is_right(rule):
    X, y = noisy_sets(900)
    probabilities = plain_auto(rules=[rule]).fit(X[:150], y[:150]).predict_proba(X[150:])
    accuracy = np.mean(probabilities.argmax(1) == y[150:])
    assert 0.5 < accuracy < 0.95
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize(
    ("shape", "n_maps"), [((7,), 4), ((300,), 3), ((6, 7), 9), ((6, 7, 3), 10), ((36,), 4)]
)
def test_auto_tries_the_maps_that_suit_the_data_under_both_rules(shape, n_maps):
    X = np.random.default_rng(0).random((6, 3, *shape))
    choices = AutoSubspaceClassifier(max_evaluations=3).fit(X, np.arange(6) % 2).choices_
    assert len({row["features"] for row in choices}) == n_maps
    assert len({(row["features"], row["rule"]) for row in choices}) == 2 * n_maps


def test_auto_gives_its_maps_no_labels():
    seen = []

    class Spy(FunctionTransformer):
        def fit(self, X, y=None):
            seen.append(y)
            return self

    plain_auto(features={"spy": Spy()}).fit(*noisy_sets(12))
    assert seen
    assert all(labels is None for labels in seen)
