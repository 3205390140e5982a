"""The result of a comparison, as tables and files."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evosub.comparison.statistics import coverage, paired_differences
from evosub.files.output import as_table, printable, write
from evosub.geometry.sets import Array
from evosub.model.atomic import PathLike

TABLES = ("runs", "summary", "differences")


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


@dataclass(eq=False, repr=False)
class Comparison:
    """What `compare` returns. Print it, or read `runs`, `summary` and `differences`."""

    records: list[Run]
    classes: Array
    scoring: str = "accuracy"
    baseline: str | None = None
    n_blank: int = 0  # sets that were all zeros, and so were left out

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
        return paired_differences(self.runs[self.runs["held_out"]], self.baseline)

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

    def predictions(self, method: str) -> tuple[Array, Array]:
        """True and predicted labels of the test sets of all runs. A rejected set has None."""
        if not (runs := [run for run in self.records if run.method == method]):
            raise ValueError(f"{method!r} is not one of {list(self.summary.index)}")
        truth, predicted = np.hstack([(run.truth, run.predicted) for run in runs])
        labels = np.r_[self.classes.astype(object), [None]] if -1 in predicted else self.classes
        return self.classes[truth], labels[predicted]

    def to_csv(self, path: PathLike, table: str = "runs") -> None:
        """Write "runs", "summary" or "differences"."""
        if table not in TABLES:
            raise ValueError(f"table must be one of {', '.join(TABLES)}; got {table!r}")
        if not (rows := self._rows(table)):
            raise ValueError("there are no differences with only one method")
        write(path, rows, "csv")

    def to_html(self, path: PathLike, title: str = "Comparison") -> None:
        """Write a report that holds its tables and figures in one file."""
        from evosub.comparison.report import Section, charts, write_report

        write_report(path, title, [Section("", "", self, charts(self))])

    def displayed(self) -> list[tuple[str, list[dict[str, Any]], str]]:
        """The heading, rounded rows and footnote of each table that people read."""
        shown = {
            table: [
                {key: _rounded(key, value) for key, value in row.items()}
                for row in self._rows(table)
            ]
            for table in ("summary", "differences")
        }
        for row in shown["differences"]:
            if row["verdict"] == "untested":
                row["p"] = row["p_holm"] = "-"
        note = (
            f"{coverage(self.runs)} Verdicts follow p_holm < 0.05, which unlike the intervals "
            "allows for the number of pairs."
        )
        gaps = []
        if self.untested:
            names = printable(", ".join(map(str, self.untested)))
            gaps.append(
                f"Classes that could not be tested, for want of a set to hold out: {names}."
            )
        if self.n_blank:
            gaps.append(f"Sets left out because they are all zeros: {self.n_blank}.")
        tables = [
            (f"Test {self.scoring}", shown["summary"], " ".join(gaps)),
            ("Paired differences", shown["differences"], note),
        ]
        return [table for table in tables if table[1]]

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{heading}\n{as_table(rows)}{textwrap.fill(note, 100)}".rstrip()
            for heading, rows, note in self.displayed()
        )

    def _rows(self, table: str) -> list[dict[str, Any]]:
        frame = getattr(self, table).reset_index(drop=table != "summary")
        return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _rounded(column: str, value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    if column in ("p", "p_holm"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    forms = dict.fromkeys(("difference", "low", "high"), "+.4f")
    return format(value, (forms | {"seconds": ".2f", "evaluations": ".0f"}).get(column, ".4f"))
