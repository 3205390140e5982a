import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from evosub import load_model
from evosub.cli import main
from evosub.cli.parts import parse

OWN = """
def shrink(individual, rng, by=2):
    individual[0] = individual[0].scaled(1 / by)
    return individual

class Grow:
    def __init__(self, by):
        self.by = by

    def __call__(self, individual, rng):
        return shrink(individual, rng, 1 / self.by)
"""


@pytest.fixture
def here(data, tmp_path, monkeypatch):
    """A working directory with data and a module of operators."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    np.savez("d.npz", X=[values[:6] for values in data.X], y=data.y)
    (tmp_path / "own_parts.py").write_text(OWN)
    yield tmp_path
    sys.modules.pop("own_parts", None)


def test_lists_split_only_between_parts():
    text = "none, drop,rescale(rate=0.3, sigma=2),mix(mutations=['a,)', 'b'], weights=(1, 2))"
    none, drop, rescale, mix = parse("mutation", text).values()
    assert (none, drop, rescale.rate, rescale.sigma) == (None, "drop", 0.3, 2)
    assert (mix.mutations, mix.weights) == (["a,)", "b"], (1, 2))
    assert parse("strategy", "ga,cma-es(n_knots=2)")["cma-es(n_knots=2)"].n_knots == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rescale(rate=open('made','w'))", "cannot read"),
        ("rescale(rate=1)(open('made','w'))", "cannot read"),
        ("rescale(0.1)", "cannot read"),
        ("rescale(rate=0.1", "cannot read"),
        ("rescale(rate=0.1,rate=0.2)", "each setting once"),
        ("rescale(**{'rate':0.1})", "cannot read"),
        ("rescale(rat=0.1)", "its settings are rate, sigma"),
        ("rescale(rate='high')", "rate must be"),
        ("drop,", "choose from"),
        ("drop,drop", "listed twice"),
        ("drop,swap", "fit takes one --mutation"),
        ("own_parts:missing", "no attribute 'missing'"),
        ("own_parts.py:shrink", "leave out the .py"),
        ("own_parts:shrink(to=1)", "its settings are by"),
        ("own_parts:Grow", "'by'"),
    ],
)
def test_a_bad_part_gets_one_line_and_runs_nothing(here, capsys, text, message):
    assert main(["fit", "d.npz", "--model=m", "--method=evolved", "--mutation", text]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (here / "made").exists()


@pytest.mark.parametrize("part", ["own_parts:shrink(by=4)", "own_parts:Grow(by=0.25)"])
def test_fit_uses_an_operator_from_the_working_directory(here, part):
    command = "fit d.npz --model m --method paper --population-size 8 --n-generations 1"
    assert main([*command.split(), "--crossover", "none", "--mutation", part]) == 0
    assert 0.25 in {one[0].scale for one in load_model("m").population_}


def test_an_own_operator_reaches_a_worker_that_lacks_its_file(here):
    payload = cloudpickle.dumps(*parse("mutation", "own_parts:Grow(by=3)").values())
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).by)"
    assert subprocess.check_output([sys.executable, "-Ic", script], input=payload).strip() == b"3"


def test_seeds_take_settings_too(here):
    command = "fit d.npz --model m --method paper --population-size 8 --n-generations 0 --seeds"
    assert main([*command.split(), "ridge(ridge=0.5),gds"]) == 0
    assert list(load_model("m").best_.pool.seeds) == ["ridge(ridge=0.5)", "gds"]


def test_a_setting_of_the_wrong_type_gets_one_line(here, capsys):
    assert main(["fit", "d.npz", "--model=m", "--method=evolved", "--strategy=de(weight='x')"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "weight must be" in line
