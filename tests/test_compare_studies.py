from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evosub import (
    AutoSubspaceClassifier,
    DiscriminantSubspaceClassifier,
    EvolvedSubspaceClassifier,
    MutualSubspaceClassifier,
    Ranking,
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


@pytest.mark.parametrize("n_repeats", [1, 2])
def test_folds_get_the_corrected_resampled_t_test(n_repeats):
    # The folds test on 20 sets each, of which the first reader gets 12, 6, 2, 0 and 0 wrong.
    parts = [part(20, wrong, 0, seed=i) for i, wrong in enumerate([12, 6, 2, 0, 0])]
    sets, y = [one for own, _ in parts for one in own], np.tile(parts[0][1], 5)
    result = compare(readers(), sets, y, cv=KFold(5), n_repeats=n_repeats)
    error = np.sqrt((1 / 5 + 20 / 80) * np.var([0.6, 0.3, 0.1, 0, 0], ddof=1))
    row = result.differences.iloc[0]
    assert row.high == pytest.approx(0.2 + stats.t.ppf(0.975, 4) * error)
    assert row.p == pytest.approx(2 * stats.t.sf(0.2 / error, 4))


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


def test_folds_that_agree_by_luck_prove_no_more_than_their_sets():
    # Each of five folds has one of the five sets that only the second method gets right.
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in np.tile(np.eye(5) > 0, 20)]
    in_folds = compare(readers(), *part(100, 5, 0), cv=folds).differences.iloc[0]
    error = np.sqrt(stats.sem(np.arange(100) < 5) ** 2 + 2 / 100**2)
    assert in_folds.high == pytest.approx(0.05 + stats.t.ppf(0.975, 4) * error)


def test_test_sets_add_to_the_variance_as_far_as_the_splits_share_them():
    sets, y = part(30, 10, 0)
    tests = [(sets[:20], y[:20]), (sets[10:], y[10:])]
    result = compare(readers(), [(part(4, 0, 0, seed=i + 1), tests[i]) for i in range(2)])
    assert result.design.shared_test == 0.5
    # The gaps are 0.5 and 0. Twenty sets each move their mean by 0.5 / 20 / 2.
    parts = np.array([0.25**2, 0.5 * (30 / 29 * 20 * 0.0125**2 + 2 / 30**2)])
    freedom = parts.sum() ** 2 / (parts**2 / [1, 29]).sum()
    p = 2 * stats.t.sf(0.25 / np.sqrt(parts.sum()), freedom)
    assert result.differences.p[0] == pytest.approx(p)


def test_copies_of_a_test_set_are_not_independent_evidence():
    train, (sets, y) = split(20, 3, 0)
    result = compare(readers(), (train, (sets * 5, np.tile(y, 5))))
    assert result.differences.verdict[0] == "inconclusive"
    assert "on 20 independent sets" in " ".join(str(result).split())


def test_pairs_that_bring_their_own_copies_of_one_pool_are_like_splits_of_it():
    sets, y = part(40, 9, 2)
    splits = [(small, large) for large, small in StratifiedKFold(4).split(sets, y)]
    pairs = [[([sets[i] for i in side], y[side]) for side in split] for split in splits]
    by_index, by_pair = compare(readers(), sets, y, cv=splits), compare(readers(), pairs)
    assert by_pair.design.shared_test == by_index.design.shared_test == pytest.approx(2 / 3)
    assert by_pair.differences.p[0] == pytest.approx(by_index.differences.p[0])


def test_discrete_vectors_that_recur_do_not_pass_for_shared_training_data():
    rng, y = np.random.default_rng(0), np.arange(6) % 2
    parts = [(list(np.eye(3)[rng.integers(3, size=(6, 60))]), y) for _ in range(4)]
    result = compare(readers(), [parts[:2], parts[2:]])
    assert result.design.shared_training == 0


def test_the_same_training_sets_with_other_labels_are_other_training_data():
    (sets, y), test = split(20, 3, 0)
    result = compare(readers(), [((sets, y), test), ((sets, 1 - y), test)])
    assert result.design.shared_training == 0


def test_an_untested_pair_shows_no_p_value():
    train, test = split(20, 9, 0)
    (row,) = compare(readers(), (train, (*test, [0] * 20))).displayed()[1].rows
    assert [row["verdict"], row["p"], row["p_holm"]] == ["untested", "-", "-"]


def ranking_of(rows):
    """A ranking with these scores, which have a row per data set and a column per method."""
    one = compare(readers("abcde"[: len(rows[0])]), split(4, *[0] * len(rows[0])))
    records = [[run._replace(score=s) for run, s in zip(one.records, row)] for row in rows]
    return Ranking({str(i): replace(one, records=runs) for i, runs in enumerate(records)})


def test_no_pair_differs_unless_friedmans_test_finds_a_difference():
    # Five wins of five exceed Nemenyi's critical difference, but the sign test gives 1 / 16.
    result = ranking_of([[0.5, 0.6]] * 5)
    assert result.critical_difference < 1
    assert result.differences.loc[0, ["p", "verdict"]].tolist() == [1 / 16, "inconclusive"]


@pytest.mark.parametrize(
    ("wins", "ties", "losses", "counted"),
    [(7, 10, 0, (12, 17)), (7, 11, 0, (12, 17)), (1, 4, 9, (11, 14)), (6, 1, 0, (6, 6))],
)
def test_the_sign_test_splits_ties_evenly(wins, ties, losses, counted):
    result = ranking_of([[0.5, 0.6]] * wins + [[0.5, 0.5]] * ties + [[0.6, 0.5]] * losses)
    most, n = counted
    assert result.friedman.p == pytest.approx(2 * stats.binom.sf(most - 1, n, 0.5))


def test_friedmans_test_counts_the_data_sets_on_which_all_methods_tie():
    ordered = [[0.5, 0.6, 0.7]] * 5
    assert ranking_of(ordered).friedman == pytest.approx(
        tuple(stats.friedmanchisquare(*np.transpose(ordered)))
    )
    # With 15 ties, the mean ranks are 2.25, 2 and 1.75, and the statistic is 20 * 2 * 0.25 ** 2.
    tied = ranking_of(ordered + [[0.5] * 3] * 15)
    assert tied.friedman == pytest.approx((2.5, np.exp(-2.5 / 2)))


def test_a_rounding_error_does_not_break_a_tie():
    assert ranking_of([[0.3, 0.1 + 0.2]] * 6).ranks.ties.tolist() == [6, 6]


def test_the_verdict_follows_the_ranks_and_not_one_large_difference():
    row = ranking_of([[0.5, 0.51]] * 11 + [[0.9, 0.1]]).differences.iloc[0]
    assert (row.difference < 0, row.verdict) == (True, "better")


@pytest.fixture(scope="module")
def ranking():
    data = {f"d{i}": split(20, 6, 3, 3 if i < 2 else 1) for i in range(8)}
    return compare(readers(["a_&%", "[b|<i>", "c"]), data)


def test_ranks_and_their_tests(ranking):
    assert ranking.ranks["rank"].to_dict() == {"c": 1.125, "[b|<i>": 1.875, "a_&%": 3}
    assert ranking.ranks.loc["c", ["wins", "ties", "losses"]].tolist() == [14, 2, 0]
    assert ranking.friedman.statistic == pytest.approx(14.25)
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


def test_latex_joins_no_signs_of_a_name_and_fits_its_tables_to_the_page():
    text = compare(readers(["a--b", "!`c''"]), split(20, 3, 0)).to_latex()
    assert "\na-{}-b & " in text and "\n!{}`c'{}' & " in text
    assert text.count(r"\resizebox{\ifdim\width>\linewidth") == text.count(r"\end{tabular}}") == 2


def test_controls_copy_the_baseline():
    methods = {"small": GA, "large": clone(GA).set_params(population_size=12)}
    runs = compare(methods, (TRAIN, TEST), baseline="large", controls=True).runs
    alone = compare({"large": methods["large"]}, (TRAIN, TEST), controls=True).runs
    assert runs.evaluations.tolist()[1:] == alone.evaluations.tolist()


def test_a_watched_search_keeps_its_own_callbacks():
    stopping = clone(GA).set_params(callbacks=lambda search: search.generation == 1)
    (run,) = compare({"a": stopping}, (TRAIN, TEST), curves=True).records
    assert len(run.curve) == 2


def test_a_frozen_search_is_left_as_it_is():
    fitted = clone(GA).fit(TRAIN.sets, TRAIN.labels)
    settings = fitted.get_params()
    methods = {"a": FrozenEstimator(fitted)}
    result = compare(methods, (TRAIN, TEST), scoring="accuracy", max_evaluations=9, curves=True)
    assert result.runs.score[0] == fitted.score(TEST.sets, TEST.labels)
    assert fitted.get_params() == settings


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
    longer = compare(
        {"ga": clone(GA).set_params(mutation="rescale")},
        (TRAIN, TEST),
        max_evaluations=30,
        controls=True,
    )
    assert longer.summary.evaluations["unevolved"] < 30
    assert "Every search had 30 evaluations." in str(longer)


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
