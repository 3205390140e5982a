"""Measuring a committee on sets that none of the choices behind it has seen.

A search picks what does best on its held-out sets, so its result does too well on them, even if the
labels are random. Each fold therefore gets a short search of its own, which sees only that fold's
training sets. The committee that it chooses classifies the fold's held-out sets. This is called
nested validation.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from evosub.geometry.dealing import count_groups
from evosub.geometry.sets import Array
from evosub.model.activity import Activity, likeness
from evosub.model.familiarity import signs
from evosub.model.held_out import MAX_QUERIES, MAX_REFERENCES, HeldOut, spread_of
from evosub.search import folds
from evosub.search.committee import Ballot
from evosub.search.copies import joined
from evosub.search.evaluator import Evaluator
from evosub.search.folds import Piece, Split
from evosub.search.plan import Limits, NothingHeldOut, Plan

# It is given an evaluator on the folds within one fold, or None if there can be none, and the
# number of folds that share the budget. It returns the committee that a short search chooses.
ShortSearch = Callable[[Evaluator | None, int], Ballot]


def held_out(
    evaluator: Evaluator, ballot: Ballot, activity: Activity | None, search: ShortSearch | None
) -> HeldOut:
    """Classify the held-out sets as new sets will come: whole, and against all classes.

    The signs of familiarity come from the committee `ballot`, because their scale is its own. The
    votes come from each fold's committee, or without `search` from `ballot` too.
    """
    main, together = evaluator.scorer.plan, groups_of(evaluator)
    plans = [*whole_plans(main.sets, main.labels, main.n_training, main.made, together)]
    results, unseen = [], []
    for plan in plans:
        own = ballot if search is None else search(_within(evaluator, plan), len(plans))
        used = {one.pool.features: None for one in ballot.members + own.members}
        fold = evaluator.on(plan, used)
        votes, scores, nearest = ballot.tally(fold)
        found = signs(votes.argmax(1), scores, nearest)
        if activity is not None:
            levels = (activity.measure(folds.vectors(plan.sets, side)) for side in plan.sampled(0))
            references, queries = levels
            alike = likeness(queries, references, plan.reference_labels[0], votes.argmax(1))
            found = np.column_stack([found, alike])
        results.append(result(plan, together, votes, found))
        unseen.append(votes if own is ballot else own.tally(fold)[0] / own.scale)
    chosen, votes = HeldOut.joined(results), np.concatenate(unseen)
    votes *= spread_of(chosen.votes) / spread_of(votes)
    # A longer search or a warm start may end in a worse committee than the short searches find. If
    # it does worse even on the sets that it was chosen on, it cannot claim their accuracy.
    hits = [np.sum(one.argmax(1) == chosen.targets) for one in (chosen.votes, votes)]
    return replace(chosen, votes=chosen.votes if hits[0] < hits[1] else votes, unseen=bool(search))


def groups_of(evaluator: Evaluator) -> Array:
    """A number for each set's group, in which copies count as one group."""
    given = [] if evaluator.groups is None else [evaluator.groups]
    together, n_sets = joined(evaluator.copies, *given), len(evaluator.scorer.plan.sets)
    return np.r_[together, np.arange(len(together), n_sets)]


def result(plan: Plan, groups: Array, votes: Array, signs: Array) -> HeldOut:
    """Describe the queries of a plan with one fold, which got these votes and signs."""
    (references, queries), n = plan.sampled(0), plan.n_training
    lengths, owners = np.array([*map(len, plan.sets)]), np.array([i for i, _ in queries])

    def rows(pieces: list[Piece]) -> Array:
        return np.array([lengths[i] if rows is None else len(rows) for i, rows in pieces])

    targets, in_all = plan.labels[owners], np.bincount(plan.labels[:n], lengths[:n])
    kept = np.bincount(plan.reference_labels[0], rows(references))[targets] / in_all[targets]
    size = rows(queries) / lengths[owners]
    examples = count_groups(plan.labels[:n], groups[:n])[targets]
    return HeldOut(owners, targets, groups[owners], votes, signs, kept, examples, size)


def whole_plans(
    sets: list[Array], labels: Array, n_training: int, made: list[Split], groups: Array
) -> Iterator[Plan]:
    """Yield a plan for each fold, with all classes, until enough groups have been held out."""
    n_classes, tested = labels.max() + 1, set[int]()
    limits = Limits(n_classes, max(n_classes, MAX_REFERENCES), MAX_QUERIES)
    for split in made:
        try:
            plan = Plan(sets, labels, n_training, [split], limits=limits)
        except NothingHeldOut:
            continue
        yield plan
        tested.update(groups[[piece.owner for piece in plan.splits[0].queries]].tolist())
        if len(tested) >= MAX_QUERIES:
            return


def _within(evaluator: Evaluator, fold: Plan) -> Evaluator | None:
    """An evaluator on two folds of this fold's training sets, or None if they are too few.

    It uses only sets that the whole search has sampled, which bounds the work and shares some.
    """
    plan = evaluator.scorer.plan
    sampled = {piece.owner for piece in plan.pieces}
    pieces = [piece for piece in fold.splits[0].training if piece.owner in sampled]
    lengths = [*map(len, plan.sets)]
    made = folds.splits_of(pieces, lengths, plan.labels, evaluator.groups, evaluator.copies)
    try:
        return evaluator.on(Plan(plan.sets, plan.labels, plan.n_training, made, plan.short))
    except NothingHeldOut:
        return None
