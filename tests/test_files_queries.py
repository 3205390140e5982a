"""New data that is read with the preprocessing of the training data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

from evosub.files.loading import load_sets

SETS = np.random.default_rng(0).normal(size=(4, 6, 5))
LABELS = np.array(["a", "b", "a", "b"])
ROWS = pd.DataFrame(SETS.reshape(-1, 5)).add_prefix("f").assign(label=LABELS.repeat(6))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def remembered(path, **options):
    return json.loads(json.dumps(load_sets(path, **options).preprocessing))


@pytest.mark.parametrize("query", ["q.csv", "q.npz"])
def test_true_labels_never_form_the_sets(query):
    ROWS.assign(set=np.arange(4).repeat(6)).to_csv("d.csv", index=False)
    ROWS.to_csv("q.csv", index=False)
    np.savez("q", X=SETS.reshape(-1, 5), y=LABELS.repeat(6))
    options = remembered("d.csv")
    for size in (None, 4):
        with pytest.raises(ValueError, match=r"true labels.*--set-key"):
            load_sets(query, **options, set_size=size)
    data = load_sets(query, **options, set_size=6)
    np.testing.assert_allclose(data.sets, SETS)
    assert_array_equal(data.labels, LABELS)
    assert len(set(data.names)) == 4


def test_listing_the_features_does_not_group_by_label():
    ROWS.to_csv("q.csv", index=False)
    with pytest.raises(ValueError, match="--set-key"):
        load_sets("q.csv", features="f*")
    assert len(load_sets("q.csv", features="f*", set_key="label").sets) == 2


def test_axes_are_remembered_where_they_fit():
    np.savez("d", X=SETS.transpose(0, 2, 1), kind=LABELS)
    options = remembered("d.npz", axes="sfv", label_key="kind")
    np.savez("square", X=SETS[:, :5].transpose(0, 2, 1), kind=LABELS)
    square = load_sets("square.npz", **options)
    assert_array_equal(square.sets, SETS[:, :5])
    assert_array_equal(square.labels, LABELS)
    np.save("one", SETS[0].T)
    assert_array_equal(load_sets("one.npy", **options).sets, SETS[:1])
    np.save("usual", SETS)
    savemat("usual.mat", {"X": SETS.T, "y": [1, 2, 1, 2]})
    savemat("same.mat", {"X": SETS.transpose(0, 2, 1)})
    for path in ("d.npz", "usual.npy", "usual.mat", "same.mat"):
        assert_array_equal(load_sets(path, **options).sets, SETS)


@pytest.mark.parametrize("size", [None, 8])
def test_images_of_another_shape_are_not_stretched_unasked(size):
    for name, shape in {
        "d": (40, 30),
        "wide": (160, 90),
        "tall": (30, 40),
        "strip": (90, 30),
    }.items():
        Image.new("L", shape).save(f"{name}.png")
    np.save("turned", np.zeros((1, 2, 40, 30)))
    options = remembered("d.png", size=size)
    expected = load_sets("d.png", size=size).sets[0].shape[1:]
    assert load_sets("wide.png", **options).sets[0].shape[1:] == expected
    without = {name: value for name, value in options.items() if name != "aspect"}
    for path in ("tall.png", "strip.png", "turned.npy"):
        with pytest.raises(ValueError, match=r"another shape.*--aspect any"):
            load_sets(path, **options)
        assert load_sets(path, **without).sets[0].shape[1:] == expected


def test_a_nearly_square_array_that_is_transposed_is_refused():
    np.save("d", SETS[None])
    np.save("q", SETS[None].swapaxes(2, 3))
    with pytest.raises(ValueError, match=r"landscape.*portrait"):
        load_sets("q.npy", **remembered("d.npy"))


def test_training_on_both_orientations_admits_both(tmp_path):
    for name, shape in {"a": (40, 30), "b": (30, 40)}.items():
        (tmp_path / name).mkdir()
        Image.new("L", shape).save(f"{name}/1.png")
    assert [len(load_sets(name, **remembered(".")).sets) for name in "ab"] == [1, 1]
