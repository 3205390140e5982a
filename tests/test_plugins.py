"""Third-party plugins, really installed into a folder on the path."""

import os
import runpy
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

import numpy as np
import pytest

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


def test_the_example_plugin_from_python_and_the_command_line(data, small, site, tmp_path):
    install = (
        "-m pip install -q --no-deps --no-index --no-build-isolation --disable-pip-version-check"
    )
    subprocess.run([sys.executable, *install.split(), "--target", site, EXAMPLE], check=True)
    invalidate_caches()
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
