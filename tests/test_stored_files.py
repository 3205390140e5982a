"""Files that earlier releases wrote open whole, and give the scores that they gave then."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from stored import samples

from evosub import Outcome, compare, load_model, save_model
from evosub.cli import summaries
from evosub.model.archive import read_archive, write_archive
from evosub_plugins import GA

STORED = Path(__file__).with_name("stored")


def unzipped(version, folder):
    with zipfile.ZipFile(STORED / f"format-{version}.zip") as archive:
        archive.extractall(folder)
    with np.load(folder / "expected.npz") as expected:
        return dict(expected)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("name", samples.models())
def test_a_model_scores_as_it_did_and_can_be_saved_again(tmp_path, name, version):
    then, queries = unzipped(version, tmp_path)[name], samples.data(name, 2)[0]
    model = load_model(tmp_path / name)
    scores = model.decision_function(queries)
    if (name, version) == ("ratio", 1):  # the rule has since stopped favouring small subspaces
        scores = model.similarity_matrix(queries).reshape(9, 3, 3).max(1)
    assert_allclose(scores, then, atol=1e-4)
    assert model.preprocessing_ == {"size": (6, 6)}
    save_model(model, tmp_path / "again")
    again = load_model(tmp_path / "again")
    assert_array_equal(again.decision_function(queries), model.decision_function(queries))
    assert (repr(again), vars(again).keys()) == (repr(model), vars(model).keys())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_settings_and_results_are_all_there(tmp_path, version):
    unzipped(version, tmp_path)
    mutual, rotated, auto = (load_model(tmp_path / name) for name in ("mutual", "rotated", "auto"))
    assert mutual.get_params() == samples.models()["mutual"].get_params()
    assert load_model(tmp_path / "mutual-space").space_.shape == (12, 12)
    weighted = False if version == 1 else "auto"
    assert (rotated.fitness, rotated.weighted, len(rotated.history_)) == (
        "own_fitness",
        weighted,
        4,
    )
    assert rotated.best_.fitness.values[0] == max(row["best"] for row in rotated.history_)
    assert rotated.space_.shape == (12, len(rotated.best_))
    assert sum(row["weight"] for row in auto.choices_) == pytest.approx(1)
    assert len(clone(auto).fit(*samples.data("auto")).classes_) == 3


@pytest.mark.parametrize("name", samples.searches())
def test_a_finished_search_of_format_1_gives_its_result(tmp_path, name):
    then = unzipped(1, tmp_path)
    model = samples.searches()[name].set_params(checkpoint=tmp_path / f"{name}.finished")
    for _ in "as format 1", "as rewritten":
        model.fit(*samples.data(name))
        assert [row["best"] for row in model.history_] == then[f"{name}.best"].tolist()
        scores = model.decision_function(samples.data(name, 2)[0])
        assert_allclose(scores, then[f"{name}.finished"], atol=1e-4)


@pytest.mark.parametrize("name", samples.searches())
def test_an_unfinished_search_of_format_1_goes_on(tmp_path, name):
    then = unzipped(1, tmp_path)[f"{name}.best"]
    model = samples.searches()[name].set_params(checkpoint=tmp_path / f"{name}.unfinished")
    history = model.fit(*samples.data(name)).history_
    assert [row["best"] for row in history[:2]] == then[:2].tolist()
    assert history[3]["best"] >= then[1]
    assert model.set_params(n_generations=5).fit(*samples.data(name)).history_[:4] == history


@pytest.mark.parametrize("version", [2, 3])
def test_an_unfinished_search_ends_as_it_did(tmp_path, version):
    then = unzipped(version, tmp_path)["paper.best"]
    model = samples.searches()["paper"].set_params(checkpoint=tmp_path / "paper.unfinished")
    assert_allclose([row["best"] for row in model.fit(*samples.data("")).history_], then, 1e-4)


def test_a_search_of_format_2_resumes_although_a_built_in_part_has_changed(tmp_path, monkeypatch):
    then = unzipped(2, tmp_path)["default.best"]
    monkeypatch.setattr(Outcome, "separation", property(lambda self: self.margins.mean()))
    monkeypatch.setattr(GA, "update", lambda self, candidates, search: candidates[::-1])
    model = samples.searches()["default"].set_params(checkpoint=tmp_path / "default.unfinished")
    for _ in "as format 2", "as rewritten":
        history = model.fit(*samples.data("")).history_
        assert (len(history), history[0]["best"]) == (4, pytest.approx(then[0]))


@pytest.mark.parametrize("name", ["evolved", "auto", "auto-images"])
def test_a_model_of_format_2_never_shows_its_old_accuracy_as_current(tmp_path, name):
    unzipped(2, tmp_path)
    model = load_model(tmp_path / name)
    assert "not known" in next(summaries.validation(model.validation_))
    model.add(samples.data(name, 2)[0][:3], "dog")
    assert model.validation_ is None
    assert len(model.model_.familiarity.known) == 12


def resumed(folder, methods, n_repeats=1):
    path = folder / "comparison"
    return compare(methods, *samples.data(""), cv=3, n_repeats=n_repeats, checkpoint=path)


def test_a_comparison_of_format_1_keeps_its_runs_and_takes_more(tmp_path):
    then = unzipped(1, tmp_path)["comparison"].tolist()
    assert len(resumed(tmp_path, {"mutual": samples.Mutual(2)}, 2).records) == 6
    result = resumed(tmp_path, samples.methods() | {"new": samples.Mutual(1)})
    assert [run.score for run in result.records if run.method != "new"] == then


def test_runs_of_a_method_that_has_changed_are_never_mixed(tmp_path):
    unzipped(1, tmp_path)
    saved = (tmp_path / "comparison").read_bytes()
    with pytest.raises(ValueError, match=r"auto-search now gives another.*a new name"):
        resumed(tmp_path, {"auto-search": samples.methods()["auto-search"]}, 2)
    assert (tmp_path / "comparison").read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("evolved", {"strategy": "random"}),
        ("discriminant", {"estimator__max_evaluations": 5}),
        ("discriminant", {"estimator__committee": 3}),
        ("discriminant", {"estimator__population_size": 32}),
    ],
)
def test_stored_runs_never_answer_for_other_settings(tmp_path, name, change):
    unzipped(1, tmp_path)
    with pytest.raises(ValueError, match=f"of {name} was"):
        resumed(tmp_path, {name: samples.methods()[name].set_params(**change)})


def keys(node, path=""):
    """Every path of keys in a file's content, apart from the settings."""
    if isinstance(node, list):
        return {key for item in node for key in keys(item, path)}
    children = node.items() if isinstance(node, dict) else ()
    return {path}.union(*(keys(v, f"{path}/{k}") for k, v in children if k != "settings"))


@pytest.mark.parametrize("name", samples.models())
def test_format_3_is_still_written_with_the_same_keys(tmp_path, name):
    unzipped(3, tmp_path)
    save_model(load_model(tmp_path / name), tmp_path / "again")
    then, now = (keys(read_archive(tmp_path / one, "model", 3)) for one in (name, "again"))
    assert now == then


def test_a_setting_that_a_file_lacks_gets_its_default(tmp_path):
    unzipped(3, tmp_path)
    content = read_archive(tmp_path / "mutual", "model", 3)
    del content["estimator"]["settings"]["threshold"]
    write_archive(tmp_path / "mutual", "model", 3, content)
    assert load_model(tmp_path / "mutual").threshold is None


def test_a_model_is_read_without_the_heavy_libraries(tmp_path):
    then = unzipped(2, tmp_path)["mutual"]
    np.save(tmp_path / "sets.npy", samples.data("mutual", 2)[0])
    script = (
        "import sys, numpy; from evosub.model.schema import read_predictor\n"
        "model, *rest = read_predictor('mutual')\n"
        "assert rest == [{'threshold': 0.4, 'false_rejection': None}, {'size': (6, 6)}]\n"
        "assert read_predictor('pca') is read_predictor('subspace') is None\n"
        "assert not {'sklearn', 'scipy', 'numba', 'deap'} & set(sys.modules)\n"
        "numpy.save('scores.npy', model.scores(numpy.load('sets.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_allclose(np.load(tmp_path / "scores.npy"), then, atol=1e-4)
