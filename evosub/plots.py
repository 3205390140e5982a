"""Figures of searches, comparisons and spaces. Each draws on `ax`, or a new one, and returns it.

Figure numbers are those of Gatto et al. (2024).
"""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from natsort import index_natsorted, natsorted
from numpy.typing import ArrayLike

from evosub.geometry.sets import Array
from evosub.search.individual import Individual

BLUE, RED, GREY = "#0072b2", "#d55e00", "#8c959f"
COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's


def convergence(curves: Mapping[str, Sequence[Any]], *, ax: Axes | None = None) -> Axes:
    """The mean best fitness by generation, in a band that holds the middle 80% of the runs.

    `curves` is a comparison's, or maps names to lists of ``history_``. A run that stopped early
    keeps its last value.
    """
    ax, lines = _axes(ax, "generation", "best fitness"), []
    for runs, (dashes, colour) in zip(curves.values(), cycle(product(("-", "--", ":"), COLOURS))):
        best = [[row["best"] if isinstance(row, Mapping) else row for row in run] for run in runs]
        table = pd.DataFrame([*map(pd.Series, best)]).replace(-np.inf, np.nan).ffill(axis=1)
        marker = "o" if table.shape[1] == 1 else ""
        lines += ax.plot(table.mean().to_numpy(), color=colour, linestyle=dashes, marker=marker)
        band = table.quantile([0.1, 0.9]).to_numpy()
        ax.fill_between(range(table.shape[1]), band[0], band[1], color=colour, alpha=0.13, lw=0)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return _legend(ax, lines, list(curves))


def paired(differences: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A comparison's `differences` with their intervals; grey where they may be noise."""
    ax = _axes(ax, "difference in score")
    ax.axvline(0, color="black", lw=0.8)
    for i, row in enumerate(differences.itertuples()):
        colour = {"better": BLUE, "worse": RED}.get(row.verdict, GREY)
        ax.plot([row.low, row.high], [i, i], color=colour, lw=2)
        ax.plot(row.difference, i, "o", color=colour)
    pairs = zip(differences["method"], differences["versus"])
    ax.set_yticks(range(len(differences)), [f"{plain(a)}  vs  {plain(b)}" for a, b in pairs])
    ax.set_ylim(max(1, len(differences)) - 0.5, -0.5)
    return ax


def confusion(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The share of each class's sets that got each label; with few classes, also the counts."""
    y_true, y_pred = np.asarray(y_true), np.asarray(y_pred)
    rows = natsorted(set(y_true.tolist()))
    columns = list(dict.fromkeys(rows + y_pred.tolist()))
    place = {label: i for i, label in enumerate(columns)}
    counts = np.zeros((len(rows), len(columns)), int)
    for truth, guess in zip(y_true.tolist(), y_pred.tolist(), strict=True):
        counts[place[truth], place[guess]] += 1
    shares = counts / counts.sum(1, keepdims=True)
    ax = _axes(ax, "predicted", "true")
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    _colour_bar(ax, image, "share of the class")
    for i, j in np.argwhere(counts) if len(columns) <= 20 else ():
        colour = "white" if shares[i, j] > 0.5 else "black"
        ax.text(j, i, str(counts[i, j]), ha="center", va="center", color=colour, size=8)
    names = ["(rejected)" if label is None else label for label in columns]
    return _class_ticks(ax, rows, names, 40)


def overlap(
    similarity: Array, y_rows: ArrayLike, y_columns: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Figure 1: similarities within and between classes, and the area their histograms share.

    `similarity` is a model's ``similarity_matrix(X)``, `y_rows` the labels of X, and `y_columns`
    those of the training sets.
    """
    same = _same_class(similarity, y_rows, y_columns)
    if same.all() or not same.any():
        raise ValueError("overlap needs pairs of sets both within and between classes")
    ax, edges = _axes(ax, "similarity", "share of pairs"), np.histogram_bin_edges(similarity, 40)
    shares = [np.histogram(similarity[mask], edges)[0] / mask.sum() for mask in (same, ~same)]
    areas = [ax.stairs(s, edges, fill=True, alpha=0.55, color=c) for s, c in zip(shares, COLOURS)]
    ax.set_ylim(0, 1.4 * np.max(shares))  # room for the legend
    title = f"overlap {np.minimum(shares[0], shares[1]).sum():.0%}"
    return _legend(ax, areas, ["within classes", "between classes"], title)


def initial_accuracy(
    accuracies: ArrayLike, references: Mapping[str, float] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Figure 3: the accuracies of initial individuals, with a line for each named reference."""
    ax, references = _axes(ax, "initial individual", "accuracy"), references or {}
    ax.plot(accuracies, ".", color=GREY, markersize=4)
    lines = [ax.axhline(y, color=c, lw=1.5) for y, c in zip(references.values(), cycle(COLOURS))]
    return _legend(ax, lines, list(references)) if lines else ax


def similarity_matrix(
    similarity: Array, y_rows: ArrayLike, y_columns: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Figure 4: the matrix that `overlap` takes, with its rows and columns sorted by class."""
    _same_class(similarity, y_rows, y_columns)
    ax = _axes(ax, "training sets", "test sets")
    rows, columns = (index_natsorted(np.asarray(y).tolist()) for y in (y_rows, y_columns))
    image = ax.imshow(similarity[np.ix_(rows, columns)], cmap="magma", vmin=0, aspect="auto")
    image.set_interpolation("nearest")
    ax.set_box_aspect(1)
    _colour_bar(ax, image)
    return _class_ticks(ax, np.asarray(y_rows)[rows], np.asarray(y_columns)[columns], 10)


def directions(space: Any, shape: Sequence[int], n: int = 10, *, ax: Axes | None = None) -> Axes:
    """Figures 5 to 7: the first and the last n directions as images of this shape.

    `space` is a fitted classifier, an individual or a matrix of columns. A gene that stands for
    a seed's whole complement has no picture, and is left out.
    """
    space = getattr(space, "best_", space)
    if isinstance(space, Individual):
        genes = [gene for gene in space if gene.direction >= 0 or gene.vector]
        columns = [space.pool.space(gene).directions[:, 0] for gene in genes]
    else:
        columns = list(
            (space.model_.members[0].gallery.directions if hasattr(space, "model_") else space).T
        )
    if not columns:
        raise ValueError("the space has no directions to draw")
    if columns[0].size != np.prod(shape) or len(shape) not in (2, 3):
        raise ValueError(f"a direction of {columns[0].size} features is no image of shape {shape}")
    rows = {"first": columns[:n], "last": columns[-n:]} if len(columns) > n else {"all": columns}
    ax = _axes(ax)
    for i, row in enumerate(rows.values()):
        for j, column in enumerate(row):
            picture = 0.5 + 0.5 * column.reshape(shape) / (np.abs(column).max() or 1)
            box = (j + 0.03, j + 0.97, i + 0.47, i - 0.47)
            ax.imshow(picture, cmap="gray", vmin=0, vmax=1, extent=box, interpolation="nearest")
    ax.set(xlim=(0, n), ylim=(len(rows) - 0.5, -0.5), xticks=[], aspect=shape[0] / shape[1])
    ax.set_yticks(range(len(rows)), list(rows))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def origins(individual: Any, *, ax: Axes | None = None) -> Axes:
    """Section 4.4: how many genes each seed gave to an individual, or to a model's best one."""
    individual = getattr(individual, "best_", individual)
    ax, seeds = _axes(ax, "genes"), list(individual.pool.seeds)
    counts = [individual.origins[seed] for seed in seeds]
    ax.bar_label(ax.barh(range(len(seeds)), counts, height=0.6, color=BLUE), padding=3)
    ax.set_yticks(range(len(seeds)), [*map(plain, seeds)])
    ax.set(ylim=(len(seeds) - 0.5, -0.5), xmargin=0.1)
    return ax


def plain(label: Any, width: int = 40) -> str:
    """A label of limited length, in which Matplotlib finds no formula."""
    text = " ".join(str(label).split())
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return text.replace("$", r"\$")


def _axes(ax: Axes | None, xlabel: str = "", ylabel: str = "") -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes, handles: Sequence[Any], names: list[str], title: str | None = None) -> Axes:
    """The names go in afterwards, as Matplotlib drops those that start with an underscore."""
    legend = ax.legend(handles, ["-"] * len(names), title=title, fontsize=8, edgecolor="none")
    for text, name in zip(legend.get_texts(), names):
        text.set_text(plain(name))
    return ax


def _colour_bar(ax: Axes, image: Any, label: str = "") -> None:
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=label)


def _same_class(similarity: Array, y_rows: ArrayLike, y_columns: ArrayLike) -> Array:
    same = np.asarray(y_rows)[:, None] == np.asarray(y_columns)
    if same.shape != similarity.shape:
        raise ValueError(f"the labels suit a matrix of shape {same.shape}, not {similarity.shape}")
    return same


def _class_ticks(ax: Axes, rows: Any, columns: Any, limit: int) -> Axes:
    """Name at most `limit` classes on each axis, each in the middle of its run of labels."""
    for axis, labels in (ax.yaxis, rows), (ax.xaxis, columns):
        middles = pd.Series(range(len(labels))).groupby([*map(str, labels)], sort=False).mean()
        middles = middles.iloc[:: -(-len(middles) // limit)]
        names = [plain(name, 2 * limit // 5 + 10) for name in middles.index]
        axis.set_ticks(middles.to_numpy(), names, size=8)
    ax.tick_params("x", labelrotation=90 * (max(map(len, names)) > 2))
    return ax
