"""An error about a set carries the number that the user knows it by."""

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evosub import MutualSubspaceClassifier, SetError, compare


def failure(function, *arguments, **keywords):
    with pytest.raises(SetError) as caught:
        function(*arguments, **keywords)
    return caught.value


@pytest.mark.parametrize(
    "bad", [np.zeros((3, 24)), np.ones((3, 5)), np.full((3, 24), np.nan), [], [["a"]], np.ones(24)]
)
def test_a_bad_set(data, bad):
    error = failure(MutualSubspaceClassifier().fit, [*data.X[:7], bad, *data.X[8:]], data.y)
    assert error.numbers == (7,)
    assert str(error).startswith("set 7 ")


def test_a_missing_label_and_a_copy(data, small):
    assert failure(small().fit, data.X, [*data.y[:11], None]).numbers == (11,)
    model = small(cv=[(np.arange(6), np.arange(6, 12))])
    assert failure(model.fit, [*data.X[:9], data.X[0], *data.X[10:]], data.y).numbers == (9, 0)


def blanking(marked):
    """A step that turns one set into zeros, wherever a split has put it."""
    return FunctionTransformer(lambda X: [one * (one[0, 0] != marked[0, 0]) for one in X])


@pytest.mark.parametrize(
    ("backend", "number"), [("sequential", 10), ("sequential", 4), ("loky", 4)]
)
def test_compare_gives_the_users_number_not_the_splits(data, backend, number):
    methods = {"m": make_pipeline(blanking(data.X[number]), MutualSubspaceClassifier())}
    cv = [(np.arange(6, 12), np.arange(3, 6))]
    with parallel_config(backend):
        error = failure(compare, methods, data.X, data.y, cv=cv, n_jobs=2)
    assert error.numbers == (number,)
    assert str(error).startswith(f"m failed on split 0: set {number} is all zeros")


def test_a_number_from_an_inner_split_is_not_passed_on(data):
    inner = make_pipeline(blanking(data.X[10]), MutualSubspaceClassifier())
    grid = GridSearchCV(inner, {}, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="split 0: a set is all zeros") as caught:
        compare({"m": grid}, data.X, data.y, cv=[(np.arange(3, 12), np.arange(3))])
    assert not isinstance(caught.value, SetError)
