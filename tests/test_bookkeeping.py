"""Clocks, counters and the like in the DataFrames that estimators are given."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from evosub import DiscriminantSubspaceClassifier, EachVector, MutualSubspaceClassifier, compare
from evosub.geometry import bookkeeping

Y = np.arange(12) // 6
MSM = MutualSubspaceClassifier(1)
WAY_OUT = "drop it from each DataFrame, or pass arrays"
CALLS = {
    "mutual": lambda X: MutualSubspaceClassifier(1).fit(X, Y),
    "generator": lambda X: MutualSubspaceClassifier(1).fit(iter(X), Y),
    "discriminant": lambda X: DiscriminantSubspaceClassifier(MSM).fit(X, Y),
    "each vector": lambda X: EachVector(StandardScaler()).fit(X),
    "compare": lambda X: compare({"msm": MSM}, iter(X), Y, cv=2, n_repeats=1),
    "fixed split": lambda X: compare({"msm": MSM}, ((X[::2], Y[::2]), (X[1::2], Y[1::2]))),
    "view": lambda X: compare({"msm": MSM}, frames(), Y, views={"msm": X}, cv=2, n_repeats=1),
}
# Each makes a column from the number of each row, of its set and of its place in that set.
BOOKKEEPING = {
    "counter": lambda row, owner, place, rng: row,
    "countdown": lambda row, owner, place, rng: (row[-1] - row).astype(np.uint32),
    "seconds": lambda row, owner, place, rng: place / 30,
    "jitter": lambda row, owner, place, rng: place * 33 + rng.integers(-2, 3, len(row)),
    "irregular": lambda row, owner, place, rng: rng.exponential(size=len(row)).cumsum(),
    "shuffled": lambda row, owner, place, rng: rng.permutation(row),
    "shuffled seconds": lambda row, owner, place, rng: rng.permutation(row) / 30,
    "shuffled frames": lambda row, owner, place, rng: place[
        np.lexsort((rng.random(len(row)), owner))
    ],
    "label": lambda row, owner, place, rng: Y[owner] == 1,
    "set": lambda row, owner, place, rng: owner,
}
MEASUREMENTS = {
    "index": lambda row, owner, place, rng: rng.integers(9, size=len(row)),
    "height": lambda row, owner, place, rng: rng.normal(170, 9, 12)[owner],
    "wave": lambda row, owner, place, rng: np.sin(row / 9),
    "late": lambda row, owner, place, rng: Y[owner] + (place == place.max()) * rng.random(len(row)),
    "corner": lambda row, owner, place, rng: 0,
}
small_and_large = pytest.mark.parametrize("length", [20, 2000])


def frames(length=20, **columns):
    rng, row = np.random.default_rng(0), np.arange(12 * length)
    table = pd.DataFrame(rng.normal(size=(len(row), 3)), columns=[*"xyz"])
    for name, make in columns.items():
        table[name] = make(row, *divmod(row, length), rng)
    return [table.iloc[start : start + length] for start in row[::length]]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_clock_is_refused_unless_it_comes_in_arrays(call):
    X = frames(timestamp=lambda row, *_: 1.7e9 + row)
    with pytest.raises(ValueError, match=f"column timestamp may not be a feature.*{WAY_OUT}"):
        call(X)
    call([one.drop(columns="timestamp") for one in X])
    call([one.to_numpy() for one in X])


@small_and_large
@pytest.mark.parametrize("make", BOOKKEEPING.values(), ids=BOOKKEEPING)
def test_bookkeeping_is_found_by_its_values(make, length):
    with pytest.raises(ValueError, match="column n may not be a feature"):
        bookkeeping.checked_for_fit(frames(length, n=make), Y)


def test_a_shuffled_clock_is_found_in_sets_that_are_too_short_to_show_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=8000), "n": rng.permutation(8000) / 30})
    X = [table.iloc[start : start + 8] for start in range(0, 8000, 8)]
    with pytest.raises(ValueError, match="column n may not be a feature"):
        bookkeeping.checked_for_fit(X, None)


@small_and_large
def test_bookkeeping_is_found_by_its_name(length):
    X = frames(length, SubjectID=MEASUREMENTS["index"])
    with pytest.raises(ValueError, match="SubjectID is named like"):
        bookkeeping.checked_for_fit(X, Y)


@small_and_large
def test_measurements_are_kept(length):
    _, layout = bookkeeping.checked_for_fit(frames(length, **MEASUREMENTS), Y)
    assert layout.columns == (*"xyz", *MEASUREMENTS)


def test_numbered_columns_are_checked_too():
    X = [one.set_axis(range(4), axis=1) for one in frames(n=BOOKKEEPING["counter"])]
    with pytest.raises(ValueError, match="3 counts the rows"):
        CALLS["mutual"](X)


@pytest.mark.parametrize("columns", [["x", "when"], ["when"]])
@pytest.mark.parametrize(
    "convert", [pd.to_datetime, pd.to_timedelta, lambda values: pd.to_datetime(values, utc=True)]
)
def test_dates_and_durations_are_refused_by_name(convert, columns):
    X = frames(when=lambda row, owner, place, rng: convert(rng.integers(10**9, size=len(row))))
    with pytest.raises(ValueError, match=f"when holds dates or durations.*{WAY_OUT}"):
        CALLS["mutual"]([one[columns] for one in X])


def test_a_quantity_to_fit_to_is_no_class():
    EachVector(StandardScaler()).fit(frames(height=MEASUREMENTS["height"]), np.arange(12) / 7)


def test_only_suspects_are_read_in_full(monkeypatch):
    lengths = []
    monkeypatch.setattr(bookkeeping, "_role", lambda column, *_: lengths.append(len(column)))
    bookkeeping.checked_for_fit(frames(2000, n=BOOKKEEPING["counter"]), Y)
    assert lengths == [12 * 2000]


def test_compare_matches_the_columns_of_a_test_part_by_name():
    X = [one * ([9, 1, 1] if label else [1, 1, 9]) for one, label in zip(frames(), Y)]
    test = [one[[*"zyx"]] for one in X[1::2]]
    result = compare({"msm": MSM}, ((X[::2], Y[::2]), (test, Y[1::2])))
    assert result.runs.score.tolist() == [1]
