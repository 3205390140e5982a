"""The result of a comparison on one data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from evosub.comparison import influence, statistics
from evosub.comparison.design import Design
from evosub.comparison.tables import Table, Tables, rounded
from evosub.geometry.sets import Array

if TYPE_CHECKING:
    from evosub.comparison.report import Section


class Run(NamedTuple):
    """One method on one trial. The fields before `trial` are the columns of `Comparison.runs`."""

    method: str
    split: int
    random_state: int
    score: float
    seconds: float
    evaluations: int
    n_train: float
    n_test: float
    held_out: bool
    trial: int
    truth: list[int]  # class numbers
    predicted: list[int]  # -1 for a rejected set
    fitness: str
    curve: list[float]  # the best fitness of each generation
    progress: Sequence[list[float]] = ()  # rows of evaluations, best fitness and test accuracy
    births: Sequence[list[Any]] = ()  # see `searches.births`
    influence: Sequence[list[Any]] | None = None  # see `influence.on_score`; None for accuracy


@dataclass(eq=False, repr=False)
class Comparison(Tables):
    """The result of `compare` on one data set.

    Print it, read the tables `runs`, `summary` and `differences`, or write a report with `to_html`.

    Attributes
    ----------
    records : list
        One record for each method on each split and random state. `runs` shows them as a table.
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    scoring : str
        The name of the score.
    baseline : str or None
        The method that the others are tested against. None means that all pairs are tested.
    n_blank : int
        How many sets were all zeros, and so were left out.
    design : Design or None
        How the splits relate to each other, which decides the statistical test.
    margin : float
        The largest difference in score that does not matter.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, compare, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> methods = {"lines": MutualSubspaceClassifier(1), "planes": MutualSubspaceClassifier(2)}
    >>> result = compare(methods, train.sets, train.labels, cv=2, n_repeats=1)
    >>> result.summary["runs"].to_dict()
    {'lines': 2, 'planes': 2}
    """

    records: list[Run]
    classes: Array
    scoring: str = "accuracy"
    baseline: str | None = None
    n_blank: int = 0  # sets that were all zeros, and so were left out
    design: Design | None = None
    margin: float = statistics.MARGIN

    TABLES = ("runs", "summary", "differences")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run. In `n_train` and `n_test`, a part of a set counts as its share."""
        return pd.DataFrame(self.records).iloc[:, : Run._fields.index("trial")]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per method: its scores, and the mean seconds and evaluations of a run."""
        return self.runs.groupby("method", sort=False).agg(
            mean=("score", "mean"),
            sd=("score", "std"),
            best=("score", "max"),
            seconds=("seconds", "mean"),
            evaluations=("evaluations", "mean"),
            runs=("score", "size"),
        )

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row per pair of methods; see `paired_differences`."""
        runs = self.runs[self.runs["held_out"]]
        evidence = self.design and statistics.Evidence(self.design, self._influence(self.design))
        return statistics.differences(runs, self.baseline, self.margin, evidence)

    @property
    def untested(self) -> list[Any]:
        """The classes that no run had a test set of. The scores say nothing about them."""
        tested = {number for run in self.records for number in run.truth}
        return [label for i, label in enumerate(self.classes.tolist()) if i not in tested]

    @property
    def curves(self) -> dict[str, list[list[float]]]:
        """For each method that evolves, each run's best fitness by generation."""
        curves: dict[str, list[list[float]]] = {}
        for run in self.records:
            if run.curve:
                curves.setdefault(run.method, []).append(run.curve)
        return curves

    @property
    def held_out_curves(self) -> dict[str, list[Array]]:
        """With ``curves=True``, each run's rows of evaluations, best fitness and test accuracy."""
        curves = defaultdict(list)
        for run in self.records:
            if run.progress:
                curves[run.method].append(np.array(run.progress))
        return dict(curves)

    @property
    def lineages(self) -> dict[str, list[list[dict[str, Any]]]]:
        """For each method that breeds, each run's children: generation, operators, improved."""
        lineages = defaultdict(list)
        for run in self.records:
            if children := [
                {"generation": generation, "operators": operators, "improved": improved}
                for generation, operators, improved, n in run.births
                for _ in range(n)
            ]:
                lineages[run.method].append(children)
        return dict(lineages)

    def predictions(self, method: str) -> tuple[Array, Array]:
        """True and predicted labels of the test sets of all runs. A rejected set has None."""
        if not (runs := [run for run in self.records if run.method == method]):
            raise ValueError(f"{method!r} is not one of {list(self.summary.index)}")
        truth, predicted = np.hstack([(run.truth, run.predicted) for run in runs])
        labels = np.r_[self.classes.astype(object), [None]] if -1 in predicted else self.classes
        return self.classes[truth], labels[predicted]

    @property
    def gaps(self) -> str:
        """What the scores leave out, in words."""
        gaps = []
        if self.untested:
            names = ", ".join(map(str, self.untested))
            gaps.append(
                f"Classes that could not be tested, for want of a set to hold out: {names}."
            )
        if self.n_blank:
            gaps.append(f"Sets left out because they are all zeros: {self.n_blank}.")
        return " ".join(gaps)

    def displayed(self) -> list[Table]:
        note = (
            f"{statistics.coverage(self.runs, self.design)} Better and worse follow p_holm < 0.05, "
            "which unlike the intervals allows for the number of pairs. Equivalent means within "
            f"{self.margin:g} either way. An effect of 0.2 is small, and one of 0.8 is large."
        )
        budgets = f"{budget_note([self.runs])} {self.gaps}".strip()
        tables = [
            Table(f"Test {self.scoring}", rounded(self.summary), budgets),
            Table("Paired differences", rounded(self.differences), note),
        ]
        return [table for table in tables if table.rows]

    def sections(self) -> list["Section"]:
        from evosub.comparison.report import Section, charts

        return [Section("", "", self, charts(self))]

    def _influence(self, design: Design) -> dict[str, Array]:
        """For each method, what each unit of the test sets adds to its mean score."""
        weights = 1 / self.runs.groupby(["method", "split"]).size() / len(design.units)
        totals: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for run in self.records:
            if self.scoring == "accuracy" and not run.influence:
                right = np.equal(run.truth, run.predicted)
                found = influence.on_accuracy(right, design.units[run.split])
            else:
                found = dict(run.influence or [[0, np.nan]])
            weight = weights[run.method, run.split]
            for unit, value in found.items():
                totals[run.method][unit] += weight * value
        return {name: one.to_numpy() for name, one in pd.DataFrame(totals).items()}


def budget_note(tables: list[pd.DataFrame]) -> str:
    """Whether the searches had equal budgets, from the runs on each data set."""
    searches = [runs[runs["evaluations"] > 0] for runs in tables]
    spent = pd.concat(searches).groupby("method", sort=False)["evaluations"].agg(["min", "max"])
    if spent.empty:
        return ""
    methods = defaultdict(list)
    for name, least, most in spent.itertuples():
        methods[str(least) if least == most else f"{least} to {most}"].append(name)
    trials = (runs.groupby(["split", "random_state"])["evaluations"] for runs in searches)
    if len(methods) == 1 and all((trial.nunique() == 1).all() for trial in trials):
        return f"Every search had {next(iter(methods))} evaluations."
    listed = "; ".join(f"{amount} for {', '.join(names)}" for amount, names in methods.items())
    return f"The budgets differ. Evaluations in a run: {listed}."
