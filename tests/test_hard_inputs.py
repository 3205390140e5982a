"""Short sets, other layouts, glitches and offsets give the right answer or a clear refusal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EachVector,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    load_model,
    save_model,
    similarity_matrix,
)

RULES = {
    "msm": MutualSubspaceClassifier(5),
    "cos4": MutualSubspaceClassifier(5, similarity="cos4"),
    "angle": MutualSubspaceClassifier(5, similarity="angle", n_angles=3),
    "ratio": MutualSubspaceClassifier(0.999),
    "omsm": MutualSubspaceClassifier(5, space="omsm"),
    "gds": MutualSubspaceClassifier(5, space="gds"),
    "discriminant": DiscriminantSubspaceClassifier(MutualSubspaceClassifier(5)),
    "paper": EvolvedSubspaceClassifier.paper(population_size=8, n_generations=1, random_state=0),
    "evolved": EvolvedSubspaceClassifier(n_generations=1, random_state=0),
    "auto": AutoSubspaceClassifier(random_state=0),
}


@pytest.fixture(params=RULES)
def model(request):
    return clone(RULES[request.param])


def bright_sets(n_each, random_state):
    """Like images, all vectors share one strong direction; each class adds three of its own."""
    patterns = np.random.default_rng(0).normal(size=(3, 3, 40))
    rng, y = np.random.default_rng(random_state), np.repeat(range(3), n_each)
    noise = 0.3 * rng.normal(size=(len(y), 12, 40))
    return list(8 + rng.normal(size=(len(y), 12, 3)) @ patterns[y] + noise), y


@pytest.mark.parametrize("kind", ["short", "still", "blank"])
def test_a_short_still_or_blank_set_captures_no_queries(model, kind):
    (X, y), (test, y_test) = bright_sets(3, 1), bright_sets(10, 2)
    extra = {"short": X[0][:1], "still": X[0][[0] * 12], "blank": np.full((12, 40), 8)}[kind]
    assert model.fit([*X, extra], [*y, 0]).score(test, y_test) == 1


@pytest.mark.parametrize("length", [1, 2])
def test_a_class_with_only_a_short_set_is_found_and_captures_nothing(model, length):
    (X, y), (test, y_test) = bright_sets(3, 1), bright_sets(10, 2)
    predicted = model.fit([*X[:6], X[6][:length]], y[:7]).predict(test)
    assert_array_equal(predicted[y_test < 2], y_test[y_test < 2])
    assert np.mean(predicted[y_test == 2] == 2) >= 0.8


def test_columns_are_matched_by_name(model, tmp_path):
    X, y = bright_sets(3, 1)
    frames = [pd.DataFrame(values).add_prefix("f") for values in X]
    expected = clone(model).fit(X, y).class_scores(X)
    save_model(model.fit([*frames[:-1], frames[-1].iloc[:, ::-1]], y), tmp_path / "m")
    for fitted in model, load_model(tmp_path / "m"):
        assert_allclose(fitted.class_scores([f.iloc[:, ::-1] for f in frames]), expected, atol=1e-3)
        with pytest.raises(ValueError, match="set 0 lacks the column 'f3'"):
            fitted.predict([frames[0].rename(columns={"f3": "g"})])


def test_columns_are_matched_by_name_in_pipelines_and_similarities():
    X, y = bright_sets(3, 1)
    frames = [pd.DataFrame(values).add_prefix("f") for values in X]
    turned = [frame.iloc[:, ::-1] for frame in frames]
    pipeline = make_pipeline(EachVector(Normalizer()), MutualSubspaceClassifier()).fit(frames, y)
    assert_allclose(pipeline.decision_function(turned), pipeline.decision_function(frames))
    assert_allclose(similarity_matrix(turned, frames), similarity_matrix(frames))


def test_images_of_another_shape_are_refused_but_flat_ones_pass(model):
    X, y = bright_sets(2, 1)
    images = [values.reshape(12, 5, 8) for values in X]
    assert_array_equal(model.fit(images, y).predict(X), y)
    with pytest.raises(ValueError, match=r"set 1 has images of shape \(8, 5\).*\(5, 8\)"):
        model.predict([images[0], images[1].mT])
    with pytest.raises(ValueError, match=r"set 5 has images of shape \(8, 5\)"):
        model.fit([*images[:5], images[5].mT], y)


def test_a_score_does_not_depend_on_the_other_sets_in_its_batch(model):
    rng, y = np.random.default_rng(0), np.arange(6) % 2
    images = rng.random((9, 12, 8, 8))
    images[8, 0, 0, 0] = 1e37
    model.fit(images[:6], y)
    together = model.class_scores([images[6], images[7, :1], images[8]])
    assert_allclose(together[0], model.class_scores([images[6]])[0], atol=1e-3)
    assert_allclose(together[1], model.class_scores([images[7, :1]])[0], atol=1e-3)


@pytest.mark.parametrize("function", [lambda rows: np.diff(rows, axis=0), lambda r: r - r.mean(0)])
def test_a_transformer_sees_one_set_at_a_time(function):
    X, _ = bright_sets(1, 1)
    for mapped, values in zip(EachVector(FunctionTransformer(function)).fit_transform(X), X):
        assert_allclose(mapped, function(values))


@pytest.mark.parametrize("fault", ["row", "value", "offset", "query"])
def test_glitches_and_offsets_do_not_ruin_auto(fault):
    rng, y = np.random.default_rng(0), np.repeat(range(3), 6)
    train, test = rng.normal(size=(2, 18, 20, 3)) + np.outer(1 + 0.3 * y, [10, 20, 30])[:, None]
    if fault == "offset":
        train, test = train + 1e10, test + 1e10
    else:
        {"row": train[0, 0], "value": train[0, 0, :1], "query": test[:, 0]}[fault][...] = 1e12
    assert AutoSubspaceClassifier(random_state=0).fit(train, y).score(test, y) == 1


def test_omsm_keeps_enough_directions_when_one_holds_nearly_all_the_energy():
    rng, y = np.random.default_rng(0), np.arange(6)
    X, test = 50 + rng.normal(size=(6, 1, 30)) + 0.1 * rng.normal(size=(2, 6, 8, 30))
    assert MutualSubspaceClassifier(1, space="omsm").fit(X, y).score(test, y) == 1


def test_subspaces_that_fill_their_space_are_refused():
    X, y = bright_sets(2, 1)
    with pytest.raises(ValueError, match="fills the whole space of 3 directions"):
        MutualSubspaceClassifier(3, space=np.eye(40)[:, :3]).fit(X, y)


@pytest.mark.parametrize("wrap", [lambda search: search, DiscriminantSubspaceClassifier])
def test_groups_reach_the_search_under_metadata_routing(wrap):
    X, y = bright_sets(4, 1)
    seen = []

    class Folds(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(set(groups))
            return super().split(X, y, groups)

    search = EvolvedSubspaceClassifier(n_generations=0, cv=Folds(2))
    pipeline = make_pipeline(EachVector(Normalizer()), wrap(search))
    with config_context(enable_metadata_routing=True):
        GridSearchCV(pipeline, {}, cv=GroupKFold(4)).fit(X, y, groups=np.arange(12) % 4)
    assert [*map(len, seen)] == [3, 3, 3, 3, 4]


def test_an_absurd_population_is_refused_at_once():
    with pytest.raises(ValueError, match="population_size"):
        EvolvedSubspaceClassifier(population_size=10**9).fit(*bright_sets(2, 1))
