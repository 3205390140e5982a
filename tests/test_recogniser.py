import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import evosub
from evosub.cli import main


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Three digits to train on, a fourth apart, new sets of all four, and the default model."""
    root = tmp_path_factory.mktemp("recogniser")
    for name, data in zip(("train", "new"), evosub.load_digit_sets(4, 6, 40)):
        for i in np.flatnonzero(data.labels < 4):
            is_apart = name == "train" and data.labels[i] == 3
            where = root / ("extra" if is_apart else f"{name}/{'abcd'[data.labels[i]]}") / f"s{i}"
            where.mkdir(parents=True)
            for j, image in enumerate(data.sets[i][:6]):
                Image.fromarray(np.uint8(15 * image)).resize((16, 16)).save(where / f"{j}.png")
    (root / "train/notes.txt").write_text("taken on Monday")
    line = ["fit", str(root / "train"), f"--model={root / 'm'}", "--n-generations=0", "--n-jobs=1"]
    assert main([*line, "--false-rejection=10%"]) == 0
    return root


@pytest.fixture
def run(photos, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of the photos, and gives what it printed."""
    monkeypatch.chdir(shutil.copytree(photos, tmp_path / "copy"))

    def command(line, status=0):
        capsys.readouterr()
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "json" in line else printed.err if status else printed.out

    return command


def write_table(name, sets, labels):
    header = "set,label," + ",".join(f"f{i}" for i in range(sets[0].shape[1]))
    rows = [f"s{i},{y}," + ",".join(map(str, v)) for i, y in enumerate(labels) for v in sets[i]]
    Path(name).write_text("\n".join([header, *rows]))


def test_fit_says_what_it_read_and_how_good_it_is(run):
    next(Path("train/a").iterdir()).rename("train/b/misfiled")
    said = run("fit train --model m --method msm")
    for text in "12 sets of 3 classes", "a (3), b (5), c (4)", "16x16", "grey", "out: notes.txt":
        assert text in said
    found = evosub.load_model("m").validation_
    assert f"{found['accuracy']:.1%} (95% interval {found['low']:.1%} to" in said
    assert "b taken for a (1)" in said


def test_updates_report_the_accuracy_that_info_then_shows(run):
    def accuracy(said):
        return re.search(r"Held-out accuracy: .* on (\d+) sets\)\n.*Recall.*?: (.*?)\n", said, re.S)

    before, added = accuracy(run("info m")), accuracy(run("add m extra --label d"))
    assert (before[1], added[1]) == ("12", "16")
    assert sorted(re.findall("[a-d]", added[2])) == list("abcd")
    assert accuracy(run("info m"))[0] == added[0]
    assert accuracy(run("remove m a b"))[1] == accuracy(run("info m"))[1] == "8"


def test_add_says_when_the_accuracy_falls_and_names_the_sets_that_were_wrong(run, monkeypatch):
    monkeypatch.setattr("evosub.cli.summaries.MOST_WRONG", 2)
    for name in sorted(Path("new/a").iterdir())[:6]:
        shutil.copytree(name, Path("more") / name.name)
    said = run("add m more --label twin")
    assert "a new fit on all the data may do better" in said
    listed = [re.findall(r"\n  \S+/s\d+: \w+ taken for", one) for one in (said, run("info m"))]
    assert len(listed[0]) == 2 < len(listed[1]) == len(evosub.load_model("m").validation_["wrong"])


def test_info_and_version(run, capsys):
    said = run("info m")
    for text in "AutoSubspaceClassifier", "a (4), b (4), c (4)", "16x16", "interval", "about 10%":
        assert text in said
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"evosub {version('evosub')}\n"


def test_predict_rejects_and_explains_as_the_estimator_does(run):
    model = evosub.load_model("m")
    sets = evosub.load_sets("new", **model.preprocessing_).sets
    rows = run("predict m new --top 2 --format json")
    assert [row["label"] or "rejected" for row in rows] == model.predict(sets).tolist()
    assert {row["rejected"] for row in rows} == {True, False}
    assert [[r["nearest_1"], r["nearest_2"]] for r in rows] == model.kneighbors(sets, 2)[1].tolist()
    second = model.classes_[model.predict_proba(sets).argsort(1)[:, -2]]
    assert [row["class_2"] for row in rows] == second.tolist()
    assert all(row["label"] for row in run("predict m new --false-rejection 0 --format json"))


def test_loose_photos_are_named_by_their_files(run):
    first, second = sorted(Path("extra").iterdir())[:2]
    paths = [f"{first.as_posix()}/0.png", f"{second.as_posix()}/0.png"]
    for more in "", "--set-size 4":
        rows = run(f"predict m {' '.join(paths)} {more} --format json")
        assert [row["name"] for row in rows] == paths
    rows = run(f"predict m {first} --set-size 1 --format json")
    assert [row["name"] for row in rows] == [f"{i}.png" for i in range(6)]


def test_the_picture_shows_a_training_set_beside_itself(run):
    model, data = evosub.load_model("m"), evosub.load_sets("train")
    ax = evosub.plots.neighbours(model, data.sets[5], 3, ax=Figure().subplots())
    query, nearest, other, _ = (image.get_array() for image in ax.images)
    assert (query == nearest).all()
    assert (query != other).any()
    assert ax.get_xticklabels()[1].get_text().startswith(data.names[5])
    run("predict m extra --picture why.png")
    assert np.asarray(Image.open("why.png")).std() > 20


def test_add_and_remove_need_no_old_photos(run):
    shutil.rmtree("train")
    assert "new classes: d" in run("add m extra --label d")
    run("remove m a b")
    rows = run("predict m new/d --false-rejection 0 --top 1 --format json")
    assert {(row["label"], row["nearest_1"][:3]) for row in rows} == {("d", "d/s")}
    assert "c (4), d (4)" in run("info m")
    assert "new classes: a, b" in run("add m new")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("add m extra", "seem to be sets, not classes; name their class with --label"),
        ("add m new/d/* ", "no labels; name its class with --label"),
        ("add m missing", "no such file"),
        ("remove m a nope", "'nope' is not one of the classes"),
        ("remove m a b", "two classes"),
        ("predict m new --top 0", "1 or more"),
        ("predict m new --picture why.txt", ".png"),
        ("fit train --model m --method msm --false-rejection 0.1", "--threshold"),
        ("predict nope new", "nope: No such file or directory; check the path"),
        ("info train/notes.txt", "no evosub model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_model(run, line, message):
    before = Path("m").read_bytes()
    (said,) = run(line.replace("*", next(Path("new/d").iterdir()).name), 1).splitlines()
    assert message in said
    assert Path("m").read_bytes() == before


def test_one_photo_per_class_is_explained_in_the_users_terms(run):
    for label in "ab":
        Path("few", label).mkdir(parents=True)
        shutil.copy(next(Path("train", label).rglob("*.png")), f"few/{label}")
    (said,) = run("fit few --model m", 1).splitlines()
    assert not re.search(r"\bcv\b", said)
    assert "not measured" in run("fit few --model m --method msm")


def test_a_pipeline_with_numbers_for_classes(run, data):
    y = np.arange(12) % 3
    old, new = np.flatnonzero(y < 2), np.flatnonzero(y == 2)
    pipeline = make_pipeline(evosub.EachVector(PCA(12)), evosub.MutualSubspaceClassifier())
    evosub.save_model(pipeline.fit([data.X[i] for i in old], y[old]), "p")
    write_table("t.csv", [data.X[i] for i in new], ["cat"] * 4)
    assert "are numbers, so 'cat'" in run("add p t.csv", 1)
    run("add p t.csv --label 7")
    run("remove p 0")
    model = evosub.load_model("p")
    assert model.classes_.tolist() == [1, 7]
    assert model.predict([data.X[2]]).tolist() == [7]
    assert "EachVector > MutualSubspaceClassifier" in run("info p")


def test_numbers_join_text_classes(run, data):
    write_table("t.csv", data.X, data.y)
    write_table("more.csv", data.test[:2], [5, 5])
    assert "Columns used: f0, f1" in run("fit t.csv --model t --method msm")
    run("add t more.csv")
    assert evosub.load_model("t").classes_.tolist() == ["5", "ant", "bee", "cat"]


def test_a_file_of_format_1_can_be_updated(run):
    shutil.copy(Path(__file__).parent / "stored/model-1-auto.npz", "old")
    model = evosub.load_model("old")
    sets = np.random.default_rng(0).random((2, 6, *model.model_.layout.shape))
    np.savez("new.npz", X=sets)
    run("add old new.npz --label 77")
    run(f"remove old {model.classes_[0]}")
    assert [*map(str, evosub.load_model("old").predict(sets))] == ["77", "77"]


def test_predicting_imports_nothing_heavy(run, data):
    write_table("t.csv", data.X, data.y)
    run("fit t.csv --model t --n-generations 0 --n-jobs 1")
    script = (
        "import sys; from evosub.cli import main;"
        "assert main('predict m extra --top 2'.split()) == main('predict t t.csv'.split()) == 0;"
        "print({'sklearn', 'scipy', 'deap', 'numba', 'pandas', 'matplotlib'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_the_sets_in_an_archive_of_one_class_are_not_added_as_classes(run, form):
    archive, before = Path(shutil.make_archive("more", form, ".", "extra")), Path("m").read_bytes()
    assert "seem to be sets, not classes" in run(f"add m {archive.name}", 1)
    assert Path("m").read_bytes() == before
    assert "new classes: d\n" in run(f"add m {archive.name} --label d")


def write_logs(*names):
    rng = np.random.default_rng(len(names))
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(name, rng.normal(size=(9, 6)))


def test_files_are_not_added_as_classes_where_folders_were(run):
    write_logs("logs/walk/1.txt", "logs/run/1.txt", "jump/ann.txt", "jump/bo.txt")
    run("fit logs --model m --method msm")
    (pattern,) = re.findall("--pattern '(.+)'", run("add m jump", 1))
    assert "new classes: ann, bo" in run(f"add m jump --pattern {pattern}")


def test_files_are_added_as_classes_where_files_were(run):
    write_logs("logs/walk.txt", "logs/run.txt", "more/jump.txt", "more/sit.txt")
    run("fit logs --model m --method msm")
    assert "new classes: jump, sit" in run("add m more")


def test_folders_of_files_that_are_named_after_known_classes_are_not_added_as_classes(run):
    write_logs("logs/walk_1.txt", "logs/run_1.txt", "more/mon/walk_2.txt", "more/tue/run_2.txt")
    run("fit logs --model m --method msm --pattern ([a-z]+)_")
    (pattern,) = re.findall("--pattern '(.+)'", run("add m more", 1))
    assert "Added 2 sets; no new class" in run(f"add m more --pattern {pattern}")
