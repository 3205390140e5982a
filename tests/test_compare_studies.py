import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    compare,
    load_digit_sets,
    plots,
)
from evosub.comparison import running
from evosub.comparison.study import prepared

TRAIN, TEST = load_digit_sets(n_sets=4, train_size=2)
MSM = MutualSubspaceClassifier()
GA = EvolvedSubspaceClassifier(population_size=6, n_generations=2)


class Reader(ClassifierMixin, BaseEstimator):
    """Predicts what one column of a set's first vector says."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.array([int(values[0, self.column]) for values in X])


def part(n, *errors, seed=0):
    """n sets, of which the Reader of each column gets the first few wrong."""
    y = np.arange(n) % 2
    sets = np.random.default_rng(seed).random((n, 2, len(errors) + 3))
    for column, wrong in enumerate(errors):
        sets[:, 0, column] = y ^ (np.arange(n) < wrong)
    return list(sets), y


def readers(names="ab"):
    return {name: Reader(i) for i, name in enumerate(names)}


def split(n, *errors, seed=1):
    return part(4, *errors, seed=seed), part(n, *errors)


@pytest.mark.parametrize(("errors", "verdict"), [(5, "inconclusive"), (6, "better")])
def test_one_split_needs_as_many_wins_as_mcnemars_exact_test(errors, verdict):
    row = compare(readers(), split(100, errors, 0)).differences.iloc[0]
    assert row.verdict == verdict
    error = np.sqrt(stats.sem(np.arange(100) < errors) ** 2 + 2 / 100**2)
    assert row.high == pytest.approx(errors / 100 + stats.t.ppf(0.975, 99) * error)


def test_sets_of_a_group_are_not_independent_evidence():
    train, test = split(100, 10, 0)
    assert compare(readers(), (train, test)).differences.verdict[0] == "better"
    grouped = compare(readers(), (train, (*test, np.arange(100) // 10)))
    assert grouped.differences.verdict[0] == "inconclusive"


def test_another_scorer_is_tested_on_the_test_sets_too():
    def again(model, X, y):
        return model.score(X, y)

    plain, own = (compare(readers(), split(20, 9, 2), scoring=s).differences for s in (None, again))
    assert own.p[0] == pytest.approx(plain.p[0])


def test_equivalence_needs_enough_sets():
    def verdict(n, **margin):
        return compare(readers(), split(n, 2, 2), **margin).differences.verdict[0]

    assert [verdict(20), verdict(400)] == ["inconclusive", "equivalent"]
    assert verdict(20, margin=0.2) == "equivalent"


def test_the_correction_follows_what_the_training_parts_share():
    tests = [part(48, wrong, 0) for wrong in (8, 12, 10, 14, 9, 13)]
    common = part(36, 0, 0, seed=99)
    own = [part(4, 0, 0, seed=i + 1) for i in range(6)]
    mixed = [(sets + common[0], np.r_[y, common[1]]) for sets, y in own]
    apart, alike = (compare(readers(), list(zip(trains, tests))) for trains in (own, mixed))
    assert [apart.design.shared_training, alike.design.shared_training] == [0, 0.9]
    assert apart.differences.verdict[0] == "better"
    assert alike.differences.low[0] < apart.differences.low[0] - 0.1


def test_the_same_test_sets_count_once_however_many_splits_use_them():
    result = compare(readers(), [split(40, 3, 0, seed=i + 1) for i in range(12)])
    assert (result.design.shared_test, result.differences.verdict[0]) == (1, "inconclusive")


@pytest.fixture(scope="module")
def ranking():
    data = {f"d{i}": split(20, 6, 3, 3 if i < 2 else 1) for i in range(8)}
    return compare(readers(["a_&%", "[b|<i>", "c"]), data)


def test_ranks_and_their_tests(ranking):
    assert ranking.ranks["rank"].to_dict() == {"c": 1.125, "[b|<i>": 1.875, "a_&%": 3}
    assert ranking.ranks.loc["c", ["wins", "ties", "losses"]].tolist() == [14, 2, 0]
    assert ranking.friedman.statistic == pytest.approx(14.25 / (1 - 12 / 192))
    assert ranking.critical_difference == pytest.approx(2.343 * np.sqrt(12 / 48), abs=1e-3)
    assert ranking.differences.verdict.tolist() == ["inconclusive", "better", "inconclusive"]
    assert ranking.differences.loc[2, ["wins", "ties", "losses"]].tolist() == [6, 2, 0]
    ax = plots.critical_difference(ranking, ax=Figure().subplots())
    bars = [line.get_xdata() for line in ax.lines if line.get_label() == "bar"]
    np.testing.assert_allclose(bars, [[1.125, 1.875], [1.875, 3]], atol=0.03)


def test_names_stay_text_in_latex_and_markdown(ranking, tmp_path):
    for result in ranking, ranking.comparisons["d0"]:
        assert "\na\\_\\&\\% & " in result.to_latex()
        assert "\n{[}b\\textbar{}\\textless{}i\\textgreater{} & " in result.to_latex()
        assert r"| \[b\|\<i\> |" in result.to_markdown(tmp_path / "out.md")
        assert (tmp_path / "out.md").read_text() == result.to_markdown()


def test_one_budget_reaches_every_search():
    methods = {
        "ga": GA,
        "piped": make_pipeline(FunctionTransformer(), GA),
        "inside": DiscriminantSubspaceClassifier(GA),
        "auto": AutoSubspaceClassifier(features={"raw": None}),
        "grid": GridSearchCV(DiscriminantSubspaceClassifier(), {"estimator": [GA]}, cv=2),
    }
    result = compare(methods, (TRAIN, TEST), max_evaluations=9, controls=True)
    assert result.runs.evaluations.tolist() == [9, 9, 9, 9, 27, 9, 9]
    assert list(result.summary.index[-2:]) == ["random search", "unevolved"]
    assert "The budgets differ" in str(result)
    assert GA.max_evaluations is None
    random, unevolved = compare(
        {"a": GA}, (TRAIN, TEST), max_evaluations=30, controls=True
    ).records[1:]
    assert (random.evaluations, len(unevolved.curve)) == (30, 1)
    assert not any("smooth" in operators for _, operators, _, _ in random.births)
    equal = compare({"ga": GA, "msm": MSM}, (TRAIN, TEST), max_evaluations=9)
    assert "Every search had 9 evaluations." in str(equal)


@pytest.mark.parametrize("model", [GA, AutoSubspaceClassifier(features={"raw": None}, search=GA)])
def test_curves_show_what_stopping_earlier_gives_and_steer_nothing(model):
    watched, plain = (
        compare({"a": model}, (TRAIN, TEST), max_evaluations=16, curves=c).records[0]
        for c in (True, False)
    )
    assert watched._replace(seconds=0, progress=[]) == plain._replace(seconds=0)
    assert len(watched.progress) > 2
    assert watched.progress[-1][::2] == [16, plain.score]
    early = prepared(model, plain.random_state).set_params(max_evaluations=watched.progress[0][0])
    score = early.fit(TRAIN.sets, TRAIN.labels).score(TEST.sets, TEST.labels)
    assert watched.progress[0][1:] == pytest.approx([early.history_[-1]["best"], score])


def test_a_study_resumes_and_takes_more_data_sets(tmp_path, monkeypatch):
    data = {"fixed": (TRAIN, TEST), "folds": TRAIN}
    call = {"cv": 2, "n_repeats": 1, "checkpoint": tmp_path / "study"}
    first = compare({"a": MSM}, {"fixed": data["fixed"]}, **call)
    whole = compare({"a": MSM}, data, **call)
    assert whole.comparisons["fixed"].records == first.comparisons["fixed"].records
    monkeypatch.delattr(running.Study, "run")
    assert compare({"a": MSM}, data, **call).runs.equals(whole.runs)
    with pytest.raises(ValueError, match=r"^folds: .* the data X was"):
        compare({"a": MSM}, data | {"folds": TEST}, **call)


def test_a_view_belongs_to_one_data_set():
    data = {"p": split(20, 10, 0), "q": split(20, 10, 0)}
    result = compare(readers(), data, views={"q": {"a": split(20, 5, 0)}})
    assert result.scores["a"].tolist() == [0.5, 0.75]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"X": {"bad": TRAIN.sets}}, "bad: a data set must be"),
        ({"X": {"leak": (TRAIN, TRAIN)}}, "leak: set .* is a copy of"),
        ({"X": (TRAIN, TEST), "controls": True}, "controls need a method that searches"),
    ],
)
def test_bad_studies_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        compare({"a": MSM}, **call)
