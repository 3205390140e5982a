import csv
import io
import json
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from evosub import load_digit_sets, load_model
from evosub.cli import main

LABELS = ["=1+1", "<b>", "zoë"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Photos of three digits as class/set/image, larger ones to predict, and a model."""
    root = tmp_path_factory.mktemp("photos")
    for name, data, side in zip(("train", "new"), load_digit_sets(3, 6, 40), (16, 40)):
        for i in np.flatnonzero(data.labels < 3):
            where = root / name / LABELS[data.labels[i]] / f"set{i}"
            where.mkdir(parents=True)
            for j, image in enumerate(data.sets[i][:6]):
                Image.fromarray(np.uint8(15 * image)).resize((side, side)).save(where / f"{j}.png")
    assert (
        main(["fit", str(root / "train"), "--model", str(root / "m"), "--n-generations", "0"]) == 0
    )
    return root


def test_from_photos_to_predictions(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["predict", "m", "new", "--output", "out.csv"]) == 0
    assert re.fullmatch(r"Accuracy: [\d.]+% \((9|10|11) of 11 sets\)\n", capsys.readouterr().out)
    rows = csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert {row["label"] for row in rows} == {"'=1+1", "<b>", "zoë"}


def test_json_rejection_and_unlabelled_sets(folder, capsys):
    arguments = ["predict", str(folder / "m"), str(folder / "new/zoë"), "--format", "json"]
    assert (
        main(arguments)
        == main([*arguments, "--threshold", "1.1", "--output", str(folder / "r")])
        == 0
    )
    printed = capsys.readouterr()
    assert ({row["label"] for row in json.loads(printed.out)}, printed.err) == ({"zoë"}, "")
    assert {(row["label"], row["rejected"]) for row in json.loads((folder / "r").read_text())} == {
        (None, True)
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict kept new --output old", "kept is damaged"),
        ("predict m missing --output old", "missing"),
        ("predict m new --output m", "m is also an input"),
        ("fit train --model old --fitness nope", "choose from accuracy"),
        ("fit train --model nowhere/m", "cannot write nowhere/m"),
        ("fit train --model old --method msm --mutation drop", "--mutation does not apply"),
        ("fit blank --model old", "set b/s is all zeros"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(folder, capsys, monkeypatch, command, message):
    monkeypatch.chdir(folder)
    (folder / "kept").write_bytes((folder / "m").read_bytes()[:500])
    (folder / "old").write_text("precious")
    for label, level in ("a", 9), ("b", 0):
        (folder / "blank" / label / "s").mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), level).save(folder / "blank" / label / "s/1.png")
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert (folder / "old").read_text() == "precious"


HOSTILE = ["猫\x1b[2J", "b\x9b\x07", "c"]


@pytest.fixture
def lines(tmp_path, monkeypatch):
    """A model of two classes, and a table with those, a faint set of theirs, and a third class."""
    monkeypatch.chdir(tmp_path)
    directions = [(0, [1, 0, 0]), (1, [0, 1, 0]), (0, [1, 0, 1]), (2, [0, 0, 1]), (2, [9, 0, 1])]
    rows = [
        f"s{i}{HOSTILE[k]},{HOSTILE[k]}," + ",".join(str(scale * x) for x in direction)
        for i, (k, direction) in enumerate(directions)
        for scale in (1.5, 2.5)
    ]
    for name, n in ("known.csv", 4), ("all.csv", 10):
        (tmp_path / name).write_text("\n".join(["set,label,a,b,c", *rows[:n]]), "utf-8")
    assert main(["fit", "known.csv", "--model", "m", "--method", "msm"]) == 0


def test_known_and_unknown_sets_are_reported_apart(lines, capsys):
    assert main(["predict", "m", "all.csv", "--threshold", "0.8"]) == 0
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "Accuracy on known classes: 66.7% (2 of 3 sets)",
        "Known sets rejected: 33.3% (1 of 3 sets)",
        "Unknown sets rejected: 50.0% (1 of 2 sets)",
    ]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_output_on_a_narrow_windows_stream(lines, monkeypatch, form):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(["predict", "m", "all.csv", "--format", form]) == 0
    text = stream.buffer.getvalue().decode("cp1252" if form == "table" else "utf-8")
    assert text.replace("\r\n", "").isprintable()
    if form == "json":
        assert json.loads(text)[0]["label"] == HOSTILE[0]
    else:
        assert {"table": r"\u732b\x1b[2J", "csv": r",猫\x1b[2J,"}[form] in text


@pytest.mark.parametrize(
    "command", ["compare a\x1bb", "plugins a\x1bb", "fit known.csv --method msm --model a\x1bb"]
)
def test_control_characters_in_messages_are_spelled_out(lines, capsys, command):
    with suppress(SystemExit):
        main(command.split())
    assert r"a\x1bb" in "".join(capsys.readouterr())


def test_demo(capsys):
    assert main(["demo"]) == 0
    accuracies = [word for word in capsys.readouterr().out.split() if word.endswith("%")]
    assert len(accuracies) == 6
    assert len(set(accuracies)) > 3


def test_help_and_plugins_import_nothing_heavy():
    script = (
        "import sys; from evosub.cli import main; main(['plugins']); print('numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "fisher" in output
    assert output.endswith("False\n")


def test_predict_groups_new_files_as_fit_did(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i, image in enumerate(np.random.default_rng(0).integers(0, 256, (8, 8, 8), np.uint8)):
        for name in f"flat/{'ab'[i // 4]}-{i}.png", f"loose/{i}.png":
            (tmp_path / name).parent.mkdir(exist_ok=True)
            Image.fromarray(image).save(name)

    def names(command):
        capsys.readouterr()
        assert main([*command.split(), "--format", "json"]) == 0
        return [row["name"] for row in json.loads(capsys.readouterr().out)]

    command = "fit flat --model m --method msm --pattern (.)- --set-size 2"
    assert main(command.split()) == 0
    assert names("predict m flat") == ["a#1", "a#2", "b#1", "b#2"]
    assert names("predict m loose --set-size 0") == ["loose"]


def test_fit_leaves_out_a_blank_set_and_says_so(data, tmp_path, capsys):
    sets = [values[:6] * (i != 4) for i, values in enumerate(data.X)]
    np.savez(tmp_path / "d.npz", X=sets, y=data.y)
    assert main(["fit", str(tmp_path / "d.npz"), "--method=msm", f"--model={tmp_path / 'm'}"]) == 0
    printed = capsys.readouterr()
    assert "all zeros" in printed.err
    assert "11 sets" in printed.out


@pytest.mark.parametrize("method", ["auto", "evolved"])
def test_fit_takes_a_strategy_and_a_budget(data, tmp_path, monkeypatch, capsys, method):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", X=[values[:6] for values in data.X], y=data.y)
    command = f"fit d.npz --model m --method {method} --strategy random --max-evaluations 50"
    assert main(command.split()) == 0
    model = load_model("m")
    assert (model.strategy, model.n_evaluations_, capsys.readouterr().err) == ("random", 50, "")


def test_fit_says_that_the_search_ran_out(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", X=[values[:6] for values in data.X], y=data.y)
    command = "fit d.npz --model m --method evolved --mutation none --crossover none"
    assert main([*command.split(), "--max-evaluations", "900"]) == 0
    assert re.search(r"ran out of new candidates after \d+ of 900 ", capsys.readouterr().err)


def test_compare_runs_each_strategy_on_one_budget(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", X=[values[:6] for values in data.X], y=data.y)
    command = "compare d.npz --strategy ga,random --max-evaluations 40 --folds 2 --repeats 1"
    assert main([*command.split(), "--csv", "runs.csv"]) == 0
    rows = csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines())
    runs = {(row["method"], row["evaluations"]) for row in rows}
    assert runs == {("strategy=ga", "40"), ("strategy=random", "40")}


def test_compare_names_the_set_that_a_split_fails_on(tmp_path, monkeypatch, capsys):
    """The second class's only set is cut into parts, and one of these is blank."""
    monkeypatch.chdir(tmp_path)
    sets = np.random.default_rng(0).normal(size=(2, 6, 4))
    sets[1, :2] = 0
    rows = [f"{n},{n}," + ",".join(map(str, v)) for n, one in zip("xy", sets) for v in one]
    (tmp_path / "d.csv").write_text("\n".join(["set,label,a,b,c,d", *rows]))
    assert main(["compare", "d.csv", "--method", "msm"]) == 1
    assert "d.csv: msm failed on split 0: a part of set y is all zeros" in capsys.readouterr().err
