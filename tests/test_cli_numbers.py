"""NaN and infinity as the values of options."""

import numpy as np
import pytest

from evosub import MutualSubspaceClassifier, compare, label_recording, load_sets, save_model
from evosub.cli import main, make_parser

PLANES = [np.tile([1.0, 0], (8, 1)), np.tile([0, 1.0], (8, 1))]


def options_with_numbers():
    """Each command's options that read 0.5 as a number, so that a new one is tested too."""
    (commands,) = (one.choices for one in make_parser()._actions if isinstance(one.choices, dict))
    for command, parser in commands.items():
        for action in parser._actions:
            try:
                if action.type and np.ravel(action.type("0.5")).tolist() == [0.5]:
                    yield command, action.option_strings[0]
            except ValueError:
                continue


def test_the_options_with_numbers_are_found():
    assert {option for _, option in options_with_numbers()} >= {
        *("--threshold", "--rate", "--margin", "--false-rejection"),
        *("--n-components", "--aspect", "--max-memory"),
    }


@pytest.mark.parametrize(("command", "option"), list(options_with_numbers()))
def test_an_option_refuses_what_is_not_finite(capsys, command, option):
    for text in "nan", "inf", "-inf", "1e999":
        with pytest.raises(SystemExit, match="2"):
            main([command, f"{option}={text}"])
        assert f"argument {option}: give a " in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--window", "--window 4 --step"])
@pytest.mark.parametrize(
    "length", ["nan", "infs", "9" * 400, "9" * 400 + "s"], ids=["nan", "inf", "rows", "seconds"]
)
def test_a_length_must_be_finite(tmp_path, monkeypatch, capsys, option, length):
    monkeypatch.chdir(tmp_path)
    save_model(MutualSubspaceClassifier().fit(PLANES, ["a", "b"]), "m")
    np.savetxt("log.csv", PLANES[0], delimiter=",")
    assert main(f"predict m log.csv --rate 10 {option} {length}".split()) == 1
    assert f"({option.split()[-1]}) must be a number of frames" in capsys.readouterr().err


def test_python_refuses_them_too(tmp_path):
    model = MutualSubspaceClassifier().fit(PLANES, ["a", "b"])
    for value in np.nan, np.inf:
        with pytest.raises(ValueError, match="margin must be a finite"):
            compare({"msm": model}, PLANES, ["a", "b"], margin=value)
        with pytest.raises(ValueError, match="aspect"):
            load_sets(tmp_path, aspect=value)
        with pytest.raises(ValueError, match="rate"):
            label_recording(model, PLANES[0], 4, rate=value)
    with pytest.raises(ValueError, match="max_memory"):
        load_sets(tmp_path, max_memory=np.nan)
