"""The result of a comparison on several data sets, tested as Demšar (2006) advises."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from evosub.comparison import statistics
from evosub.comparison.result import Comparison, budget_note
from evosub.comparison.tables import Table, Tables, p_value, rounded

if TYPE_CHECKING:
    from evosub.comparison.report import Section

COLUMNS = ["method", "versus", "wins", "ties", "losses", "difference", "low", "high", "p"]


class Friedman(NamedTuple):
    statistic: float
    p: float


@dataclass(eq=False, repr=False)
class Ranking(Tables):
    """The result of `compare` on a dict of data sets, which ranks the methods over them.

    Print it, read the tables `ranks` and `differences`, or write a report with `to_html`.

    The methods are ranked by their mean score on each data set, and the ranks are tested as Demšar
    (2006) advises. Friedman's test says whether any mean ranks differ, and Nemenyi's test says
    which.

    Attributes
    ----------
    comparisons : dict of str to Comparison
        The result on each data set.
    baseline : str or None, default=None
        The method that the others are tested against. None means that all pairs are tested.
    margin : float, default=0.01
        Two methods are "equivalent" if their scores are shown to differ by at most this.

    References
    ----------
    Demšar, J. (2006). "Statistical Comparisons of Classifiers over Multiple Data Sets". Journal of
    Machine Learning Research 7, 1-30.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, compare, load_digit_sets
    >>> methods = {"lines": MutualSubspaceClassifier(1), "planes": MutualSubspaceClassifier(2)}
    >>> data = {"small": load_digit_sets(2, 3, 20), "large": load_digit_sets(2, 9, 20)}
    >>> ranking = compare(methods, data)
    >>> ranking.scores.shape
    (2, 2)
    """

    comparisons: dict[str, Comparison]
    baseline: str | None = None
    margin: float = statistics.MARGIN

    TABLES = ("runs", "scores", "evaluations", "ranks", "differences")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs of all comparisons, with the data set in the first column."""
        runs = {name: one.runs for name, one in self.comparisons.items()}
        return pd.concat(runs, names=["data set"]).reset_index(0).reset_index(drop=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The mean scores, with a row per data set and a column per method."""
        return self._means("score")

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """The mean number of candidates that a run scored, laid out like `scores`."""
        return self._means("evaluations")

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row per method, best first, with its mean rank, score, evaluations and seconds.

        Rank 1 is best. The columns ``wins``, ``ties`` and ``losses`` count how its score compares
        with that of every other method on every data set.
        """
        ranks = self._rounded_scores.rank(axis=1, ascending=False).mean()
        below, above = (
            (self._rounded_scores.rank(axis=1, method="min", ascending=order) - 1).sum().astype(int)
            for order in (True, False)
        )
        table = {
            "rank": ranks,
            "mean": self.scores.mean(),
            "wins": below,
            "ties": self.scores.size - len(self.scores) - below - above,
            "losses": above,
            "evaluations": self.evaluations.mean(),
            "seconds": self._means("seconds").mean(),
        }
        return pd.DataFrame(table).rename_axis("method").sort_values("rank", kind="stable")

    @cached_property
    def friedman(self) -> Friedman:
        """Friedman's test of whether any ranks differ, as a named tuple of ``statistic`` and ``p``.

        For two methods, ``p`` is that of the sign test. In both tests, a tie is evidence that the
        methods do not differ.
        """
        scores = self._rounded_scores.to_numpy()
        if not np.ptp(scores, axis=1).any():
            return Friedman(0.0, 1.0)
        if (k := scores.shape[1]) > 2:
            # This is Demšar's formula. SciPy corrects it for ties, which amounts to dropping the
            # data sets on which all methods tie.
            statistic = (((self.ranks["rank"] - (k + 1) / 2) / self._rank_error) ** 2).sum()
            return Friedman(float(statistic), float(stats.chi2.sf(statistic, k - 1)))
        wins, losses = (int((a > b).sum()) for a, b in (scores.T, scores.T[::-1]))
        # The ties are split evenly between the two methods. If their number is odd, one is ignored.
        half = (len(scores) - wins - losses) // 2
        n = wins + losses + 2 * half
        return Friedman((wins - losses) ** 2 / n, float(stats.binomtest(wins + half, n).pvalue))

    @cached_property
    def critical_difference(self) -> float:
        """The gap that two mean ranks must exceed to differ by Nemenyi's test, at the 5% level."""
        quantile = stats.studentized_range.ppf(statistics.CONFIDENCE, len(self.ranks), np.inf)
        return float(quantile * self._rank_error)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row per pair of methods, which compares ``method`` with ``versus``.

        ``wins``, ``ties`` and ``losses`` count data sets. ``difference`` is the mean difference in
        score, and ``low`` and ``high`` are the ends of its 95% interval. ``p`` is from Nemenyi's
        test of the mean ranks. It is corrected for the number of pairs, and is never below
        Friedman's. ``verdict`` has the same words as in `paired_differences`, but "better" and
        "worse" refer to the ranks.
        """
        ranks, shares, rows, leads = self.ranks["rank"], statistics.are_shares(self.scores), [], []
        step = 1 / self.runs["n_test"].mean()
        for a, b in statistics.pairs(list(self.scores), self.baseline):
            gaps = self._rounded_scores[a] - self._rounded_scores[b]
            counts = [int((np.sign(gaps) == sign).sum()) for sign in (1, 0, -1)]
            low, high, _ = statistics.t_test(gaps.mean(), statistics.of_mean(gaps, 0, step), shares)
            leads.append(ranks[b] - ranks[a])
            p = stats.studentized_range.sf(abs(leads[-1]) / self._rank_error, len(ranks), np.inf)
            rows.append((a, b, *counts, gaps.mean(), low, high, max(p, self.friedman.p)))
        table = pd.DataFrame(rows, columns=COLUMNS)
        return table.assign(verdict=statistics.verdicts(table, table["p"], leads, self.margin))

    def displayed(self) -> list[Table]:
        n, scoring = len(self.scores), next(iter(self.comparisons.values())).scoring
        test = "Friedman's test" if len(self.ranks) > 2 else "The sign test"
        found = "so the ranks differ" if self.friedman.p < 0.05 else "so no rank is shown to differ"
        ranks = f"Rank 1 is best. {test} gives a p of {p_value(self.friedman.p)}, {found}."
        if len(self.ranks) > 1:
            ranks += f" The critical difference is {self.critical_difference:.2f}."
        ranks += " Wins, ties and losses are against all other methods. "
        ranks += budget_note([one.runs for one in self.comparisons.values()])
        pairs = (
            "Wins, ties and losses count data sets. A method is better or worse if p < 0.05 in "
            "Nemenyi's test of the ranks, which is corrected for the number of pairs. The 95% "
            "intervals are for the mean difference in score, and are not corrected. Two methods "
            f"are equivalent if the interval lies within {self.margin:g} of zero."
        )
        gaps = " ".join(f"{name}: {one.gaps}" for name, one in self.comparisons.items() if one.gaps)
        tables = [
            Table(f"Ranks over {n} data set{'s' * (n > 1)}", rounded(self.ranks), ranks),
            Table("Pairs of methods", rounded(self.differences), pairs),
            Table(f"Mean test {scoring}", rounded(self.scores.map("{:.4f}".format)), gaps),
        ]
        return [table for table in tables if table.rows]

    def sections(self) -> list["Section"]:
        from evosub.comparison.report import Section, charts, ranking_charts

        each = [Section(name, "", one, charts(one)) for name, one in self.comparisons.items()]
        return [Section("", "", self, ranking_charts(self)), *each]

    @cached_property
    def _rounded_scores(self) -> pd.DataFrame:
        """The scores without the rounding errors that would break ties."""
        return self.scores.round(12)

    @property
    def _rank_error(self) -> float:
        """The standard error of a mean rank if all methods are equally good."""
        n, k = self.scores.shape
        return float(np.sqrt(k * (k + 1) / (12 * n)))

    def _means(self, column: str) -> pd.DataFrame:
        """Average a column of `runs`, with a row per data set and a column per method."""
        means = {
            name: one.runs[one.runs["held_out"]].groupby("method", sort=False)[column].mean()
            for name, one in self.comparisons.items()
        }
        return pd.DataFrame(means).T.rename_axis(index="data set", columns=None)
