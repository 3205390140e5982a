"""Measuring a model anew after it has gained or lost sets, without the old data.

The members are cross-validated on the stored subspaces. That is fair to added sets, which no choice
has seen. It flatters the sets of the fit, for which the members were chosen. So each of those
keeps its earlier result, changed only by as much as the update changes the cross-validation.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from evosub.geometry.sets import Array
from evosub.model.balance import shortfalls
from evosub.model.calibration import fit_tilt
from evosub.model.held_out import HeldOut
from evosub.model.trial import Trial

if TYPE_CHECKING:
    from evosub.model.model import Model


def retested(union: "Model", updated: "Model", before: Array, after: Array) -> HeldOut | None:
    """Return the held-out results after an update, or None if no set can be held out.

    `union` has all the sets that the model has before or after the update, and its `held_out` is
    from before. The masks say which sets it has when. The result numbers its sets as `union` does.
    This also sets the tilt of the `updated` model.
    """
    earlier, tilt = union.held_out, union.tilt
    if earlier is not None and earlier.owners.max() >= before.sum():
        earlier = None  # these were validation sets, which the model does not hold
    eligible = ~before | (earlier is None)
    eligible[earlier.owners if earlier else []] = True
    if not (eligible & after).any():
        return None
    trial = Trial(union, np.flatnonzero(eligible & after))
    then, now = trial.run([before & (earlier is not None), after])
    if now is None:
        return None
    fit_tilt(updated, now)
    if earlier is None or then is None:
        return replace(now, unseen=False)
    old, new = (np.unique(union.labels[mask]) for mask in (before, after))
    then.votes += (tilt or 0) * shortfalls(union.labels[before])[old]
    return _carried(earlier, then, now, old, new)


def _carried(earlier: HeldOut, then: HeldOut, now: HeldOut, old: Array, new: Array) -> HeldOut:
    """Correct `now` by how much each set's result in `then` differs from that in `earlier`.

    `old` and `new` are the classes that the columns of the votes stand for.
    """
    owners = np.intersect1d(earlier.owners, then.owners)
    rows = np.isin(now.owners, owners)
    places = np.searchsorted(owners, now.owners[rows])

    def means(held: HeldOut, name: str) -> Array:
        values = held.arrays[name]
        return np.array([values[held.owners == i].mean(0) for i in owners])[places]

    if not rows.any():
        return replace(now, unseen=earlier.unseen)
    gaps = means(earlier, "votes") - means(then, "votes")
    # A class that is new gets the correction of the set's other rivals.
    own = gaps[np.arange(len(gaps)), np.searchsorted(old, new[now.targets[rows]])]
    widened = np.repeat((gaps.sum(1) - own)[:, None] / (len(old) - 1), len(new), axis=1)
    widened[:, np.isin(new, old)] = gaps[:, np.isin(old, new)]
    now.votes[rows] += widened
    now.signs[rows] += means(earlier, "signs") - means(then, "signs")
    now.kept[rows] *= means(earlier, "kept") / means(then, "kept")
    now.gains[rows] *= means(earlier, "gains") / means(then, "gains")
    return replace(now, kept=now.kept.clip(max=1), gains=now.gains.clip(1), unseen=earlier.unseen)
