"""The pieces that `set_size` cuts: their lengths, their names and their groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from evosub import MutualSubspaceClassifier, compare, load_sets
from evosub.cli import main
from evosub.predicting.recordings import numbered, queries
from evosub.predicting.windows import windows

MSM = {"msm": MutualSubspaceClassifier(1)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(name, n_rows=40):
    """Write a log that shows which recording it is, and nothing of its class."""
    rng = np.random.default_rng(list(name.encode()))
    rows = 20 * rng.normal(size=8) + rng.normal(size=(n_rows, 8))
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).add_prefix("x").to_csv(name, index=False)
    return rows


def record_classes(root, n_each):
    for label in "ab":
        for i in range(n_each):
            record(f"{root}/{label}/{i}.csv")


@pytest.mark.parametrize(
    ("n_rows", "size", "lengths"),
    [
        (22, 10, [10, 12]),
        (24, 10, [10, 14]),
        (25, 10, [10, 10, 5]),
        (20, 10, [10, 10]),
        (12, 10, [12]),
        (2, 10, [2]),
        (12, 5, [5, 7]),
        (13, 5, [5, 5, 3]),
        (3, 2, [2, 1]),
    ],
)
def test_a_short_tail_joins_the_piece_before_it(n_rows, size, lengths):
    rows = record("d/log.csv", n_rows)
    data = load_sets("d/log.csv", set_size=size, unlabelled=True)
    assert [*map(len, data.sets)] == lengths
    assert data.names == [f"log.csv#{i + 1}" for i in range(len(lengths))]
    assert np.concatenate(data.sets) == pytest.approx(rows)


@pytest.mark.parametrize(("n_frames", "lengths"), [(2, [2]), (14, [6, 8]), (15, [6, 6, 3])])
def test_a_streamed_video_is_cut_as_a_loaded_one_is(n_frames, lengths):
    av = pytest.importorskip("av")
    with av.open("v.mp4", "w") as out:
        stream = out.add_stream("mpeg4", rate=10, width=16, height=16)
        for i in range(n_frames):
            pixels = np.full((16, 16), 20 + 10 * i, np.uint8)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        out.mux(stream.encode())
    how = {"set_size": 6, "size": 16}
    names, _, sets = zip(*queries(Path("v.mp4"), how))
    loaded = load_sets("v.mp4", **how)
    assert [*map(len, sets)] == [*map(len, loaded.sets)] == lengths
    assert list(names) == loaded.names
    assert_array_equal(np.concatenate(sets), np.concatenate(loaded.sets))


def test_only_a_piece_that_is_one_photo_is_named_after_it():
    Path("d").mkdir()
    for i in range(7):
        Image.new("L", (4, 4), 10 + i).save(f"d/{i}.png")

    def found(size):
        return {name: len(one) for name, _, one in queries(Path("d"), {"set_size": size})}

    assert found(3) == {"d#1": 3, "d#2": 4}
    assert found(1) == {f"{i}.png": 1 for i in range(7)}


def test_the_true_labels_of_new_rows_do_not_cut_off_a_tail():
    table = pd.DataFrame(record("log.csv", 22)).add_prefix("x")
    table.assign(label=["a"] * 20 + ["b"] * 2).to_csv("log.csv", index=False)
    with pytest.raises(ValueError, match="give the answers away"):
        load_sets("log.csv", query=True, set_size=10)


@pytest.mark.parametrize("step", [3, 5, 10])
def test_the_last_window_has_the_full_length(step):
    found = list(windows(numbered(np.ones((22, 2))), 10, step))
    assert {len(one.vectors) for one in found} == {10} and found[-1].end.frame == 22


def test_the_pieces_of_a_recording_form_a_group():
    record_classes("d", 2)
    sources = [f"{label}/{i}.csv" for label in "ab" for i in (0, 0, 1, 1)]
    assert load_sets("d", set_size=20).groups.tolist() == sources
    assert load_sets("d", set_size=20, unlabelled=True).groups.tolist() == sources
    assert load_sets("d", set_size=20, groups=r"/(\d)").groups.tolist() == [*"00110011"]
    assert load_sets("d").groups is None


def test_the_only_recording_of_a_class_is_divided_into_contiguous_groups():
    record_classes("d", 1)
    parts = [f"{label}/0.csv#{i // 2}" for label in "ab" for i in range(10)]
    assert load_sets("d", set_size=4).groups.tolist() == parts


def test_python_and_the_command_make_one_study_and_find_no_signal_in_noise():
    record_classes("d", 10)
    data = load_sets("d", set_size=10)
    assert compare(MSM, data.sets, data.labels, n_repeats=1).runs.score.mean() == 1
    ours = compare(MSM, data, n_repeats=1, checkpoint="runs").runs
    assert ours.score.mean() < 0.8
    # The checkpoint would be refused if the command had other groups or splits.
    line = "compare d --set-size 10 --method msm --n-components 1 --repeats 1 --checkpoint runs"
    assert main(line.split()) == 0


def test_a_test_part_may_have_files_of_the_same_names():
    record_classes("train", 2)
    record_classes("test", 2)
    train = load_sets("train", set_size=10)
    result = compare(MSM, (train, load_sets("test", **train.preprocessing)))
    assert len(set(result.design.units[0])) == 4
    assert main(["compare", "train", "--test=test", "--set-size=10", "--method=msm"]) == 0


def test_more_folds_divide_an_only_recording_into_more_groups():
    record_classes("d", 1)
    line = "compare d --set-size 2 --method msm --folds 10 --repeats 1 --csv runs.csv"
    assert main(line.split()) == 0
    assert pd.read_csv("runs.csv").n_test.tolist() == [4] * 10


def test_fit_lists_only_the_groups_that_the_user_gave(capsys):
    record_classes("d", 2)
    line = ["fit", "d", "--model=m", "--method=msm", "--set-size=10"]
    assert main(line) == 0
    assert "Groups" not in capsys.readouterr().out
    assert main([*line, r"--groups=/(\d)"]) == 0
    assert "Groups, each held out whole: 0, 1" in capsys.readouterr().out
