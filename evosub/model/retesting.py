"""Measuring a model anew after it has gained or lost sets, without the old data.

The members are cross-validated on the stored subspaces. That is fair to added sets, which no choice
has seen. It flatters the sets of the fit, for which the members were chosen. So each of those
keeps its earlier result, changed only by as much as the update changes the cross-validation.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evosub.geometry.dealing import count_groups, dealt, firsts, sample
from evosub.geometry.sets import Array
from evosub.geometry.similarity import Similarity, kernels, similarities
from evosub.geometry.subspaces import Subspaces, stacked
from evosub.model.activity import likeness
from evosub.model.balance import shortfalls
from evosub.model.calibration import fit_tilt
from evosub.model.familiarity import held_out_signs
from evosub.model.held_out import MAX_QUERIES, MAX_REFERENCES, HeldOut, gain
from evosub.model.matches import Matches
from evosub.model.thirds import N_PARTS, Thirds

if TYPE_CHECKING:
    from evosub.model.model import Member, Model

N_FOLDS = 5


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
    trial = _Trial(union, np.flatnonzero(eligible & after))
    then, now = trial.run([before & (earlier is not None), after])
    if now is None:
        return None
    fit_tilt(updated, now)
    if earlier is None or then is None:
        return replace(now, unseen=False)
    then.votes += (tilt or 0) * shortfalls(union.labels[before])[np.unique(union.labels[before])]
    columns = [np.unique(union.labels[mask]) for mask in (before, after)]
    return _carried(earlier, then, now, *columns)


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
    now.kept[rows] = np.minimum(now.kept[rows] * means(earlier, "kept") / means(then, "kept"), 1)
    now.gains[rows] = np.maximum(
        now.gains[rows] * means(earlier, "gains") / means(then, "gains"), 1
    )
    return replace(now, unseen=earlier.unseen)


class _Fold(NamedTuple):
    """Positions among a trial's queries and references, and the latter's columns of the votes."""

    queries: Array
    references: Array
    labels: Array


class _Trial:
    """A cross-validation of a model's members, on whichever of its sets a mask selects.

    The queries are the `tested` sets and then the model's thirds. The references are a sample of
    all sets, and then for each third the rest of its set.
    """

    def __init__(self, model: "Model", eligible: Array) -> None:
        labels, everything = model.labels, np.arange(len(model.labels))
        self.model, self.groups = (
            model,
            firsts(everything if model.groups is None else model.groups),
        )
        self.tested = eligible[sample(labels[eligible], eligible, labels, MAX_QUERIES)]
        self.whole = sample(labels, everything, labels, max(MAX_REFERENCES, len(model.classes)))
        self.thirds: Thirds | None = model.thirds and model.thirds.among(self.tested)
        cut = self.thirds.owners if self.thirds else everything[:0]
        self.asked, self.offered = (
            np.r_[one, cut.repeat(N_PARTS)] for one in (self.tested, self.whole)
        )
        # For each query and each reference, this is the number of its third, or -1 if it is whole.
        self.asked_part, self.offered_part = (
            np.r_[np.full(len(one), -1), np.tile(np.arange(N_PARTS), len(cut))]
            for one in (self.tested, self.whole)
        )
        most = min(N_FOLDS, count_groups(labels, self.groups).max())
        self.n_folds = max(most, N_PARTS) if len(cut) else most
        self.dealt = dealt(labels, self.groups, np.zeros(len(labels), bool), self.n_folds)

    def run(self, masks: list[Array]) -> list[HeldOut | None]:
        """Cross-validate once for each mask. The subspaces are compared only once for all."""
        model, plans = self.model, [self._folds(mask) for mask in masks]
        sizes = [len(np.unique(model.labels[mask])) for mask in masks]
        jobs = [(fold, size) for plan, size in zip(plans, sizes) for fold in plan]
        # For each fold, these are the sums of the members' votes, scores and nearest similarities.
        sums = [np.zeros((3, len(fold.queries), size)) for fold, size in jobs]
        for number, gallery in enumerate(model.galleries if jobs else []):
            queries, references = self._subspaces(number)
            for member in (one for one in model.members if one.gallery is gallery):
                for total, found in zip(sums, _tallies(member, queries, references, jobs)):
                    total += found
        totals = iter(sums)
        results = [
            [self._result(fold, next(totals), mask) for fold in plan]
            for plan, mask in zip(plans, masks)
        ]
        return [HeldOut.joined(folds) if folds else None for folds in results]

    def _folds(self, mask: Array) -> list[_Fold]:
        """Hold out whole groups. A class's only group stays, or loses a third of each set."""
        labels, classes = self.model.labels, np.unique(self.model.labels[mask])
        if not mask.any():
            return []
        lone = np.isin(labels, np.flatnonzero(count_groups(labels[mask], self.groups[mask]) == 1))
        cut = lone & np.isin(np.arange(len(labels)), self.asked[self.asked_part >= 0])
        fold_of = np.where(np.isin(self.groups, self.groups[mask & ~lone]) & ~cut, self.dealt, -1)
        folds = []
        for number in range(self.n_folds):
            # This is the third that each set loses in this fold, or -1.
            part = np.where(cut & (number < N_PARTS), number, -1)
            offered = (mask & (fold_of != number))[self.offered]
            references = np.flatnonzero(offered & (self.offered_part == part[self.offered]))
            known = labels[self.offered[references]]
            asked = (mask & ((fold_of == number) | (part >= 0)) & np.isin(labels, known))[
                self.asked
            ]
            queries = np.flatnonzero(asked & (self.asked_part == part[self.asked]))
            if len(queries):
                folds.append(_Fold(queries, references, np.searchsorted(classes, known)))
        return folds

    def _subspaces(self, number: int) -> list[Subspaces]:
        """The queries and the references in one gallery."""
        gallery = self.model.galleries[number]
        stored = gallery.references
        sides = [[(stored.bases[one], stored.energies[one])] for one in (self.tested, self.whole)]
        for side, more in zip(sides, self.thirds.subspaces(number, gallery) if self.thirds else []):
            side.append(more)
        both = ([*map(stacked, zip(*side))] for side in sides)
        return [Subspaces(bases, energies, gallery.directions) for bases, energies in both]

    def _result(self, fold: _Fold, totals: Array, mask: Array) -> HeldOut:
        model, owners, alike = self.model, self.asked[fold.queries], None
        if model.activity is not None:
            asked, offered = (model.activity.levels[one] for one in (self.tested, self.whole))
            if self.thirds and (parts := self.thirds.levels) is not None:
                sums = parts.reshape(-1, N_PARTS, parts.shape[1]).sum(1).repeat(N_PARTS, 0)
                asked, offered = np.r_[asked, parts], np.r_[offered, (sums - parts) / (N_PARTS - 1)]
            sides = asked[fold.queries], offered[fold.references]
            alike = likeness(*sides, fold.labels, totals.shape[2])
        is_cut = self.asked_part[fold.queries] >= 0
        gradual = self.thirds.owners[self.thirds.gradual] if self.thirds else owners[:0]
        votes, found = totals[0], held_out_signs(totals, alike, is_cut & np.isin(owners, gradual))
        classes, counts = np.unique(model.labels[mask], return_counts=True)
        targets = np.searchsorted(classes, model.labels[owners])
        shares = np.where(self.offered_part[fold.references] < 0, 1, 1 - 1 / N_PARTS)
        kept = np.bincount(fold.labels, shares)[targets] / counts[targets]
        size = np.where(is_cut, 1 / N_PARTS, 1)
        # In a fit, the rules, the spaces and the search all gain from the held-out sets. Here only
        # the rules do, which in simulations brings the root of the whole gain.
        n_groups = count_groups(model.labels[mask], self.groups[mask])[model.labels[owners]]
        gains = np.sqrt(gain(kept, n_groups))
        return HeldOut(owners, targets, self.groups[owners], votes, found, kept, gains, size)


def _tallies(
    member: "Member", queries: Subspaces, references: Subspaces, jobs: list[tuple[_Fold, int]]
) -> list[Array]:
    """For each fold and its number of classes: one member's votes, scores and similarities."""
    how, rule, known = member.similarity, member.rule, dict[Any, Array]()
    if isinstance(k := member.gallery.n_query_components, int):
        how = replace(how, n_query_components=how.n_query_components or k)

    def compare(fold: _Fold, asked: Similarity) -> Array:
        if (key := (asked.n_components, asked.n_angles, asked.measure)) not in known:
            known[key] = similarities(queries, references, asked)
        return known[key][np.ix_(fold.queries, fold.references)]

    learns, tallies = hasattr(rule, "learn"), []
    among = kernels(references, [how.as_kernel(own=True)])[0] if learns else np.empty(0)
    ranks, query_ranks = references.ranks(how.n_components), queries.ranks(how.n_query_components)
    for fold, n_classes in jobs:
        sizes = ranks[fold.references], query_ranks[fold.queries]
        matches = Matches(partial(compare, fold), how, fold.labels, n_classes, *sizes)
        if learns:
            kernel = among[np.ix_(fold.references, fold.references)]
            matches.learned = rule.learn(kernel, fold.labels, n_classes)
        scores, nearest = rule(matches), matches.highest(matches.similarity())
        tallies.append(
            np.array([member.vote(scores), member.weight * scores, member.weight * nearest])
        )
    return tallies
