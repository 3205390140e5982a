import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from evosub import AutoSubspaceClassifier, Choice, load_model, save_model
from evosub.testing import check_features
from evosub_plugins.windows import Windows

ORDERS = ["timed", "local", "none"]
each_order = pytest.mark.parametrize("order", ORDERS)
Y = np.arange(24) % 2


@st.composite
def maps(draw):
    """Any map that the search can reach."""
    order = draw(st.sampled_from(ORDERS))
    traits = {
        name: st.sampled_from(one.values)
        if isinstance(one, Choice)
        else st.floats(one.low, one.high)
        for name, one in Windows(order).traits.items()
    }
    return Windows(order, **draw(st.fixed_dictionaries(traits)))


def walks(lengths, n_features=2, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(n, n_features)).cumsum(0) for n in lengths]


def saws(n_features=1):
    """Rising and falling saw teeth, of ragged lengths. Only their order tells them apart."""
    rng = np.random.default_rng(0)
    teeth = [(rng.random() + np.arange(rng.integers(50, 70)) / 12.3) % 1 for _ in Y]
    sets = [one[:, None] + rng.normal(0, 0.05, (len(one), n_features)) for one in teeth]
    return [one[::-1] if label else one for one, label in zip(sets, Y)]


def scatters(fitted, sets):
    """All that a weighted subspace keeps of each set, at unit length."""
    rows = np.array([(one.T @ one).ravel() for one in fitted.transform(sets)], float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def gap(fitted, one, other):
    return np.linalg.norm(np.subtract(*scatters(fitted, [one, other])))


def accuracy(fitted, sets):
    """Of the nearest among the first half of the sets, on the second half."""
    rows = scatters(fitted, sets)
    return np.mean(Y[(rows[12:] @ rows[:12].T).argmax(1)] == Y[12:])


@pytest.mark.parametrize("length", [20, 300])
def test_single_vectors_are_the_same_in_any_order(length):
    one, other = sets = walks([length] * 2)
    fitted = Windows("none").fit(sets)
    assert gap(fitted, one, np.random.default_rng(0).permutation(one)) < 1e-3
    assert gap(fitted, one, other) > 0.1


def test_only_timed_windows_know_when_something_happens():
    early = np.exp(-(((np.arange(80) - 20) / 3) ** 2))[:, None]
    late = np.roll(early, 40)
    timed, local = (Windows(order, span=0, time=2).fit([early, late]) for order in ORDERS[:2])
    assert gap(local, early, late) < 1e-3 and gap(timed, early, late) > 0.1


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_windows_tell_rising_from_falling(n_features):
    sets = saws(n_features)
    assert accuracy(Windows("local", span=0.2).fit(sets[:12]), sets) == 1


def test_a_timed_sequence_may_be_played_as_slowly_as_a_training_set():
    fast, slow, other = (
        np.sin(turns * (np.arange(n)[:, None] + 0.5) / n)
        for turns, n in [(9, 60), (9, 150), (14, 60)]
    )
    fitted = Windows().fit([fast, other, slow])
    assert gap(fitted, fast, slow) < 0.1 * gap(fitted, fast, other)


def test_a_tap_is_the_mean_of_its_stretch():
    ramp = np.arange(40.0)[:, None]
    fitted = Windows("local", taps=3, span=0).fit([ramp])
    values = fitted._windows([ramp])[0] * ramp.std() + ramp.mean()
    assert_allclose(values, (ramp + np.array([-1, 0, 1])).clip(0, 39), atol=1e-3)


@each_order
@pytest.mark.parametrize(
    ("traits", "change"),
    [({"set_mean": 1}, lambda x: x + 3), ({"set_mean": 1, "set_scale": 1}, lambda x: 2 * x + 1)],
)
def test_a_trait_removes_what_it_names(order, traits, change):
    sets = walks([30] * 4)
    gaps = [gap(Windows(order, **t).fit(sets), sets[0], change(sets[0])) for t in (traits, {})]
    assert gaps[0] < 0.05 * gaps[1]


@given(maps(), st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(1, 3))
def test_short_and_ragged_sets_are_mapped_alike_in_any_company(windows, lengths, n_features):
    fitted = windows.fit(walks(lengths, n_features))
    sets = walks([1, 2, *lengths, 200], n_features, seed=1)
    together = fitted.transform(sets)
    assert np.isfinite(together).all()
    assert_allclose(together, [fitted.transform([one])[0] for one in sets], atol=0.02)


@given(maps(), st.sampled_from([1e-8, 1e8]), st.sampled_from([0, 1e4]))
def test_units_and_offsets_change_nothing(windows, unit, offset):
    sets = walks([20, 25, 30])
    moved = [unit * (one + offset) for one in sets]
    assert_allclose(
        windows.fit(moved).transform(moved), windows.fit(sets).transform(sets), atol=0.01
    )


@given(maps())
def test_constant_sets_give_finite_vectors(windows):
    sets = [np.full((9, 2), 7.0), np.full((5, 2), 7.0)]
    assert np.isfinite(windows.fit(sets).transform(sets + walks([6]))).all()


@pytest.mark.parametrize("level", [0, 0.1, 1e9 + 0.1])
def test_a_constant_channel_does_no_harm(level):
    sets = [np.c_[one, np.full(len(one), level)] for one in saws()]
    assert accuracy(Windows("local", span=0.2, standardise=1).fit(sets[:12]), sets) == 1


@pytest.mark.parametrize("glitch", [-9999, 1e30])
def test_a_glitch_in_training_and_in_a_query_does_no_harm(glitch):
    sets = saws(2)
    for i in 0, 1, 14, 15:
        sets[i][20, 0] = glitch
    assert accuracy(Windows("local", span=0.2).fit(sets[:12]), sets) == 1


@each_order
def test_long_sets_need_little_memory(order):
    rng = np.random.default_rng(0)
    sets = [scale * rng.normal(size=(100_000, 4)) for scale in (1, 1, 2)]
    tracemalloc.start()
    fitted = Windows(order, span=0).fit(sets)
    mapped, peak = fitted.transform(sets), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * sum(one.nbytes for one in sets)
    assert max(map(len, mapped)) <= fitted.n_features
    assert gap(fitted, sets[0], sets[1]) < 0.5 * gap(fitted, sets[0], sets[2])


@each_order
def test_it_keeps_the_contract_of_a_feature_map(order):
    check_features(Windows(order))
    check_features(Windows(order), saws()[:8], Y[:8])


def test_an_unknown_order_is_refused():
    with pytest.raises(ValueError, match="timed, local or none"):
        Windows("any").fit(walks([5]))


@pytest.mark.parametrize("n_features", [1, 3])
def test_an_auto_on_sequences_is_saved_whole(tmp_path, n_features):
    sets = saws(n_features)
    model = AutoSubspaceClassifier(max_evaluations=30, random_state=0).fit(sets[:12], Y[:12])
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    # A loaded model maps its training sets again, perhaps on another number of BLAS threads.
    assert_allclose(loaded.predict_proba(sets[12:]), model.predict_proba(sets[12:]), atol=1e-6)
    assert loaded.choices_ == model.choices_ and loaded.score(sets[12:], Y[12:]) == 1
