from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from evosub import AutoSubspaceClassifier, load_model, save_model
from evosub.testing import check_features
from evosub_plugins.image_maps import Colours, Edges, Light, Pixels, Textures
from evosub_plugins.vector_maps import Centred

UNLIT = [partial(Edges, unlit=True), partial(Textures, unlit=True)]
MAPS = [Pixels, Light, Edges, Textures, Colours, *UNLIT]
each_map = pytest.mark.parametrize("kind", MAPS)
SHAPES = [(16, 16), (12, 40), (6, 6), (24, 18, 3), (7, 90, 3)]


def photos(shape, n_sets=4, seed=0):
    """Sets of three smooth random pictures, with values from 0 to 255."""
    noise = np.random.default_rng(seed).normal(size=(n_sets, 3, *shape))
    smooth = gaussian_filter(noise, 1, axes=(2, 3))
    return 255 * (smooth - smooth.min()) / np.ptp(smooth)


def distance(fitted, one, other):
    return np.linalg.norm(np.subtract(*fitted.transform([one[None], other[None]])))


@each_map
@given(st.sampled_from(SHAPES), st.floats(-6, 6))
def test_each_images_brightness_changes_nothing(kind, shape, power):
    sets = photos(shape)
    fitted, dimmed = kind().fit(sets), sets.copy()
    dimmed[:, 1] *= 10**power
    assert_allclose(fitted.transform(dimmed), fitted.transform(sets), atol=2e-3)


@each_map
@pytest.mark.parametrize("shape", SHAPES)
def test_a_noisy_copy_is_nearest_to_its_original(kind, shape):
    sets = photos(shape)
    fitted = kind().fit(sets)
    noisy = np.uint8((sets + np.random.default_rng(1).normal(size=sets.shape)).clip(0, 255))
    clean, found = (np.concatenate(fitted.transform(one)) for one in (sets, noisy))
    assert_array_equal(np.linalg.norm(found[:, None] - clean, axis=2).argmin(1), np.arange(12))


@each_map
@pytest.mark.parametrize("shape", [(16, 16), (24, 18, 3)])
def test_blank_images_give_one_finite_vector(kind, shape):
    blank = np.array([np.full(shape, level, np.uint8) for level in (0, 40, 255)])
    assert np.isfinite(kind().fit([blank, blank]).transform([blank])).all()
    (vectors,) = kind().fit(photos(shape)).transform([blank])
    assert np.isfinite(vectors).all() and vectors.any(1).all()
    assert_allclose(vectors[1], vectors[2], atol=1e-2)


@each_map
@pytest.mark.parametrize("shape", [(70, 80), (12, 10, 3)])
def test_an_image_is_mapped_alike_in_any_company(kind, shape):
    sets = photos(shape, 7)
    fitted = kind().fit(sets)
    together = fitted.transform([1e6 * sets[0, :1], *sets])[1:]
    alone = [[fitted.transform([image[None]])[0][0] for image in one] for one in sets]
    assert_allclose(together, alone, atol=1e-4)


@each_map
def test_flat_vectors_pass_for_square_images(kind):
    sets = photos((16, 16))
    flat = sets.reshape(4, 3, -1)
    assert_array_equal(kind().fit(flat).transform(flat), kind().fit(sets).transform(sets))
    with pytest.raises(ValueError, match="needs images"):
        kind().fit(flat[..., 1:])


@pytest.mark.parametrize("kind", [*MAPS, Centred])
def test_it_keeps_the_contract_of_a_feature_map(kind):
    check_features(kind(), photos((12, 14, 3), 8), np.arange(8) % 2)


def test_pixels_keep_a_small_picture_as_it_is():
    (pictures,) = photos((8, 9), 1)
    expected = pictures / pictures.max((1, 2), keepdims=True)
    assert_allclose(Pixels(side=20).vectors(pictures), expected.reshape(3, -1), atol=1e-6)


def test_light_takes_out_a_lamp_at_the_side():
    sets = photos((32, 32))
    one, other = sets[0, :2]
    lit = one * np.linspace(0.15, 1, 32)
    light, pixels = (
        distance(fitted, one, lit) / distance(fitted, one, other)
        for fitted in (Light().fit(sets), Pixels().fit(sets))
    )
    assert light < 0.5 < 1 < pixels


@pytest.mark.parametrize(("signed", "bins"), [(True, [0, 2, 4, 6]), (False, [0, 4, 0, 4])])
def test_a_ramp_falls_in_the_bin_of_its_direction(signed, bins):
    ramp = np.tile(np.arange(16.0), (16, 1))
    vectors = Edges(2, 8, signed).vectors(np.array([np.rot90(ramp, -i) for i in range(4)]))
    histograms = vectors.reshape(4, 8, -1).sum(2)
    assert_allclose(histograms / histograms.sum(1, keepdims=True), np.eye(8)[bins], atol=2e-3)


def test_textures_in_one_cell_know_a_pattern_wherever_it_is():
    stripes = np.tile(1.0 + (np.arange(24) % 4 < 2), (24, 1))
    fitted = Textures(cells=1).fit(photos((24, 24)))
    moved = distance(fitted, stripes, np.roll(stripes, 2, axis=1))
    assert moved < 0.2 * distance(fitted, stripes, stripes.T)


def test_colours_tell_hues_that_edges_cannot():
    sets = photos((16, 16, 3))
    red = sets[0, 0] * [1, 0.5, 0.5]
    other_red, green = sets[1, 0] * [1, 0.5, 0.5], red[..., [1, 0, 2]]
    colours = Colours().fit(sets)
    assert distance(colours, red, other_red) < 0.5 * distance(colours, red, green)
    assert distance(Edges().fit(sets), red, green) < 1e-3


@pytest.mark.parametrize("shape", [(12, 16), (12, 16, 3)])
@pytest.mark.parametrize("alone", [False, True])
def test_an_auto_on_images_is_saved_whole(tmp_path, shape, alone):
    y = np.arange(16) % 2
    X = photos(shape, 2)[y] + 0.5 * photos(shape, 16, seed=1)
    for features in [{"it": kind()} for kind in MAPS] if alone else [None]:
        model = AutoSubspaceClassifier(features=features, max_evaluations=30, random_state=0)
        save_model(model.fit(X[:8], y[:8]), tmp_path / "model")
        loaded = load_model(tmp_path / "model")
        assert_array_equal(loaded.predict_proba(X[8:]), model.predict_proba(X[8:]))
        assert loaded.choices_ == model.choices_
    assert alone or loaded.score(X[8:], y[8:]) == 1
