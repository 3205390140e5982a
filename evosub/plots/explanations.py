"""Figures that explain one prediction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from evosub.geometry.sets import check_sets
from evosub.model.roster import pictures_of
from evosub.plots.style import labelled_axes, plain


def neighbours(
    model: Any, query: Any, n_neighbors: int = 5, *, name: str = "query", ax: Axes | None = None
) -> Axes:
    """Show a set of images beside the nearest training sets, each by its middle image.

    Parameters
    ----------
    model : classifier or Model
        A classifier that was fitted on sets of images.
    query : ndarray of shape (n_images, height, width)
        The set to explain.
    n_neighbors : int, default=5
        How many training sets to show.
    name : str, default="query"
        The caption of the query.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, load_digit_sets, plots
    >>> train, test = load_digit_sets()
    >>> model = MutualSubspaceClassifier().fit(train.sets, train.labels)
    >>> ax = plots.neighbours(model, test.sets[0])
    """
    model = getattr(model, "model_", model)
    if getattr(model, "pictures", None) is None:
        raise ValueError(
            "the model has no pictures of its training sets, as it was fitted on vectors or by an "
            "earlier version; list the nearest sets with kneighbors (--top), or fit it on images"
        )
    if n_neighbors < 1:
        raise ValueError(f"n_neighbors must be 1 or more, not {n_neighbors}")
    sets = check_sets([query], model.layout)
    scores, _, (similarity,) = model.assess(sets)
    nearest = np.argsort(-similarity, kind="stable")[:n_neighbors]
    pictures = [*np.asarray(pictures_of(sets)), *model.pictures[nearest]]
    captions = [f"{plain(name, 20)}\nbest class: {plain(model.classes[scores.argmax()], 12)}"]
    for i in nearest:
        label = plain(model.classes[model.labels[i]], 12)
        source = f"set {i}" if model.names is None else plain(model.names[i], 20)
        captions.append(f"{source}\n{label}, similarity {similarity[i]:.2f}")
    ax = labelled_axes(ax, size=(1.6 * len(pictures), 2.1))
    height = pictures[0].shape[0] / pictures[0].shape[1]
    lefts = 1.1 * np.arange(len(pictures)) + 0.2 * (np.arange(len(pictures)) > 0)
    for left, picture in zip(lefts, pictures):
        ax.imshow(picture, "gray", vmin=0, vmax=255, extent=(left, left + 1, 0, height))
    ax.set_xticks(lefts + 0.5, captions, fontsize=7)
    ax.set(xlim=(0, lefts[-1] + 1), ylim=(0, height), yticks=[])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
