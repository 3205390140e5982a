"""Cross-validating the members of a model on the subspaces that it stores."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evosub.geometry.dealing import count_groups, dealt, firsts, sample
from evosub.geometry.sets import Array
from evosub.geometry.similarity import Pairs, Similarity, kernels
from evosub.geometry.subspaces import Subspaces, stacked
from evosub.model.activity import likeness
from evosub.model.familiarity import held_out_signs
from evosub.model.held_out import MAX_QUERIES, HeldOut, gain, measured_on
from evosub.model.matches import Matches
from evosub.model.thirds import N_PARTS, Thirds

if TYPE_CHECKING:
    from evosub.model.model import Member, Model

N_FOLDS = 5


class _Fold(NamedTuple):
    """Positions among a trial's queries and references, and the latter's columns of the votes.

    Folds with the same `batch` have mostly the same references, so they share their comparisons.
    """

    queries: Array
    references: Array
    labels: Array
    n_classes: int
    batch: int


class Trial:
    """A cross-validation of a model's members, on whichever of its sets a mask selects.

    The queries are the `tested` sets and then the model's thirds. The references are a sample of
    all sets, and then for each third the rest of its set.
    """

    def __init__(self, model: "Model", eligible: Array) -> None:
        labels, everything = model.labels, np.arange(len(model.labels))
        self.model = model
        self.groups = everything if model.groups is None else firsts(model.groups)
        limit = MAX_QUERIES // (N_PARTS if model.thirds else 1)
        self.tested = eligible[sample(labels[eligible], eligible, labels, limit)]
        self.whole = measured_on(labels)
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
        folds = [fold for plan in plans for fold in plan]
        # For each fold, these are the sums of the members' votes, scores and nearest similarities.
        sums = {id(fold): np.zeros((3, len(fold.queries), fold.n_classes)) for fold in folds}
        for number, gallery in enumerate(model.galleries):
            members = [member for member in model.members if member.gallery is gallery]
            queries, references = self._subspaces(number)
            for batch in {fold.batch for fold in folds}:
                own = [fold for fold in folds if fold.batch == batch]
                for fold, found in _tallies(members, queries, references, own):
                    sums[id(fold)] += found
        results = [
            [self._result(fold, sums[id(fold)], mask) for fold in plan]
            for plan, mask in zip(plans, masks)
        ]
        return [HeldOut.joined(some) if some else None for some in results]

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
            held = mask & ((fold_of == number) | (part >= 0)) & np.isin(labels, known)
            queries = np.flatnonzero(held[self.asked] & (self.asked_part == part[self.asked]))
            if len(queries):
                columns, batch = np.searchsorted(classes, known), number if self.thirds else 0
                folds.append(_Fold(queries, references, columns, len(classes), batch))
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
    members: list["Member"], queries: Subspaces, references: Subspaces, folds: list[_Fold]
) -> Iterator[tuple[_Fold, Array]]:
    """Yield what each member of one gallery adds to a fold's votes, scores and similarities."""
    rows = np.unique(np.concatenate([fold.queries for fold in folds]))
    columns = np.unique(np.concatenate([fold.references for fold in folds]))
    queries, references = queries[rows], references[columns]
    pairs, learners = Pairs(queries, references), [m for m in members if hasattr(m.rule, "learn")]
    among = kernels(references, [member.similarity.as_kernel(own=True) for member in learners])
    for member in members:
        how, known = member.similarity, dict[Any, Array]()
        if isinstance(k := member.gallery.n_query_components, int):
            how = replace(how, n_query_components=how.n_query_components or k)
        ranks = references.ranks(how.n_components), queries.ranks(how.n_query_components)
        for fold in folds:
            asked, offered = rows.searchsorted(fold.queries), columns.searchsorted(fold.references)
            compare = partial(_compared, pairs, known, np.ix_(asked, offered))
            sizes = ranks[0][offered], ranks[1][asked]
            matches = Matches(compare, how, fold.labels, fold.n_classes, *sizes)
            if member in learners:
                kernel = among[learners.index(member)][np.ix_(offered, offered)]
                matches.learned = member.rule.learn(kernel, fold.labels, fold.n_classes)
            scores, nearest = member.rule(matches), matches.highest(matches.similarity())
            found = member.vote(scores), member.weight * scores, member.weight * nearest
            yield fold, np.array(found)


def _compared(pairs: Pairs, known: dict[Any, Array], block: Any, how: Similarity) -> Array:
    """One block of a member's similarities. All of them are computed once, and kept in `known`."""
    if (key := (how.n_components, how.n_angles, how.measure)) not in known:
        known[key] = pairs.similarity(how)
    return known[key][block]
