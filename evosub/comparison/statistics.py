"""Paired tests of the differences between methods, on a table of runs.

docs/statistics.md gives the formula for each design, with its false alarms and its power.
"""

from collections.abc import Mapping
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils import check_scalar

from evosub.comparison.design import Design
from evosub.geometry.sets import Array

CONFIDENCE = 0.95
MARGIN = 0.01
NEEDED = ["method", "split", "random_state", "score", "n_train", "n_test"]
COLUMNS = ["method", "versus", "difference", "low", "high", "effect", "p"]
NOTHING = 1e-12  # A difference this small is a rounding error.


class Variance(NamedTuple):
    """What one source of chance adds to a mean's variance, and its degrees of freedom."""

    value: float
    freedom: float


class Evidence(NamedTuple):
    """What `compare` knows beyond the table of runs.

    `design` tells what the splits have in common. For each method, `influence` tells how far each
    unit (an independent test set or group) pulls its mean score up or down.
    """

    design: Design
    influence: Mapping[str, Array]


def paired_differences(
    runs: pd.DataFrame, baseline: str | None = None, margin: float = MARGIN
) -> pd.DataFrame:
    """Test each pair of methods, or each method against `baseline`, from their scores alone.

    If there are several splits, they are assumed to be folds or random splits of one pool of sets,
    and get the corrected resampled t-test (Nadeau and Bengio 2003). One split gets a paired t-test
    over its random states, which says nothing about other data. `compare` also knows the sets and
    the predictions, so prefer its ``differences`` where you have them.

    Parameters
    ----------
    runs : DataFrame
        It needs the columns ``method``, ``split``, ``random_state``, ``score``, and ``n_train`` and
        ``n_test``, which count the sets. Every method must have one row for each combination of
        split and random state that occurs.
    baseline : str, default=None
        The method that the others are tested against. None tests all pairs.
    margin : float, default=0.01
        Two methods are "equivalent" if their scores are shown to differ by at most this.

    Returns
    -------
    DataFrame
        A row per pair. ``difference`` is the mean score of ``method`` minus that of ``versus``, and
        ``low`` and ``high`` are the ends of its 95% interval. ``effect`` is Cohen's h, or his d if
        there are scores outside 0 to 1. ``p_holm`` is ``p`` corrected for the number of pairs (Holm
        1979). ``verdict`` is "better" or "worse" if ``p_holm`` is below 0.05. Otherwise it is
        "equivalent" if the interval lies within `margin` of zero, and "inconclusive" if not. It is
        "untested" if nothing shows how much the difference varies.

    References
    ----------
    Nadeau, C. and Bengio, Y. (2003). "Inference for the Generalization Error". Machine Learning
    52(3), 239-281.

    Holm, S. (1979). "A Simple Sequentially Rejective Multiple Test Procedure". Scandinavian Journal
    of Statistics 6, 65-70.

    Examples
    --------
    >>> import pandas as pd
    >>> from evosub import paired_differences
    >>> runs = pd.DataFrame({"method": ["a"] * 3 + ["b"] * 3, "split": [0, 1, 2] * 2})
    >>> runs = runs.assign(random_state=0, n_train=200, n_test=100)
    >>> runs["score"] = [0.90, 0.92, 0.94, 0.81, 0.82, 0.83]
    >>> paired_differences(runs, baseline="b")["difference"].round(2).tolist()
    [0.1]
    """
    return differences(runs, baseline, margin, None)


def differences(
    runs: pd.DataFrame, baseline: str | None, margin: float, evidence: Evidence | None
) -> pd.DataFrame:
    """Make the table of `paired_differences`. With `evidence`, the test suits the design."""
    check_margin(margin)
    if missing := [name for name in NEEDED if name not in runs]:
        raise ValueError(f"runs lacks the columns {', '.join(missing)}")
    scores = runs.pivot(index=["split", "random_state"], columns="method", values="score")
    if (gaps := scores.isna().any()).any():
        raise ValueError(f"{gaps.idxmax()} lacks a score on a split that other methods ran on")
    shares, rows = are_shares(scores), []
    means = scores.groupby("split").mean().mean()
    for a, b in pairs(list(runs["method"].unique()), baseline):
        gap = means[a] - means[b] if abs(means[a] - means[b]) > NOTHING else 0.0
        low, high, p = t_test(gap, _variances(scores[a] - scores[b], runs, a, b, evidence), shares)
        if shares:
            effect = 2 * (np.arcsin(np.sqrt(means[a])) - np.arcsin(np.sqrt(means[b])))
        else:
            effect = gap / (np.sqrt(scores[[a, b]].var().mean()) or np.nan)
        rows.append((a, b, gap, low, high, effect, p))
    table = pd.DataFrame(rows, columns=COLUMNS)
    tested, table["p_holm"] = table["low"].notna(), 1.0
    table.loc[tested, "p_holm"] = holm(table.loc[tested, "p"])
    table["verdict"] = verdicts(table, table["p_holm"], table["difference"], margin)
    return table


def check_margin(margin: float) -> None:
    """Refuse a margin with which no two methods, or any two, would be equivalent by definition."""
    check_scalar(margin, "margin", Real, min_val=0)
    if not np.isfinite(margin):
        raise ValueError(f"margin must be a finite number, not {margin}")


def pairs(methods: list[str], baseline: str | None) -> list[tuple[str, str]]:
    """List the pairs to test: every method with the baseline, or all pairs if there is none."""
    if baseline is None:
        return [(b, a) for a, b in combinations(methods, 2)]
    if baseline not in methods:
        raise ValueError(f"baseline {baseline!r} is not one of {methods}")
    return [(method, baseline) for method in methods if method != baseline]


def are_shares(scores: pd.DataFrame) -> bool:
    """Whether the scores run from 0 to 1, as accuracy does."""
    return bool(((scores >= 0) & (scores <= 1)).all(axis=None))


def verdicts(table: pd.DataFrame, p: ArrayLike, lead: ArrayLike, margin: float) -> Array:
    """Give the verdict for each row of a table that has the columns ``low`` and ``high``.

    `lead` is positive where the row's method is ahead of the one that it is compared with.
    """
    sure, ahead = np.less(p, 1 - CONFIDENCE), np.greater(lead, 0)
    close = (table["low"] >= -margin) & (table["high"] <= margin)
    return np.select(
        [table["low"].isna(), sure & ahead, sure, close],
        ["untested", "better", "worse", "equivalent"],
        "inconclusive",
    )


def holm(p: ArrayLike) -> Array:
    """Holm's (1979) step-down correction of p-values."""
    p = np.asarray(p, float)
    order = np.argsort(p)
    corrected = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)[np.argsort(order)]


def t_test(mean: float, parts: list[Variance], shares: bool) -> tuple[float, float, float]:
    """Return the ends of the mean's 95% interval, and the p-value for a true mean of zero.

    The mean's variance is the sum of `parts`, with Satterthwaite's degrees of freedom. If that sum
    is zero or unknown, the ends are NaN. `shares` says that scores lie between 0 and 1, so that a
    difference cannot exceed 1.
    """
    variance = sum(part.value for part in parts)
    if not variance > NOTHING**2:
        return np.nan, np.nan, 1.0
    freedom = variance**2 / sum(part.value**2 / part.freedom for part in parts)
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(variance)
    limit = 1.0 if shares else np.inf
    p = 2 * stats.t.sf(abs(mean) / np.sqrt(variance), freedom)
    return max(mean - reach, -limit), min(mean + reach, limit), p


def of_mean(values: ArrayLike, overlap: float = 0.0, step: float = 0.0) -> list[Variance]:
    """Estimate the variance of the mean of some values. The list is empty if there is only one.

    `overlap` allows for correlation between the values, as in `Design.overlap`. `step` is how much
    one test set changes a score.
    """
    values = np.asarray(values, float)
    if (n := len(values)) < 2:
        return []
    # Scores move in steps, so all the values can be equal by luck. Their variance is then taken to
    # be what it would be if one of them differed by one step.
    variance = values.var(ddof=1) if np.ptp(values) > NOTHING else step**2 / n
    return [Variance((1 / n + overlap) * variance, n - 1)]


def _variances(
    gaps: pd.Series, runs: pd.DataFrame, a: str, b: str, evidence: Evidence | None
) -> list[Variance]:
    """List the sources of chance in the mean of `gaps`, which are a's scores minus b's."""
    by_split, step = gaps.groupby("split").mean(), 1 / runs["n_test"].mean()
    if evidence is None:
        if len(by_split) == 1:
            return of_mean(gaps)
        return of_mean(by_split, runs["n_test"].mean() / runs["n_train"].mean(), step)
    design = evidence.design
    test_sets = _of_test_sets(evidence.influence[a] - evidence.influence[b], design)
    if design.shared_training == 1:
        # With one training part, only the test sets and the random states vary.
        return [test_sets, *of_mean(gaps)]
    if design.resampled:
        (splits,) = of_mean(by_split, design.test_ratio, step)
        # Splits of the same few sets can agree by luck. The result cannot be more certain than that
        # number of test sets allows, so their variance is a lower bound.
        return [splits._replace(value=np.fmax(splits.value, test_sets.value))]
    # The spread over the splits misses the luck of test sets that they share, so that is added.
    parts = of_mean(by_split, design.overlap, step)
    if design.shared_test:
        parts.append(test_sets._replace(value=design.shared_test * test_sets.value))
    return parts


def _of_test_sets(influence: Array, design: Design) -> Variance:
    """Estimate the variance due to the choice of test sets. It is NaN if there is only one unit."""
    if (n := len(influence)) < 2:
        return Variance(np.nan, 1)
    sizes = [np.bincount(units) for units in design.units.values()]
    n_sets = sum({unit: size for one in sizes for unit, size in enumerate(one) if size}.values())
    # Each method is credited with one more test set that only it gets right, as in the interval of
    # Bonett and Price (2012). Otherwise two methods that rarely disagree would look too certain.
    return Variance(n / (n - 1) * (influence**2).sum() + 2 / n_sets**2, n - 1)


def coverage(runs: pd.DataFrame, design: Design | None) -> str:
    """Say which sources of chance the intervals allow for, as a note under the table."""
    n = runs["split"].nunique()
    if design is None and n == 1:
        return (
            "There is one split, so the 95% intervals cover only the choice of random state "
            "(paired t-test). They say nothing about other data."
        )
    if design is not None and design.shared_training == 1:
        units = len(np.unique(np.concatenate([*design.units.values()])))
        states = runs["random_state"].nunique()
        return (
            f"There is one training part, so the 95% intervals cover the choice of test sets, from "
            f"paired predictions on {units} independent sets or groups"
            + (f", and of random state, from {states}" if states > 1 else "")
            + ". They say nothing about other training data"
            + ("." if states > 1 else ", nor about a search's luck, which takes more repeats.")
        )
    text = f"The 95% intervals cover the choice of training and test sets, from {n} splits"
    if design is not None:
        text += f" whose training parts share {design.shared_training:.0%} of their vectors"
    if design is None or design.resampled:
        return f"{text} (corrected resampled t-test)."
    return f"{text} (t-test over the splits and the paired predictions)."
