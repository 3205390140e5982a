import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from evosub import (
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    Plateau,
    compare,
    load_digit_sets,
)
from evosub.model.archive import read_archive
from evosub_plugins import Drop, Fisher

STORED = Path(__file__).with_name("stored")


class Interruptible:
    """The Fisher score, with a Ctrl-C in the middle of a generation."""

    calls_left = -1

    def __call__(self, outcome):
        Interruptible.calls_left -= 1
        if Interruptible.calls_left == 0:
            raise KeyboardInterrupt
        return Fisher()(outcome)


@pytest.mark.parametrize("calls", [5, 15, 27])
@pytest.mark.usefixtures("without_estimate")
def test_resuming_after_ctrl_c_ends_as_an_unbroken_run(data, small, tmp_path, calls):
    settings = {"mutation": "mix", "fitness": Interruptible(), "n_generations": 10, "committee": 3}
    whole = small(**settings).fit(data.X, data.y)
    broken = small(**settings, checkpoint=tmp_path / "run")
    Interruptible.calls_left = calls
    with pytest.raises(KeyboardInterrupt):
        broken.fit(data.X, data.y)
    broken.fit(data.X, data.y)
    assert (broken.history_, broken.committee_) == (whole.history_, whole.committee_)
    assert_array_equal(broken.class_scores(data.test), whole.class_scores(data.test))
    assert -Interruptible.calls_left < whole.n_evaluations_ or calls == 5


def test_resuming_after_a_kill(tmp_path):
    script = (
        "import os, evosub; data, _ = evosub.load_digit_sets()\n"
        "die = lambda search: search.generation == 3 and os._exit(9)\n"
        "evosub.EvolvedSubspaceClassifier(random_state=0, checkpoint='run', callbacks=die)"
        ".fit(data.sets, data.labels)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    data, _ = load_digit_sets()
    whole, resumed = (
        EvolvedSubspaceClassifier(random_state=0, checkpoint=path).fit(data.sets, data.labels)
        for path in (None, tmp_path / "run")
    )
    assert resumed.history_ == whole.history_


def test_a_finished_run_stays_finished_but_can_be_extended(data, small, tmp_path):
    model = small(
        checkpoint=tmp_path / "run", n_generations=50, callbacks=Plateau(2), mutation="drop"
    )
    history = model.fit(data.X, data.y).history_
    assert (model.fit(data.X, data.y).history_, model.stop_reason_) == (history, "plateau")
    longer = small(n_generations=50, mutation="drop").fit(data.X, data.y)
    assert model.set_params(callbacks=()).fit(data.X, data.y).history_ == longer.history_


def test_other_data_or_settings_are_refused(data, small, tmp_path):
    path = tmp_path / "run"
    small(checkpoint=path, mutation=Drop(0.1), fitness=lambda o: o.margins.mean()).fit(
        data.X, data.y
    )
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=r"fitness was.*rate=0.1.*rate=0.2.*data X was"):
        small(checkpoint=path, mutation=Drop(0.2), fitness=lambda o: o.margins.min()).fit(
            data.X[::-1], data.y
        )
    assert path.read_bytes() == saved


def test_a_stored_checkpoint_of_format_1_resumes(data, small, tmp_path):
    path = tmp_path / "run"
    path.write_bytes((STORED / "checkpoint-1.npz").read_bytes())
    first = []
    small(
        checkpoint=path, mutation="rotate", callbacks=lambda search: first.append(search.generation)
    ).fit([values.round(2) for values in data.X], data.y)
    assert first == [2, 3, 4]


def test_a_stored_comparison_of_format_1_resumes(data, tmp_path):
    path = tmp_path / "runs"
    path.write_bytes((STORED / "comparison-1.npz").read_bytes())
    sets = [values.round(2) for values in data.X]
    result = compare({"msm": MutualSubspaceClassifier()}, sets, data.y, cv=2, checkpoint=path)
    stored = read_archive(STORED / "comparison-1.npz", "comparison", 1)
    assert (len(result.runs), [list(run)[:14] for run in result.records[:2]]) == (6, stored["runs"])


def test_a_built_in_function_is_known_by_its_name_whatever_hash_a_file_holds():
    from evosub.search.fingerprints import check_same, describe, is_described
    from evosub_plugins import niche, rank

    check_same("file", {"selection": "rank 0123456789abcdef"}, {"selection": describe(rank)})
    assert is_described(rank, "rank 0123456789abcdef")
    with pytest.raises(ValueError, match="selection was rank"):
        check_same("file", {"selection": "rank 0123456789abcdef"}, {"selection": describe(niche)})
