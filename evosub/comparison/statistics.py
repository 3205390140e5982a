"""Paired tests on a table of runs."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from evosub.geometry.sets import Array

CONFIDENCE = 0.95
NEEDED = ["method", "split", "random_state", "score", "n_train", "n_test"]
COLUMNS = ["method", "versus", "difference", "low", "high", "p"]
NOTHING = 1e-12  # a difference this small is rounding


def paired_differences(runs: pd.DataFrame, baseline: str | None = None) -> pd.DataFrame:
    """Test each pair of methods, or each method against `baseline`.

    With J splits, the differences are first averaged over each split's random states. Their mean
    has the variance ``(1 / J + n_test / n_train) * s²`` of the corrected resampled t-test (Nadeau
    and Bengio 2003). With one split, the test is a plain paired t-test over its random states.

    Parameters
    ----------
    runs : DataFrame with the columns method, split, random_state, score, n_train and n_test
        Every method has one row for each pair of split and random state that occurs.

    Returns
    -------
    DataFrame with a row per pair
        `difference` is `method` minus `versus`, within the 95% interval from `low` to `high`.
        `p_holm` is `p` corrected for the number of pairs, and `verdict` follows from it: "better",
        "worse", "noise", or "untested" if there is one split and nothing varies.
    """
    if missing := [name for name in NEEDED if name not in runs]:
        raise ValueError(f"runs lacks the columns {', '.join(missing)}")
    scores = runs.pivot(index=["split", "random_state"], columns="method", values="score")
    if (gaps := scores.isna().any()).any():
        raise ValueError(f"{gaps.idxmax()} lacks a score on a split that other methods ran on")
    methods = list(runs["method"].unique())
    if baseline is not None and baseline not in methods:
        raise ValueError(f"baseline {baseline!r} is not one of {methods}")
    pairs = [(b, a) for a, b in combinations(methods, 2)]
    if baseline is not None:
        pairs = [(method, baseline) for method in methods if method != baseline]
    overlap, step = 0.0, 0.0
    if runs["split"].nunique() > 1:
        scores = scores.groupby("split").mean()
        overlap, step = runs["n_test"].mean() / runs["n_train"].mean(), 1 / runs["n_test"].mean()
    rows = [(a, b, *_t_test((scores[a] - scores[b]).to_numpy(), overlap, step)) for a, b in pairs]
    table = pd.DataFrame(rows, columns=COLUMNS)
    tested, table["p_holm"] = table["low"].notna(), 1.0
    table.loc[tested, "p_holm"] = holm(table.loc[tested, "p"])
    table["verdict"] = np.select(
        [~tested, table["p_holm"] >= 1 - CONFIDENCE, table["difference"] > 0],
        ["untested", "noise", "better"],
        "worse",
    )
    return table


def holm(p: ArrayLike) -> Array:
    """Holm's (1979) step-down correction of p-values."""
    p = np.asarray(p, float)
    order = np.argsort(p)
    corrected = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)[np.argsort(order)]


def coverage(runs: pd.DataFrame) -> str:
    """What the intervals of `paired_differences` allow for, in words."""
    if (n := runs["split"].nunique()) == 1:
        return (
            "There is one split, so the 95% intervals cover only the choice of random state "
            "(paired t-test). They say nothing about other data."
        )
    return (
        f"The 95% intervals cover the choice of training and test sets, from {n} splits (corrected "
        "resampled t-test). Runs on the same split are averaged and count once."
    )


def _t_test(values: Array, overlap: float, step: float) -> tuple[float, float, float, float]:
    """The mean, its interval and p. `step` is what one test set adds to a score."""
    n, mean = len(values), float(values.mean())
    if np.abs(values).max() < NOTHING:
        return 0.0, 0.0, 0.0, 1.0
    # Equal differences are no proof of certainty: reckon as if one of them were off by a test set.
    variance = values.var(ddof=1) if np.ptp(values) > NOTHING else step**2 / n
    if not variance:
        return mean, np.nan, np.nan, 1.0
    error = np.sqrt((1 / n + overlap) * variance)
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, n - 1) * error
    return mean, mean - reach, mean + reach, 2 * stats.t.sf(abs(mean) / error, n - 1)
