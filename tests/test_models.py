import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from test_estimators import MODELS

from evosub import EachVector, MutualSubspaceClassifier, SubspaceClassifier, load_model, save_model
from evosub.model import plugin_records
from evosub.model.archive import read_archive, write_archive
from evosub.model.schema import read_predictor
from evosub.model.traits import Choice, Range
from evosub.search import parts

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    "model",
    [
        *MODELS.values(),
        make_pipeline(EachVector(Nystroem(n_components=20)), MutualSubspaceClassifier()),
    ],
)
def test_round_trip(data, tmp_path, model):
    model = clone(model).fit(data.X, data.y.astype(object))
    save_model(model, tmp_path / "m", preprocessing={"size": [4, 6]})
    loaded = load_model(tmp_path / "m")
    assert_array_equal(loaded.decision_function(data.test), model.decision_function(data.test))
    assert_array_equal(loaded.predict(data.test), model.predict(data.test))
    assert (repr(loaded), loaded.preprocessing_) == (repr(model), {"size": [4, 6]})


def test_vector_classifier_round_trip(tmp_path):
    save_model(SubspaceClassifier().fit(np.eye(2), [True, False]), tmp_path / "m")
    assert load_model(tmp_path / "m").predict([[1, 0]]).tolist() == [True]


def test_loading_needs_no_plugins(data, small, tmp_path, monkeypatch):
    model = small(fitness=lambda outcome: outcome.separation, mutation="rotate").fit(data.X, data.y)
    save_model(model, tmp_path / "m")
    monkeypatch.setattr(parts, "plugins", lambda kind: {})
    loaded = load_model(tmp_path / "m")
    assert_array_equal(loaded.class_scores(data.test), model.class_scores(data.test))
    assert_array_equal(loaded.space_, model.space_)
    assert (loaded.fitness, loaded.history_) == ("<lambda>", model.history_)


def test_a_failed_save_keeps_the_old_file(data, tmp_path):
    (tmp_path / "m").write_text("old")
    model = make_pipeline(EachVector(FunctionTransformer(np.abs)), MutualSubspaceClassifier())
    with pytest.raises(ValueError, match="cannot save FunctionTransformer"):
        save_model(model.fit(data.X, data.y), tmp_path / "m")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(data, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="device or a pipe"):
        save_model(MutualSubspaceClassifier().fit(data.X, data.y), tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_foreign_files_are_refused_and_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Touch()))
    np.savez(tmp_path / "objects.npz", header=np.array([Touch()]))
    (tmp_path / "short").write_bytes((STORED / "model-1.npz").read_bytes()[:-99])
    write_archive(tmp_path / "class", "model", 1, {"model": {"class": "Popen", "state": {}}})
    for name in "pickle", "objects.npz", "short", "class":
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()
    write_archive(tmp_path / "new", "model", 4, {})
    with pytest.raises(ValueError, match="has format 4"):
        load_model(tmp_path / "new")
    with pytest.raises(ValueError, match="checkpoint, not a model"):
        load_model(STORED / "checkpoint-1.npz")


@pytest.mark.parametrize("name", ["model-1", "model-1-auto"])
def test_stored_models_of_format_1_predict_as_they_did(name):
    model, then = load_model(STORED / f"{name}.npz"), np.load(STORED / "expected.npz")
    assert_allclose(model.class_scores(then["sets"]), then[name], atol=1e-3)


@dataclass
class Power:
    """A third party's feature map, with traits and a fitted field."""

    exponent: float = 1.0
    signs: tuple = (1, 1)
    mean: np.ndarray | None = None
    _cache: dict = field(default_factory=dict)
    traits: ClassVar = {"exponent": Range(0.5, 2), "signs": Choice(((1, -1), (1, 1)))}

    def fit(self, sets, y=None):
        self.mean, self._cache = np.concatenate(sets).mean(0), {"code": print}
        return self

    def transform(self, sets):
        return [np.sign(v) * np.abs(v - self.mean) ** self.exponent for v in sets]


@pytest.fixture
def installed(monkeypatch):
    """The entry points of an installed package that offers Power."""
    point = SimpleNamespace(module=__name__, load=lambda: Power, dist=SimpleNamespace(name="acme"))
    points, real = {"power": [point]}, plugin_records.plugins
    monkeypatch.setattr(
        plugin_records, "plugins", lambda kind: points if kind == "features" else real(kind)
    )
    return points


def test_all_that_a_search_found_comes_back(data, small, tmp_path, installed):
    def adapt(individual, rng):
        individual.steps = {1: (rng.random(), np.arange(2))}
        individual.code = print
        return individual

    model = small(
        features={"a": Power(), "b": Power(), "plain": None},
        rules=["nearest", "discriminant"],
        weighted=True,
        committee=8,
        fitness=["margin", lambda outcome: -outcome.n_genes],
        mutation=adapt,
    ).fit(data.X, data.y)
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert_array_equal(loaded.class_scores(data.test), model.class_scores(data.test))
    assert_array_equal(read_predictor(tmp_path / "m")[0].scores(data.X), model.class_scores(data.X))
    for name in ["votes_", "history_", "lineage_", "operators_", "n_evaluations_", "stop_reason_"]:
        assert getattr(loaded, name) == getattr(model, name)
    for name in "committee_", "population_", "front_":
        for was, now in zip(getattr(model, name), getattr(loaded, name), strict=True):
            assert (now, now.traits, now.key) == (was, was.traits, was.key)
            assert (now.fitness.values, now.pool.traits) == (was.fitness.values, was.pool.traits)
            np.testing.assert_equal(getattr(now, "steps", None), getattr(was, "steps", None))
    assert_array_equal(loaded.held_out_.margins, model.held_out_.margins)
    assert_array_equal(loaded.space_, model.space_)
    assert type(loaded.features["a"]) is Power


def test_galleries_share_their_sets_and_plugins_are_named(data, small, tmp_path, installed):
    model = small(features={"a": Power(), "b": Power()}, committee=4, rules=["nearest"])
    model.fit(data.X, data.y).model_.members += clone(model).fit(data.X, data.y).model_.members
    save_model(model, tmp_path / "m")
    record = read_archive(tmp_path / "m", "model", 3)["estimator"]["fitted"]["model"]
    assert [one["collection"] for one in record["galleries"]] == [0] * len(model.model_.members)
    (collection,) = record["collections"]
    assert_allclose(collection["vectors"], np.concatenate(data.X), rtol=1e-6)
    assert list(record["galleries"][0]["features"]["fields"]) == ["exponent", "signs", "mean"]
    model.model_.members[0].gallery.features.forgotten = 1
    with pytest.raises(ValueError, match="'forgotten' would be lost"):
        save_model(model, tmp_path / "m")
    installed.clear()
    with pytest.raises(ValueError, match=r"'power' of evosub\.features; install the package acme"):
        load_model(tmp_path / "m")
    with pytest.raises(ValueError, match=r"cannot save Power.*register"):
        save_model(model, tmp_path / "m")


@pytest.mark.parametrize(
    ("place", "key", "spoil"),
    [
        ("galleries", "energies", lambda old: old[:, :1]),
        ("galleries", "bases", lambda old: old[1:]),
        ("galleries", "directions", lambda old: old[1:]),
        ("galleries", "directions", lambda old: old[:, 1:]),
        ("members", "space", lambda old: old | {"weights": old["weights"][1:]}),
        ("members", "space", lambda old: old | {"columns": old["columns"] - 1}),
        ("members", "dimension", lambda old: -1),
        ("members", "learned", lambda old: np.ones((2, 3))),
        (None, "labels", lambda old: old + 1),
    ],
)
def test_arrays_that_do_not_fit_are_refused(data, tmp_path, place, key, spoil):
    save_model(MutualSubspaceClassifier(space="gds").fit(data.X, data.y), tmp_path / "m")
    content = read_archive(tmp_path / "m", "model", 3)
    record = content["estimator"]["fitted"]["model"]
    record = record[place][0] if place else record
    record[key] = spoil(record[key])
    write_archive(tmp_path / "m", "model", 3, content)
    for read in load_model, read_predictor:
        with pytest.raises(ValueError, match="m is damaged"):
            read(tmp_path / "m")
