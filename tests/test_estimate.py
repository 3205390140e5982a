"""The held-out accuracy comes from sets that no choice has seen, and its interval holds."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from evosub import AutoSubspaceClassifier as Auto
from evosub import EvolvedSubspaceClassifier as Evolved
from evosub.model.accuracy import effective_size, grown, summary, wilson
from evosub.model.held_out import HeldOut, measured_on
from evosub.search import estimate
from evosub_plugins import Ridge

QUICK = {"population_size": 12, "max_evaluations": 60}
SEARCHES = {
    "auto": lambda: Auto(max_evaluations=40),
    "plain": lambda: Evolved(weighted=False, **QUICK),
    "accuracy": lambda: Evolved(fitness="accuracy", **QUICK),
    "paper": lambda: Evolved.paper(fitness="accuracy", mutation="rescale", **QUICK),
}


def planes(y, seed, n_rows=10, noise=0.5):
    bases, rng = np.random.default_rng(0).normal(size=(9, 2, 12)), np.random.default_rng(seed)
    signal = rng.normal(size=(len(y), n_rows, 2)) @ bases[y]
    return signal + noise * rng.normal(size=signal.shape)


def held(targets, predicted, labels=None, **changes):
    """The summary of these results, for a model that has just those sets or else `labels`."""
    n, ones = len(targets), np.ones(len(targets))
    arrays = {"owners": np.arange(n), "groups": np.arange(n), "kept": ones, "gains": ones}
    arrays |= {"size": ones, "signs": np.zeros((n, 3)), "votes": np.eye(3)[predicted]}
    labels = np.array(targets if labels is None else labels)
    model = SimpleNamespace(labels=labels, classes=np.array([*"abc"]), activity=None, name=str)
    return summary(model, HeldOut(targets=np.array(targets), **arrays | changes))


@pytest.mark.parametrize("name", SEARCHES)
def test_on_noise_the_estimate_is_chance_although_the_search_fits_it(name):
    estimates, fitted, n_missed = [], [], 0
    for state in range(6):
        X, y = np.random.default_rng(state).normal(size=(24, 8, 12)), np.arange(24) % 3
        model = SEARCHES[name]().set_params(random_state=state).fit(X, y)
        outcome = getattr(model, "search_", model).held_out_
        estimates.append(model.validation_["accuracy"])
        fitted.append(np.mean(outcome.y_pred == outcome.y_true))
        n_missed += not model.validation_["low"] <= 1 / 3 <= model.validation_["high"]
    assert np.mean(estimates) == pytest.approx(1 / 3, abs=0.09)
    assert np.mean(fitted) > np.mean(estimates) + 0.07
    assert n_missed <= 1


@pytest.mark.parametrize("how", ["sets", "groups", "only sets", "validation sets"])
def test_no_short_search_sees_a_row_that_it_is_tested_on(how, monkeypatch):
    y = np.arange(3 if how == "only sets" else 18) % 3
    groups = np.arange(18) // 3 if how == "groups" else None
    more = {"X_val": planes(y, 2), "y_val": y} if how == "validation sets" else {"groups": groups}
    within, pairs = estimate._within, []

    def rows(pieces):
        if groups is not None:
            return {groups[i] for i, _ in pieces}
        return {(i, row) for i, some in pieces for row in (range(10) if some is None else some)}

    def spy(evaluator, fold):
        inner = within(evaluator, fold)
        seen = [piece for split in inner.scorer.plan.splits for side in split for piece in side]
        pairs.append((rows(seen), rows(fold.splits[0].queries)))
        return inner

    monkeypatch.setattr(estimate, "_within", spy)
    Evolved(max_evaluations=4, random_state=0).fit(planes(y, 1), y, **more)
    assert len(pairs) == {"only sets": 3, "validation sets": 1}.get(how, 5)
    assert all(seen and tested and not seen & tested for seen, tested in pairs)


def test_a_warm_start_that_has_seen_the_sets_does_not_reach_the_estimate(data, small):
    def fitness(outcome):
        seen.append((len(outcome.targets), hasattr(outcome.individual, "warm")))
        return outcome.separation

    seen, one = [], small().fit(data.X, data.y).best_
    one.warm = True
    small(initializer=[one], fitness=fitness, n_generations=0).fit(data.X, data.y)
    assert set(seen) == {(12, True), (12, False), (9, False)}


def test_a_search_that_ends_badly_does_not_claim_what_short_ones_achieve():
    y = np.arange(30) % 3
    X, model = planes(y, 1), Evolved.paper(population_size=2, n_generations=0, random_state=0)
    pool = model.evaluator(X, y).pool
    model.set_params(initializer=[pool.individual(pool.genes("omsm")[:1])] * 2).fit(X, y)
    assert model.validation_["accuracy"] == pytest.approx(model.score(planes(y, 2), y), abs=0.15)
    assert model.validation_["accuracy"] < 0.6


def test_the_short_searches_score_half_as_many_candidates():
    calls, y = [], np.arange(30) % 3
    model = Evolved.paper(mutation="rescale", population_size=5, max_evaluations=200)
    model.set_params(fitness=lambda outcome: calls.append(1) or outcome.separation, random_state=0)
    assert (model.fit(planes(y, 1), y).n_evaluations_, len(calls)) == (200, 300)


def test_a_part_that_fails_on_a_fold_costs_the_estimate_and_not_the_fit():
    def needy(training):
        assert len(training.sets) > 15, "too few"
        return Ridge()(training)

    y = np.arange(30) % 3
    with pytest.warns(UserWarning, match="not estimated.*too few"):
        model = Evolved(seeds=[needy], max_evaluations=4).fit(planes(y, 1), y)
    assert model.validation_ is None
    assert model.score(planes(y, 2), y) > 0.9


def test_a_chosen_individual_states_no_accuracy(data, small):
    model = small().fit(data.X, data.y)
    assert model.classifier(model.best_, data.X, data.y).validation_ is None


def test_a_bad_label_is_named_and_lowers_its_classes_recall():
    y, names = np.arange(30) % 3, [f"s{i}" for i in range(30)]
    X, y[7] = planes(y, 1), 2
    found = Auto(max_evaluations=12, random_state=0).fit(X, y, names=names).validation_
    assert (found["wrong"], found["confused"]) == ([["s7", 2, 1]], [[2, 1, 1]])
    assert found["recall"] == {0: 1, 1: 1, 2: pytest.approx(10 / 11)}
    assert found["measured"] == pytest.approx(29 / 30)


def test_sets_of_images_are_held_out_whole_and_the_rest_of_the_data_is_allowed_for():
    y, new = np.arange(18) % 9, np.arange(450) % 9
    train, test = (
        np.tile(planes(one, len(one), 4, 0.6), 3).reshape(-1, 4, 6, 6) for one in (y, new)
    )
    model = Evolved(max_evaluations=40, random_state=0).fit(train, y)
    found = model.validation_
    assert found["n_predictions"] == found["n_sets"] == 18
    assert found["measured"] + 0.05 < found["accuracy"]
    assert found["low"] < model.score(test, new) < found["high"]


def test_parts_of_one_recording_promise_nothing_about_the_next():
    y = np.arange(9)
    found = Auto(max_evaluations=8, random_state=0).fit(planes(y, 1, n_rows=60), y).validation_
    assert (found["measured"], found["n_predictions"]) == (1, 27)
    assert found["low"] == pytest.approx(1 / 9)


def test_a_new_set_may_be_harder_and_less_familiar_than_parts_of_the_only_one():
    def turning(start, n_views):
        """Views of nine objects, each of which changes a little from one view to the next."""
        steps = np.random.default_rng(0).normal(size=(9, 60, 6, 6))
        return (3 * steps[:, :1] + steps.cumsum(1))[:, start : start + n_views]

    y, model = np.arange(9), Evolved(max_evaluations=40, false_rejection=0.05, random_state=0)
    assert model.fit(turning(0, 12), y).validation_["low"] < 0.5 < model.validation_["measured"]
    assert np.mean(model.predict(turning(12, 12)) == -1) < 0.3


def test_two_vectors_of_each_class_are_enough():
    y = np.arange(3)
    assert Auto(max_evaluations=4).fit(planes(y, 1, n_rows=2), y).validation_["n_sets"] == 3


def test_large_data_is_measured_on_one_sample_of_its_sets():
    y = np.arange(900) % 3
    found = (
        Evolved(max_evaluations=2, random_state=0).fit(planes(y, 1, n_rows=3), y).model_.held_out
    )
    assert 200 <= len(found.owners) < 300
    assert set(found.owners) <= set(measured_on(y)) != set(range(900))


@pytest.mark.parametrize("rule", ["nearest", "discriminant"])
def test_large_folds_are_compared_in_blocks_with_the_same_result(rule, monkeypatch):
    y = np.arange(120) % 3
    model = Evolved.paper(rules=[rule], n_components=6, cv=2, max_evaluations=2, random_state=0)
    whole = model.fit(planes(y, 1), y).model_.held_out.votes
    monkeypatch.setattr("evosub.geometry.similarity.BLOCK", 2**12)
    monkeypatch.setattr("evosub.geometry.similarity.TILE", 2**6)
    np.testing.assert_allclose(model.fit(planes(y, 1), y).model_.held_out.votes, whole, atol=1e-3)


def test_the_interval_is_wilsons_for_somewhat_fewer_trials():
    found = held([0, 0, 0, 0, 1, 1, 1, 1, 2, 2], [0, 1, 0, 0, 1, 2, 2, 1, 2, 2])
    interval = binomtest(7, 10).proportion_ci(method="wilson")
    assert wilson(0.7, 10) == pytest.approx(interval, abs=1e-4)
    assert (found["low"], found["high"]) == pytest.approx(wilson(0.7, 8))
    assert found["accuracy"] == pytest.approx(0.7)
    assert found["confused"] == [["b", "c", 2], ["a", "b", 1]]


def test_groups_that_are_wholly_right_or_wrong_count_once():
    targets, groups = np.arange(60) % 3, np.arange(60) // 6
    found = held(targets, np.where(groups < 7, targets, (targets + 1) % 3), groups=groups)
    assert (found["low"], found["high"]) == pytest.approx(wilson(0.7, 8))
    assert (found["n_sets"], found["n_groups"]) == (60, 10)


def test_a_class_counts_by_its_training_sets_and_not_by_those_sampled():
    found = held([0, 1, 2], [0, 0, 0], labels=[0, 1, 2, *[0] * 7])
    assert found["measured"] == pytest.approx(0.8)


def test_the_interval_covers_the_mean_of_groups_that_differ():
    rng, groups, n_covered = np.random.default_rng(0), np.arange(200) // 20, 0
    for _ in range(400):
        right = rng.random(200) < rng.beta(3, 1, 10)[groups]
        low, high = wilson(right.mean(), effective_size(right, np.full(200, 0.005), groups))
        n_covered += low <= 0.75 <= high
    assert 0.93 < n_covered / 400 < 0.99


@given(st.floats(0, 1), st.floats(0.01, 0.5), st.floats(1, 3))
def test_more_data_never_lowers_the_estimate_or_lifts_chance(accuracy, chance, gain):
    assert accuracy - 1e-9 <= grown(accuracy, chance, gain) <= 1
    assert grown(chance, chance, gain) == chance
