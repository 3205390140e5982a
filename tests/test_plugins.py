"""Third-party plugins, really installed into a folder on the path."""

import os
import runpy
import shutil
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

import numpy as np
import pytest

from evosub import load_model, save_model
from evosub.cli import main
from evosub.model.registry import plugins

EXAMPLE = Path(__file__).parents[1] / "examples/evosub-worst-class"


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins.cache_clear()
    yield tmp_path / "site"
    plugins.cache_clear()


def install(project, site):
    pip = "-m pip install -q --no-deps --no-index --no-build-isolation --disable-pip-version-check"
    subprocess.run([sys.executable, *pip.split(), "--target", site, project], check=True)
    invalidate_caches()


def test_the_example_plugin_from_python_and_the_command_line(data, small, site, tmp_path):
    install(EXAMPLE, site)
    model = small(fitness="worst-class", mutation="shorten", seeds=("variance", "gds"))
    assert model.fit(data.X, data.y).score(data.test, data.y_test) > 0.8
    runpy.run_path(str(EXAMPLE / "test_contracts.py"))["test_contracts"]()

    def run(command, **environment):
        words = [sys.executable, "-m", "evosub", *command.split()]
        return subprocess.check_output(words, cwd=tmp_path, env=os.environ | environment, text=True)

    np.savez(tmp_path / "sets.npz", X=[values[:6] for values in data.X], y=data.y)
    assert "evosub-worst-class" in run("plugins", PYTHONPATH=str(site))
    run("fit sets.npz --model m --method evolved --fitness worst-class", PYTHONPATH=str(site))
    assert "Accuracy: 100.0%" in run("predict m sets.npz")  # without the plugin


def test_broken_and_clashing_plugins_fail_only_when_asked_for(data, small, site, capsys):
    info = site / "shaky-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shaky\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[evosub.fitness]\nbroken = absent:f\nmse = math:sin\nconstant = math:pi\n"
    )
    invalidate_caches()
    assert small().fit(data.X, data.y).n_evaluations_
    assert main(["plugins"]) == 0
    assert "clashes with" in capsys.readouterr().out
    for name, message in (
        ("broken", "from shaky: No module named 'absent'"),
        ("constant", "from shaky: it must be a name or a callable"),
        ("mse", "(shaky and evosub|evosub and shaky): the name clashes"),
    ):
        with pytest.raises(ValueError, match=message):
            small(fitness=name).fit(data.X, data.y)


PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "third-party"
version = "1.0"

[project.entry-points]
"evosub.rules" = { class-mean = "third_party:ClassMean" }
"evosub.features" = { leading = "third_party:Leading" }
"evosub.strategies" = { climb = "third_party:Climb" }

[tool.hatch.build.targets.wheel]
only-include = ["third_party.py"]
"""
PARTS = """
from dataclasses import dataclass

import numpy as np


@dataclass
class ClassMean:
    def __call__(self, matches):
        members = np.eye(matches.n_classes)[matches.labels]
        return matches.similarity() @ members / np.maximum(members.sum(0), 1)


@dataclass
class Leading:
    n: int = 20

    def fit(self, sets):
        return self

    def transform(self, sets):
        return [values[:, : self.n] for values in sets]


class Climb:
    def generate(self, search):
        best = max(search.population, key=lambda one: one.fitness.values)
        return [best, *search.breed(best, best, crossed=False)]

    def update(self, candidates, search):
        return candidates
"""


def test_an_installed_rule_feature_map_and_strategy(data, small, site, tmp_path, capsys):
    (project := tmp_path / "project").mkdir()
    (project / "pyproject.toml").write_text(PROJECT)
    (project / "third_party.py").write_text(PARTS)
    install(project, site)
    assert main(["plugins"]) == 0
    listed = [line.split() for line in capsys.readouterr().out.splitlines()]
    for row in ("rules", "class-mean"), ("features", "leading"), ("strategies", "climb"):
        assert [*row, "third-party"] in listed

    parts = {"strategy": "climb", "rules": ["class-mean"], "features": {"first": "leading"}}
    model = small(mutation="rescale", max_evaluations=20, **parts).fit(data.X, data.y)
    assert (model.n_evaluations_, len(model.space_)) == (20, 20)
    assert len(model.population_) <= 3
    similarity, scores = model.similarity_matrix(data.test), model.class_scores(data.test)
    means = [similarity[:, data.y == label].mean(1) for label in model.classes_]
    np.testing.assert_allclose(scores, np.transpose(means), rtol=1e-5)
    save_model(model, tmp_path / "all")
    np.testing.assert_array_equal(load_model(tmp_path / "all").class_scores(data.test), scores)

    for name, part in parts.items():
        save_model(small(**{name: part}).fit(data.X, data.y), tmp_path / name)
    np.savez(tmp_path / "sets.npz", X=data.test, y=data.y_test)
    predict = ["predict", str(tmp_path / "all"), str(tmp_path / "sets.npz")]
    assert main(predict) == 0
    assert f"Accuracy: {model.score(data.test, data.y_test):.1%}" in capsys.readouterr().out

    # Without the package, a model that predicts with its parts names what it lacks.
    shutil.rmtree(site)
    del sys.modules["third_party"]
    invalidate_caches()
    plugins.cache_clear()
    for name, part in ("rules", "class-mean"), ("features", "leading"):
        assert main(["predict", str(tmp_path / name), predict[2]]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert part in line
        assert "third-party" in line
    assert main(["predict", str(tmp_path / "strategy"), predict[2]]) == 0
