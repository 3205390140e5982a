"""Recordings of other lengths, sensors at rest, loud channels, and classes with few sets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from evosub import AutoSubspaceClassifier as Auto
from evosub import EvolvedSubspaceClassifier as Evolved
from evosub import Outcome, SetError, load_digit_sets, load_model, save_model
from evosub.cli import main
from evosub.geometry.kinds import are_images
from evosub.model.balance import even_weights, shortfalls, tilt_for
from evosub.model.long_sets import Stretches
from evosub_plugins import Windows

Y = np.arange(30) % 3


def waves(y, n_rows, seed, noise=0.2, rates=(0.12, 0.24, 0.48)):
    rng, angles = np.random.default_rng(seed), np.outer(np.take(rates, y), np.arange(n_rows))
    clean = np.sin(angles[..., None] + rng.uniform(0, 7, (len(y), 1, 2)))
    return clean + noise * rng.normal(size=clean.shape)


def bursts(y, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(y), n_rows, 2))
    for rows, label, start in zip(X, y, rng.integers(n_rows - 8, size=len(y))):
        rows[start : start + 8, 0] += 10 * label
    return X


@pytest.fixture(scope="module")
def timed():
    model = Auto(features={"timed": Windows()}, max_evaluations=12, random_state=0)
    return model.fit(waves(Y, 100, 0), Y)


@pytest.fixture(scope="module")
def alarm():
    return Auto(max_evaluations=24, random_state=0).fit(bursts(Y % 2, 100, 0), Y % 2)


@pytest.mark.parametrize("n_rows", [50, 145, 200, 1000])
def test_another_length_is_not_another_frequency(timed, n_rows):
    assert timed.score(waves(Y, n_rows, 1), Y) > 0.9


def test_a_long_recording_is_refused_only_if_its_stretches_differ(alarm):
    X = bursts([0, 0, 1], 1000, 1)
    assert alarm.predict(X[:2]).tolist() == [0, 0]
    with pytest.raises(SetError, match=r"set 2 has 1000 rows.*look like 1.*--window 100"):
        alarm.predict(X)
    assert alarm.similarity_matrix(X).shape == (3, 30)
    assert alarm.score_samples(X).shape == (3,)


@pytest.mark.parametrize(("preprocessing", "status"), [({}, 1), ({"set_size": 100}, 0)])
def test_a_model_of_pieces_gives_a_whole_recording_one_label(
    alarm, tmp_path, preprocessing, status
):
    save_model(alarm, tmp_path / "m", preprocessing=preprocessing | {"features": [*"xy"]})
    pd.DataFrame(bursts([1], 1000, 1)[0], columns=[*"xy"]).to_csv(tmp_path / "a.csv", index=False)
    line = ["predict", str(tmp_path / "m"), str(tmp_path / "a.csv"), "--set-size=0"]
    assert main(line) == status


@given(st.integers(1, 400), st.integers(1, 40))
def test_stretches_leave_no_row_out(n_rows, usual):
    cut = Stretches([np.arange(n_rows)[:, None]], [usual])
    assert set(np.concatenate(cut.sets).ravel()) == set(range(n_rows))
    assert {*map(len, cut.sets)} == {usual if n_rows > 1.5 * usual else n_rows}


def test_an_outlier_among_lengths_that_vary_widely_is_still_one_thing():
    cut = Stretches([np.ones((220, 1)), np.ones((2000, 1))], [*range(20, 100)])
    assert cut.counts[0] == 1 < cut.counts[1]


@pytest.mark.parametrize("kind", [Auto, Evolved])
@pytest.mark.parametrize("amplitudes", [(0, 0), (0, 1), (6, 6)])
def test_a_sensor_that_moves_much_less_or_more_is_a_stranger(kind, amplitudes, tmp_path):
    postures = np.array([[9, 0], [0, 9], [9, 9]])[Y, None]

    def recordings(amplitudes, seed):
        rng = np.random.default_rng(seed)
        moves = waves(0 * Y, 60, seed, noise=0) * np.multiply(amplitudes, 0.05)
        return postures + rng.normal(0, 0.5, (30, 1, 2)) + moves + rng.normal(0, 1e-3, moves.shape)

    model = kind(max_evaluations=12, false_rejection=0.05, random_state=0)
    save_model(model.fit(recordings((1, 1), 0), Y), tmp_path / "m")
    model, odd = load_model(tmp_path / "m"), recordings(amplitudes, 1)
    assert np.mean(model.predict(odd) == -1) == 1
    assert np.mean(model.predict(recordings((1, 1), 1)) == -1) < 0.2
    if kind is Auto:
        assert model.predict_proba(odd).max(1).mean() < 0.8


def test_loud_channels_of_noise_do_not_drown_the_others():
    def noisy(seed):
        noise = 1000 * np.random.default_rng(seed).normal(size=(30, 80, 2))
        return np.concatenate([waves(Y, 80, seed), noise], 2)

    model = Auto(features={"w": Windows(order="local")}, max_evaluations=1, random_state=0)
    assert model.fit(noisy(0), Y).score(noisy(1), Y) > 0.9


def test_flat_vectors_are_images_only_if_their_values_show_it():
    pixels = [images.reshape(len(images), -1) for images in load_digit_sets()[0].sets]
    noise = np.random.default_rng(0).normal(size=(10, 50, 64))
    assert are_images(pixels)
    assert not any(map(are_images, [noise, noise.cumsum(1), gaussian_filter1d(noise, 4, axis=2)]))
    choices = Auto(max_evaluations=1).fit(pixels, np.arange(len(pixels)) % 2).choices_
    assert {"edges", "windows"} <= {row["features"] for row in choices}


@pytest.mark.parametrize("added", [False, True])
def test_a_class_with_few_sets_is_not_outvoted(added):
    def draw(y, seed):
        return waves(y, 40, seed, noise=0.8, rates=(0.5, 0.6, 1.5))

    y, balanced = np.repeat([0, 2, 1], [120, 120, 4]), np.arange(200) % 2
    model, n = Auto(max_evaluations=32, random_state=0), 240 if added else 244
    model.fit(draw(y, 0)[:n], y[:n])
    if added:
        model.add(draw(y, 0)[n:], y[n:])
    right = model.predict(draw(balanced, 1)) == balanced
    assert min(right[::2].mean(), right[1::2].mean()) > 0.6


def test_only_a_search_with_weighted_subspaces_makes_up_for_small_classes():
    y = np.repeat([0, 1], [64, 4])
    for weighted, weight in (True, 8.5), (False, 1):
        evaluator = Evolved(weighted=weighted).evaluator(waves(y, 10, 0), y)
        (outcome,) = evaluator.outcomes([evaluator.pool.individual(evaluator.pool.genes("ridge"))])
        assert outcome.balanced()[1].max() == pytest.approx(weight)


def test_the_tilt_puts_the_border_halfway_between_two_classes():
    targets = np.repeat([0, 1], [100, 4])
    scores, lifts = np.array([[1, 0], [0.6, 0.4]])[targets], shortfalls(targets)
    tilted = scores + tilt_for(scores, targets, lifts) * lifts
    assert (tilted[:, 0] - tilted[:, 1])[[0, -1]] == pytest.approx([0.4, -0.4])


def test_a_small_class_that_is_like_one_other_does_not_capture_the_rest():
    targets, rng = np.repeat([0, 1, 2, 3], [80, 80, 80, 4]), np.random.default_rng(0)
    scores, lifts = np.eye(4)[targets % 3] + rng.normal(0, 0.1, (244, 4)), shortfalls(targets)
    tilted = scores + tilt_for(scores, targets, lifts) * lifts
    assert np.mean(tilted.argmax(1)[80:240] == targets[80:240]) > 0.95


def test_the_margin_fitness_sees_that_the_scores_separate_a_small_class():
    targets, rng = np.repeat([0, 1], [100, 4]), np.random.default_rng(0)

    def fitness(rare):
        scores = np.array([[1, 0], rare])[targets] + rng.normal(0, 0.1, (104, 2))
        return Outcome(scores, targets, np.arange(2), 1, _lifts=shortfalls(targets)).separation

    assert fitness([0.6, 0.4]) > 2 > 0.5 > fitness([1, 0])


@given(st.lists(st.integers(1, 200), min_size=2, max_size=5))
def test_only_a_marked_imbalance_is_made_up_for(counts):
    targets = np.repeat(np.arange(len(counts)), counts)
    totals, factors = np.bincount(targets, even_weights(targets)), max(counts) / np.array(counts)
    assert not shortfalls(targets)[factors < 4].any()
    assert totals[factors >= 16] == pytest.approx(totals.max())
