import numpy as np
import pytest
from PIL import Image

from evosub import EvolvedSubspaceClassifier, SetData
from evosub.cli import main
from evosub.comparison.reproduce import PEEKING, PROTOCOLS, PUBLISHED, Experiment


def objects(labels, n_views):
    rng = np.random.default_rng(0)
    sets = [rng.random((4, 4)) + rng.random((n_views, 4, 4)) for _ in labels]
    return SetData(sets, np.array(labels), [*map(str, labels)])


@pytest.mark.parametrize(
    ("name", "labels", "n_train", "n_test"),
    [("eth80", [0, 1] * 10, 5, 5), ("coil100", [0, 1], 1, 4), ("aloi", [0, 1], 9, 1)],
)
def test_protocols(name, labels, n_train, n_test):
    experiment = Experiment(name, objects(labels, 20))
    splits = [*map(experiment.split, range(10))]
    for train, test in splits:
        assert np.bincount(experiment.y[train]).tolist() == [n_train] * 2
        assert np.bincount(experiment.y[test]).tolist() == [n_test] * 2
        assert set(train).isdisjoint(test)
    assert set(np.concatenate([test for _, test in splits])) == set(range(len(experiment.y)))


def test_views_are_consecutive_unless_shuffled():
    data = objects([0, 1], 20)
    ordered, dealt = (np.vstack(Experiment("coil20", data, flag).sets[:5]) for flag in (0, 1))
    assert np.array_equal(ordered, data.sets[0])
    assert not np.array_equal(dealt, ordered)
    assert np.array_equal(np.sort(dealt, axis=0), np.sort(ordered, axis=0))


def test_only_the_labelled_row_sees_test_sets_and_it_is_not_tested(monkeypatch):
    fit, seen = EvolvedSubspaceClassifier.fit, []

    def spy(self, X, y, **validation):
        seen.append((self.fitness, len(validation.get("X_val", ()))))
        return fit(self, X, y, **validation)

    monkeypatch.setattr(EvolvedSubspaceClassifier, "fit", spy)
    experiment = Experiment("coil20", objects([0, 1, 2], 15))
    methods = experiment.methods(peek=True, population_size=4, n_generations=1)
    result = experiment.run(methods, 1).comparison
    assert [n for _, n in seen[:2]] == [0, 0]
    assert seen[2] == ("accuracy", 12)
    assert result.summary.index[-1] == PEEKING
    assert {*result.differences.method, *result.differences.versus} == set(methods) - {PEEKING}


def test_the_command_reports_from_a_folder(tmp_path, capsys):
    for i, views in enumerate(objects([0, 1, 2], 15).sets):
        for j, view in enumerate(views):
            Image.fromarray((view * 120).astype(np.uint8)).save(tmp_path / f"obj{i + 1}__{j}.png")
    small = ["--size=4", "--runs=2", "--population-size=4", "--n-generations=1", "--n-jobs=1"]
    report = tmp_path / "report.html"
    assert main(["reproduce", f"coil20={tmp_path}", *small, "--html", str(report)]) == 0
    text, page = capsys.readouterr().out, report.read_text("utf-8")
    for words in "3 classes at 4×4 pixels", PUBLISHED, "Nene":
        assert words in text
        assert words in page
    assert PEEKING not in text
    assert page.count("<img") == 9


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mnist", "unknown data set 'mnist'"),
        ("doubutsu", "has no download"),
        ("eth80=missing.npz", "no such file"),
        ("eth80=missing.npz --runs 0", "--runs must be"),
    ],
)
def test_bad_requests_get_one_line(capsys, words, message):
    assert main(["reproduce", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_authors_file_gives_the_known_counts(shared):
    data = PROTOCOLS["doubutsu"].load(shared / "data" / "doubutsu.mat")
    experiment = Experiment("doubutsu", data)
    fixed = dict(list(experiment.methods().items())[:3])
    runs = experiment.run(fixed, 1).comparison.runs
    assert (runs.score * runs.n_test).round().tolist() == [268, 284, 290]
