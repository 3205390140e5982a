import numpy as np
import pandas as pd
import pytest

from evosub.files.loading import load_sets

RNG = np.random.default_rng(0)
ROW = np.arange(120)
SET, FRAME = ROW // 20, ROW % 20
TABLE = pd.DataFrame({"set": SET, "label": SET % 3, "a": RNG.normal(size=120)})


def save(tmp_path, name, values, shuffled=False):
    table = TABLE.assign(**{name: values})
    table = table.sample(frac=1, random_state=0) if shuffled else table
    table.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("name", "values", "shuffled"),
    [
        *[("n", ROW, shuffled) for shuffled in (False, True)],
        *[("n", FRAME / 30, shuffled) for shuffled in (False, True)],
        ("n", 500 - ROW, False),
        ("n", FRAME * 33 + RNG.integers(-2, 3, 120), False),
        ("n", RNG.exponential(size=120).cumsum(), False),
        ("n", 1.7e12 - 1e6 * SET + RNG.exponential(40, 120).cumsum(), False),
        ("n", np.array([7.5, 2, 4])[SET % 3], True),
        ("n", (SET % 3 == 1) * 1, False),
        ("n", SET + 1, True),
        ("SubjectID", SET % 2, False),
        ("Session", SET // 3, False),
        ("Time (s)", RNG.random(120), False),
    ],
)
def test_a_column_that_measures_nothing_is_refused(tmp_path, name, values, shuffled):
    path = save(tmp_path, name, values, shuffled)
    with pytest.raises(ValueError, match=r"may not be a feature.*--ignore"):
        load_sets(path)
    assert load_sets(path, ignore=[name]).preprocessing["features"] == ["a"]
    chosen = load_sets(path, features=["a", name]).preprocessing
    assert load_sets(path, **chosen).sets[0].shape == (20, 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("index", RNG.integers(0, 9, 120)),
        ("Id", RNG.normal(size=120)),
        ("frame_energy", RNG.random(120)),
        ("reaction_time", RNG.random(6)[SET]),
        ("height", np.array([170, 182, 165, 158, 191, 177])[SET]),
        ("distance", RNG.exponential(size=(6, 20)).cumsum(axis=1).ravel()),
        ("x", FRAME * RNG.uniform(0.5, 3, 6)[SET]),
        ("wave", np.sin(ROW / 9)),
        ("telling", SET % 3 + RNG.normal(0, 0.01, 120)),
        ("corner", 0),
    ],
)
def test_a_measurement_is_kept(tmp_path, name, values):
    assert load_sets(save(tmp_path, name, values)).preprocessing["features"] == ["a", name]


def test_a_parquet_index_is_not_a_feature(tmp_path):
    pytest.importorskip("pyarrow")
    TABLE.set_index([ROW**2 % 7, "set"]).rename_axis(["k", "set"]).to_parquet(tmp_path / "t.pq")
    assert np.shape(load_sets(tmp_path / "t.pq").sets) == (6, 20, 1)
