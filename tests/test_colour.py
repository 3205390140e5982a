import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

from evosub import MutualSubspaceClassifier, compare, load_model, load_sets
from evosub.cli import main

RGB = np.random.default_rng(0).integers(0, 256, (2, 4, 8, 10, 3), dtype=np.uint8)
GREY = RGB[..., 0]
QUICK = ["--max-evaluations", "30", "--n-jobs", "1"]


def save(root, sets, names=("a", "b"), ending="png"):
    for name, pictures in zip(names, sets):
        (root / name).mkdir(parents=True)
        for i, picture in enumerate(pictures):
            Image.fromarray(picture).save(root / name / f"{i}.{ending}")
    return root


@pytest.mark.parametrize("options", [{}, {"colour": True}])
def test_channels_come_last_and_are_remembered(tmp_path, options):
    data = load_sets(save(tmp_path / "rgb", RGB), channels="auto", **options)
    assert_array_equal(data.sets, RGB)
    assert data.preprocessing["channels"] == "rgb"
    grey = load_sets(save(tmp_path / "grey", GREY), **data.preprocessing)
    assert_array_equal(grey.sets, np.stack([GREY] * 3, -1))


@pytest.mark.parametrize("noise", [0, 2])
def test_grey_stays_grey_however_it_is_stored(tmp_path, noise):
    stored = np.stack([GREY // 2, GREY // 2 + noise, GREY // 2], -1)
    root = save(tmp_path / "grey", [GREY[0], stored[1]])
    data = load_sets(root, channels="auto", size=6)
    assert_array_equal(data.sets, load_sets(root, size=6).sets, strict=True)
    assert load_sets(save(tmp_path / "rgb", RGB), **data.preprocessing).sets[0].shape == (4, 6, 6)


def test_one_coloured_image_is_enough(tmp_path):
    data = load_sets(save(tmp_path, [GREY[0], [*GREY[1, :3], RGB[1, 3]]]), channels="auto")
    expected = np.stack([GREY] * 3, -1)
    expected[1, 3] = RGB[1, 3]
    assert_array_equal(data.sets, expected)


def test_grey_is_not_charged_for_three_planes(tmp_path):
    limit = 1.5 * GREY.size / 1e9
    assert load_sets(save(tmp_path / "grey", GREY), channels="auto", max_memory=limit).sets
    with pytest.raises(ValueError, match="max_memory"):
        load_sets(save(tmp_path / "rgb", RGB), channels="auto", max_memory=limit)
    with pytest.raises(ValueError, match="must be grey, rgb or auto"):
        load_sets(tmp_path / "rgb", channels=3)


@pytest.mark.parametrize("axes", [None, "svhwr"])
@pytest.mark.parametrize("scale", [np.uint8(1), 1 / 255, np.uint16(257)])
def test_colour_arrays_and_grey_queries(tmp_path, scale, axes):
    np.savez(tmp_path / "rgb.npz", X=RGB * scale, y=[0, 1])
    data = load_sets(tmp_path / "rgb.npz", channels="auto", axes=axes)
    assert_allclose(data.sets, RGB * scale, rtol=1e-6)
    np.savez(tmp_path / "grey.npz", X=GREY * scale)
    tripled = np.stack([GREY * scale] * 3, -1)
    assert_allclose(load_sets(tmp_path / "grey.npz", **data.preprocessing).sets, tripled, rtol=1e-6)
    np.savez(tmp_path / "tripled.npz", X=tripled)
    assert_allclose(load_sets(tmp_path / "tripled.npz", channels="auto").sets, GREY * scale, 1e-6)


def test_matlab_colour_images(tmp_path):
    cells = np.empty(2, object)
    cells[:] = [one.transpose(1, 2, 3, 0) for one in RGB]
    savemat(tmp_path / "cells.mat", {"X": cells, "y": [1, 2]})
    assert_array_equal(load_sets(tmp_path / "cells.mat", channels="auto").sets, RGB)
    savemat(tmp_path / "array.mat", {"X": RGB.transpose(2, 3, 4, 1, 0), "y": [1, 2]})
    assert_array_equal(load_sets(tmp_path / "array.mat", channels="auto", axes="hwrvs").sets, RGB)


@pytest.mark.parametrize(("pixel", "expected"), [((200, 40, 90),) * 2, ((90, 90, 90), 90)])
def test_videos(tmp_path, pixel, expected):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 10, width=32, height=16)
        for _ in range(3):
            file.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 16), pixel))))
        file.mux(stream.encode())
    (frames,) = load_sets(tmp_path / "clip.mp4", channels="auto").sets
    assert frames.shape == (3, 16, 32, *np.shape(expected))
    assert_allclose(frames, np.broadcast_to(expected, frames.shape), atol=5)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Photos of discs in two colours of one brightness, and new ones in under half the light."""
    root, rng = tmp_path_factory.mktemp("parts"), np.random.default_rng(0)
    rows, columns = np.mgrid[:24, :32]

    def photo(colour, light):
        disc = np.hypot(rows - rng.uniform(9, 15), columns - rng.uniform(10, 22)) < rng.uniform(
            6, 9
        )
        scene = np.where(disc[..., None], colour, 170) * light * rng.uniform(0.9, 1.1)
        return np.uint8((scene + rng.normal(0, 3, scene.shape)).clip(0, 255))

    for part, light, n in ("train", 1, 4), ("dim", 0.4, 10):
        for label, colour in ("red", (170, 84, 90)), ("green", (70, 134, 90)):
            sets = [[photo(colour, light) for _ in range(5)] for _ in range(n)]
            save(root / part / label, sets, map(str, range(n)), "jpg")
    return root


@pytest.mark.parametrize("options", [[], ["--colour"]])
def test_parts_that_differ_only_in_colour_are_known_in_dimmer_light(parts, capsys, options):
    model = str(parts / "model")
    assert main(["fit", str(parts / "train"), "--model", model, *QUICK, *options]) == 0
    printed, loaded = " ".join(capsys.readouterr().out.split()), load_model(model)
    assert loaded.n_features_in_ == 24 * 32 * 3 and loaded.preprocessing_["channels"] == "rgb"
    assert "{weight:.0%} {description}".format(**loaded.choices_[0]) in printed
    assert main(["predict", model, str(parts / "dim")]) == 0
    assert "Accuracy: 100.0% (20 of 20 sets)" in capsys.readouterr().out
    Image.new("L", (64, 48), 90).save(parts / "grey.png")
    assert main(["predict", model, str(parts / "grey.png")]) == 0


@pytest.mark.parametrize("options", [["--channels", "grey", *QUICK], ["--method", "gds"]])
def test_grey_on_request_and_for_other_methods(parts, tmp_path, options):
    assert main(["fit", str(parts / "train"), "--model", str(tmp_path / "m"), *options]) == 0
    assert load_model(tmp_path / "m").n_features_in_ == 24 * 32


def test_compare_gives_colour_to_auto_alone(parts, monkeypatch, capsys):
    import evosub

    seen = {}

    def spy(estimators, data, **options):
        seen.update({name: view.sets[0].shape for name, view in options["views"].items()})
        seen.update(X=data.sets[0].shape, result=compare(estimators, data, **options))
        return seen["result"]

    monkeypatch.setattr(evosub, "compare", spy)
    command = ["compare", str(parts / "train"), "--method", "msm,auto", "--folds", "2"]
    assert main([*command, "--repeats", "1", *QUICK]) == 0
    assert [run.score for run in seen.pop("result").records if run.method == "auto"] == [1, 1]
    assert seen == {"X": (5, 24, 32), "auto": (5, 24, 32, 3)}


def test_a_view_reaches_its_method_only(data, tmp_path):
    methods = dict.fromkeys("ab", MutualSubspaceClassifier())
    noise = [np.random.default_rng(i).normal(size=(len(one), 7)) for i, one in enumerate(data.X)]

    def predictions(X, name, **options):
        runs = compare(methods, X, data.y, **options).records
        return [run.predicted for run in runs if run.method == name]

    viewed = {"views": {"b": noise}, "checkpoint": tmp_path / "runs"}
    assert predictions(data.X, "a", **viewed) == predictions(data.X, "a")
    assert predictions(data.X, "b", **viewed) == predictions(noise, "b") != predictions(data.X, "b")
    with pytest.raises(ValueError, match="the view of b"):
        predictions(data.X, "b", **viewed | {"views": {"b": data.X}})
    with pytest.raises(ValueError, match="as many sets and vectors"):
        predictions(data.X, "b", views={"b": noise[1:]})
    with pytest.raises(ValueError, match="'c' is not one of"):
        predictions(data.X, "b", views={"c": noise})
