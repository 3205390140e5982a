"""Figures of what a discriminative space is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from evosub.geometry.sets import Array
from evosub.plots.style import BLUE, labelled_axes, plain
from evosub.search.individual import AS_GIVEN, Individual


def directions(space: Any, shape: Sequence[int], n: int = 10, *, ax: Axes | None = None) -> Axes:
    """Figures 5 to 7: the first and the last n directions as images of this shape.

    `space` is a fitted classifier, an individual or a matrix of columns. A gene that stands for
    a seed's whole complement has no picture, and is left out. Directions among mapped features
    are no images, and are refused.
    """
    columns = _columns(space)
    if not columns:
        raise ValueError("the space has no directions to draw")
    if columns[0].size != np.prod(shape) or len(shape) not in (2, 3):
        raise ValueError(f"a direction of {columns[0].size} features is no image of shape {shape}")
    rows = {"first": columns[:n], "last": columns[-n:]} if len(columns) > n else {"all": columns}
    ax = labelled_axes(ax)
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
    individual = _best(individual)
    if not isinstance(individual, Individual):
        raise ValueError("origins needs an individual, or a model that a search has fitted")
    ax, seeds = labelled_axes(ax, "genes"), list(individual.pool.seeds)
    counts = [individual.origins[seed] for seed in seeds]
    ax.bar_label(ax.barh(range(len(seeds)), counts, height=0.6, color=BLUE), padding=3)
    ax.set_yticks(range(len(seeds)), [*map(plain, seeds)])
    ax.set(ylim=(len(seeds) - 0.5, -0.5), xmargin=0.1)
    return ax


def _best(subject: Any) -> Any:
    """A searching model's best individual; anything else as it is."""
    return getattr(getattr(subject, "search_", subject), "best_", subject)


def _columns(subject: Any) -> list[Array]:
    best = _best(subject)
    member = subject.model_.members[0] if hasattr(subject, "model_") else None
    if member is None and not isinstance(best, Individual):
        if np.ndim(subject) != 2:
            raise ValueError("directions needs a fitted classifier, an individual or a matrix")
        return list(np.transpose(subject))
    mapped = member.gallery.features is not None if member else best.pool.features != AS_GIVEN
    if mapped:
        raise ValueError(
            "these directions lie among mapped features, not pixels; if the feature map keeps "
            "the pixels in place, pass the matrix of directions itself"
        )
    if member and not isinstance(best, Individual):
        return list(member.gallery.directions.T[member.similarity.metric.columns])
    genes = [gene for gene in best if gene.direction >= 0 or gene.vector]
    return [best.pool.space(gene).directions[:, 0] for gene in genes]
