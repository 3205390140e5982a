"""What a model states still holds after it has gained and lost classes."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evosub import AutoSubspaceClassifier as Auto
from evosub import EvolvedSubspaceClassifier as Evolved
from evosub import MutualSubspaceClassifier as Mutual
from evosub import SetError, load_digit_sets, load_model, save_model
from evosub.model.calibration import calibrate
from evosub.model.familiarity import Familiarity
from evosub.model.held_out import HeldOut
from evosub.search.validation import cross_validated


def planes(classes, n_each, seed, noise=2.0, n_rows=12):
    bases, rng = np.random.default_rng(0).normal(size=(20, 2, 12)), np.random.default_rng(seed)
    y = np.repeat(classes, n_each)
    signal = rng.normal(size=(len(y), n_rows, 2)) @ bases[y]
    return signal + noise * rng.normal(size=signal.shape), y


def quick(**settings):
    return Auto(max_evaluations=16, random_state=0, **settings)


def assert_promises_hold(model):
    X, y = planes(model.classes_, 600 // len(model.classes_), 9)
    probabilities, found = model.predict_proba(X), model.validation_
    accuracy = np.mean(model.classes_[probabilities.argmax(1)] == y)
    assert found["n_classes"] == len(found["recall"]) == len(model.classes_)
    assert found["low"] < accuracy < found["high"]
    assert probabilities.max(1).mean() == pytest.approx(accuracy, abs=0.08)
    assert np.mean(model.predict(X) == -1) == pytest.approx(0.2, abs=0.1)
    return accuracy


def test_the_share_and_the_probabilities_hold_through_many_updates(tmp_path):
    model = quick(false_rejection=0.2).fit(*planes([0, 1], 25, 1))
    with_two = assert_promises_hold(model)
    for label in range(2, 12):
        save_model(model.add(*planes([label], 25, label)), tmp_path / "m")
        model = load_model(tmp_path / "m")
    assert assert_promises_hold(model) < with_two - 0.04
    assert_promises_hold(model.remove([0, 2, 3, 5, 6, 7, 9, 10]))


def test_an_update_does_not_bring_back_what_the_search_fitted_of_the_noise():
    estimates = []
    for state in range(4):
        X, y = np.random.default_rng(state).normal(size=(32, 8, 12)), np.arange(32) % 4
        model = Auto(max_evaluations=80, random_state=state).fit(X, y)
        estimates.append(model.remove(3).validation_["accuracy"])
    assert np.mean(estimates) == pytest.approx(1 / 3, abs=0.1)


def test_adding_and_removing_a_class_restores_the_estimate():
    model = quick().fit(*planes([1, 2, 3], 10, 1))
    before, sharpness = model.validation_, model.model_.sharpness
    model.add(*planes([5], 10, 2)).remove(5)
    assert model.validation_["wrong"] == before["wrong"] != []
    assert model.model_.sharpness == pytest.approx(sharpness, rel=1e-3)


def test_the_sets_of_the_fit_keep_the_familiarity_that_they_had_when_held_out():
    model = quick().fit(*planes([1, 2, 3], 10, 1))
    before = model.model_.familiarity.known
    assert_allclose(model.add(*planes([5], 10, 2)).remove(5).model_.familiarity.known, before, 1e-3)


def test_a_method_that_does_not_search_loses_its_accuracy_in_an_update():
    X, y = planes([0, 1, 2], 4, 1)
    model = Mutual(2).fit(X, y)
    model.model_.validation = cross_validated(model, X)
    assert model.validation_["n_sets"] == 12
    assert model.remove(2).validation_ is None


def test_the_threshold_and_the_confidence_rise_with_what_the_folds_lacked():
    model = quick().fit(*planes(range(10), 2, 1)).model_
    least, sharpness, held = model.least_familiarity(0.2), model.sharpness, model.held_out
    assert held.gains == pytest.approx(np.sqrt((2 + 40) / (2 + 20)))
    calibrate(model, replace(held, gains=np.ones(20)), True, None)
    assert model.least_familiarity(0.2) < least
    assert sharpness == pytest.approx(held.gains[0] * model.sharpness)


def test_classes_with_one_set_of_photos_are_measured_in_thirds(tmp_path):
    train, test = load_digit_sets(n_sets=1, train_size=9, test_size=3)
    save_model(quick().fit(train.sets[:3], train.labels[:3]), tmp_path / "m")
    model = load_model(tmp_path / "m").add(train.sets[3:6], train.labels[3:6])
    found = model.add(train.sets[6:], train.labels[6:]).validation_
    assert (found["n_sets"], found["n_predictions"]) == (10, 30)
    assert found["accuracy"] == pytest.approx(model.score(test.sets, test.labels), abs=0.15)
    assert model.remove([0, 4]).validation_["recall"].keys() == {1, 2, 3, 5, 6, 7, 8, 9}
    second = test.sets[int(np.argmax(test.labels == 1))]
    assert model.add([second], 1).validation_["n_predictions"] == 7 * 3 + 2


def test_removing_the_only_class_that_could_be_held_out_leaves_no_accuracy():
    X, y = planes([0, 1, 2, 2], 1, 1, n_rows=1)
    assert Evolved(max_evaluations=2).fit(X, y).remove(2).validation_ is None


def test_added_groups_are_held_out_whole():
    def people(first):
        X, who = planes(range(first, first + 8), 6, first, noise=0.3)
        return X, first + who % 2, who

    X, y, who = people(0)
    model = quick().fit(X, y, groups=who)
    X, y, who = people(8)
    found = model.add(X, y, groups=who).validation_
    assert found["n_groups"] == 16
    assert max(found["recall"][8], found["recall"][9]) < 0.8


def test_the_sets_of_the_fit_are_calibrated_again_if_it_had_validation_sets():
    X_val, y_val = planes([0, 1], 5, 2)
    model = Evolved(max_evaluations=8).fit(*planes([0, 1], 10, 1), X_val=X_val, y_val=y_val)
    assert model.validation_["n_sets"] == 10
    assert model.add(*planes([2], 10, 3)).validation_ is None
    assert len(model.model_.familiarity.known) == 30


@pytest.mark.parametrize("model", [Mutual(2), quick()], ids=["msm", "auto"])
def test_a_set_cannot_be_added_under_a_second_label(model):
    (X, y), new = planes([0, 1], 3, 1), planes([2], 2, 2)[0]
    model.fit(X, y, names=[*"abcdef"])
    with pytest.raises(
        SetError, match=r"set 1 is.* same as the training set 'e', whose label is 1"
    ):
        model.add([new[0], X[4].astype(np.float32)], 2)
    with pytest.raises(SetError, match=r"set 2 is.* same as set 0, whose label is 2"):
        model.add([*new, new[0]], [2, 2, 3])
    assert len(model.model_.labels) == 6


def test_a_set_that_is_added_again_does_not_test_itself():
    X, y = np.random.default_rng(0).normal(size=(24, 8, 12)), np.arange(24) % 3
    found = quick().fit(X, y).add(X, y).validation_
    assert (found["n_sets"], found["n_groups"]) == (48, 24)
    assert found["low"] < 0.45


@pytest.mark.parametrize(("n", "share"), [(6, 0.05), (12, 0.05), (60, 0.05), (60, 0.3)])
def test_few_held_out_sets_still_give_the_share(n, share):
    rng, ones, rejected = np.random.default_rng(0), np.ones(n), []
    for _ in range(200):
        signs = rng.normal(size=(n + 200, 1)) + 0.5 * rng.normal(size=(n + 200, 3))
        held = HeldOut(*[np.arange(n)] * 3, ones, signs[:n], ones, ones, ones)
        scale = Familiarity.of(held, ones)
        rejected.append(np.mean(scale(signs[n:]) < scale.least(share)))
    assert_allclose(np.mean(rejected), share, atol=0.02 + 0.1 * share)


def test_a_set_is_not_a_stranger_for_having_fewer_photos():
    train, test = load_digit_sets(n_sets=6, train_size=8, test_size=8)
    model = quick(false_rejection=0.1).fit(train.sets, train.labels)
    short = [images[:2] for images in test.sets]
    rejected = np.mean(model.predict(short) == -1)
    model.model_.familiarity.length = None
    assert rejected < np.mean(model.predict(short) == -1) - 0.1


def test_held_out_similarities_are_put_on_the_scale_of_the_final_space():
    def more_with_more_data(training):
        """It turns a shared offset down once it sees all the sets."""
        return np.diag([0.5 if len(training.sets) == 60 else 1, *[1] * 11])

    def shifted(n_each, seed):
        X, y = planes([0, 1, 2], n_each, seed, noise=1.0, n_rows=1)
        return np.abs(X) + 2 * np.eye(12)[0] * 3, y

    settings = {"seeds": [more_with_more_data], "n_components": 1, "population_size": 2}
    model = Evolved.paper(**settings, n_generations=0, false_rejection=0.1, random_state=0)
    model.set_params(initializer="every-niche", mutation=None).fit(*shifted(20, 1))
    assert np.mean(model.predict(shifted(200, 2)[0]) == -1) < 0.3


@pytest.mark.parametrize("reject_label", ["unknown", np.nan, 0.5, None])
def test_a_rejected_set_is_wrong_whatever_its_label(reject_label):
    X, y = planes([0, 1], 4, 1, noise=0.1)
    model = Mutual(2, threshold=0.9, reject_label=reject_label).fit(X, y)
    X[:2] = planes([5], 2, 1)[0]
    assert model.score(X, y) == 0.75
    assert model.score(X, y, sample_weight=[3, 3, *[1] * 6]) == 0.5
    assert model.set_params(threshold=2).score(X, y) == 0


@pytest.mark.parametrize("labels", [np.array([b"a", b"b"]), np.arange(2).astype("datetime64[D]")])
def test_labels_of_any_kind_are_saved_with_their_recall(labels, tmp_path):
    X, y = planes([0, 1], 3, 1)
    save_model(Evolved(max_evaluations=2).fit(X, labels[y]), tmp_path / "m")
    assert len(load_model(tmp_path / "m").validation_["recall"]) == 2


def test_a_threshold_of_nan_is_refused():
    X, y = planes([0, 1], 2, 1)
    with pytest.raises(ValueError, match="threshold must be a number"):
        Mutual(2, threshold=np.nan).fit(X, y).predict(X)
