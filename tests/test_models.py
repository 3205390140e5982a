import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from test_estimators import MODELS

from evosub import EachVector, MutualSubspaceClassifier, SubspaceClassifier, load_model, save_model
from evosub.model.archive import write_archive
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
    write_archive(tmp_path / "new", "model", 3, {})
    with pytest.raises(ValueError, match="has format 3"):
        load_model(tmp_path / "new")
    with pytest.raises(ValueError, match="checkpoint, not a model"):
        load_model(STORED / "checkpoint-1.npz")


@pytest.mark.parametrize("name", ["model-1", "model-1-auto"])
def test_stored_models_of_format_1_predict_as_they_did(name):
    model, then = load_model(STORED / f"{name}.npz"), np.load(STORED / "expected.npz")
    assert_allclose(model.class_scores(then["sets"]), then[name], atol=1e-3)
