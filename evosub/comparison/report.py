"""The self-contained HTML report."""

import base64
import io
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from evosub import plots
from evosub.model.atomic import PathLike, replacing

if TYPE_CHECKING:
    from evosub.comparison.result import Comparison


class Chart(NamedTuple):
    caption: str
    figure: Figure


class Section(NamedTuple):
    title: str
    text: str
    comparison: "Comparison"
    charts: Iterable[Chart]


def panels(n: int = 1, height: float = 3.4, columns: int = 3) -> tuple[Figure, list[Any]]:
    """A figure as wide as the page, with n axes in rows that are `height` inches high."""
    columns = min(n, columns)
    rows = -(-n // columns)
    figure = Figure((10, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(n)]


def charts(comparison: "Comparison") -> list[Chart]:
    """The figures that every comparison gets."""
    made = []
    if n := len(comparison.differences):
        figure, (ax,) = panels(height=1 + 0.3 * n)
        plots.paired(comparison.differences, ax=ax)
        made.append(Chart("Paired differences with 95% intervals. Grey ones may be noise.", figure))
    fitness = {run.method: run.fitness for run in comparison.records if run.curve}
    if kinds := list(dict.fromkeys(fitness.values())):  # each kind has a scale of its own
        figure, axes = panels(len(kinds), columns=2 if len(kinds) == 4 else 3)
        for kind, ax in zip(kinds, axes):
            curves = {
                name: runs for name, runs in comparison.curves.items() if fitness[name] == kind
            }
            plots.convergence(curves, ax=ax).set_title(plots.plain(kind))
        made.append(Chart("Best fitness: the mean, and the middle 80% of the runs.", figure))
    honest = comparison.runs[comparison.runs["held_out"]]
    best = honest.groupby("method", sort=False)["score"].mean().idxmax()
    figure, (ax,) = panels(height=min(8, 4.5 + len(comparison.classes) / 15))
    plots.confusion(*comparison.predictions(best), ax=ax)
    return [*made, Chart(f"Test predictions of {best}, over all runs.", figure)]


def write_report(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["png"] = _png
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    page = environment.from_string(template).render(title=title, sections=sections)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, bbox_inches="tight")
    return base64.b64encode(image.getvalue()).decode()
