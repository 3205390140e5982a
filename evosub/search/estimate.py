"""Measuring a committee on sets that none of the choices behind it has seen.

A search picks what does best on its held-out sets, so its result does too well on them, even if the
labels are random. Each fold therefore gets a short search of its own, which sees only that fold's
training sets. The committee that it chooses classifies the fold's held-out sets. This is called
nested validation.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from evosub.geometry.dealing import count_groups, sample
from evosub.geometry.kinds import are_recordings
from evosub.geometry.sets import Array
from evosub.model.activity import Activity, likeness
from evosub.model.balance import even_weights
from evosub.model.calibration import calibrate, fit_tilt
from evosub.model.familiarity import held_out_signs
from evosub.model.held_out import MAX_QUERIES, HeldOut, gain, measured_on, spread_of
from evosub.model.model import Model
from evosub.model.thirds import N_PARTS, Thirds
from evosub.search import folds
from evosub.search.committee import Ballot
from evosub.search.copies import joined
from evosub.search.evaluator import Evaluator
from evosub.search.folds import Piece, Split
from evosub.search.plan import Limits, NothingHeldOut, Plan

ENOUGH = 200  # on large data, folds are used until this many groups have been held out
# It is given an evaluator on the folds within one fold, or None if there can be none, and the
# number of folds that share the budget. It returns the committee that a short search chooses.
ShortSearch = Callable[[Evaluator | None, int], Ballot]


def measure(
    model: Model,
    evaluator: Evaluator,
    ballot: Ballot,
    search: ShortSearch | None,
    probability: bool,
) -> None:
    """Calibrate a new model, whose committee is `ballot`, and prepare it for being updated."""
    sets, given = evaluator.scorer.plan.sets[: len(model.labels)], evaluator.groups
    heads = _groups(evaluator)[: len(sets)]
    model.groups = np.array([f"#{i}" if given is None else str(given[i]) for i in heads])
    model.activity = Activity.of(sets) if are_recordings(sets) else None
    model.tilt = 0 if evaluator.weighted else None
    try:
        held = _held_out(evaluator, ballot, model, search)
    except Exception as error:
        # A user's part may need more data or candidates than a fold has. The fit is still good.
        held = _held_out(evaluator, ballot, model, None)
        message = f"the accuracy is not estimated, as a short search on one fold failed: {error!r}"
        warnings.warn(message, stacklevel=4)
    # Where a set changes gradually, its length says little about how much evidence it holds.
    gradual = np.mean([model.is_gradual(values) for values in sets[:: 1 + len(sets) // 50]]) > 0.5
    lengths = np.array([*map(len, evaluator.scorer.plan.sets)])[held.owners] * held.size
    length = None if gradual else 1 / float(np.mean(1 / lengths))
    calibrate(model, held, probability, length)
    cut = np.unique(held.owners[held.size < 1])
    cut = cut[sample(model.labels[cut], cut, model.labels, MAX_QUERIES // N_PARTS)]
    model.thirds = Thirds.of(model, cut, [sets[i] for i in cut])


def _held_out(
    evaluator: Evaluator, ballot: Ballot, model: Model, search: ShortSearch | None
) -> HeldOut:
    """Classify the held-out sets as new sets will come: whole, and against all classes.

    The signs of familiarity come from `ballot`, the committee of `model`, because their scale is
    its own. The votes come from each fold's committee, or without `search` from `ballot` too. This
    also sets the model's tilt.
    """
    main, together = evaluator.scorer.plan, _groups(evaluator)
    results, unseen = [], []
    for plan in whole_plans(main.sets, main.labels, main.n_training, main.made, together):
        own = ballot if search is None else search(_within(evaluator, plan), len(main.made))
        fold = evaluator.on(plan, ballot.members + own.members)
        results.append(result(plan, together, *_votes_and_signs(fold, ballot, model)))
        unseen.append(own.tally(fold) / own.scale)
    chosen, votes = HeldOut.joined(results), np.concatenate(unseen)
    fit_tilt(model, chosen)
    votes = chosen.votes if search is None else votes * spread_of(chosen.votes) / spread_of(votes)
    # A longer search or a warm start may end in a worse committee than the short searches find. If
    # it clearly does worse even on the sets that it was chosen on, it cannot claim their accuracy.
    ours, theirs = (one.argmax(1) == chosen.targets for one in (chosen.votes, votes))
    losses = even_weights(chosen.targets) * (1.0 * theirs - ours)
    is_worse = losses.sum() > 2 * np.linalg.norm(losses)
    return replace(chosen, votes=chosen.votes if is_worse else votes, unseen=bool(search))


def _groups(evaluator: Evaluator) -> Array:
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
    gains = gain(kept, count_groups(plan.labels[:n], groups[:n])[targets])
    return HeldOut(owners, targets, groups[owners], votes, signs, kept, gains, size)


def whole_plans(
    sets: list[Array], labels: Array, n_training: int, made: list[Split], groups: Array
) -> Iterator[Plan]:
    """Yield a plan for each fold, with all classes, until enough groups have been held out."""
    among, tested = np.r_[measured_on(labels[:n_training]), n_training : len(sets)], set[int]()
    limits = Limits(labels.max() + 1, len(among), MAX_QUERIES)
    for split in made:
        try:
            plan = Plan(sets, labels, n_training, [split], limits=limits, among=among)
        except NothingHeldOut:
            continue
        yield plan
        tested.update(groups[[piece.owner for piece in plan.splits[0].queries]].tolist())
        # Small data is tested to its last set, so that every bad label can be named.
        if len(tested) >= ENOUGH and (n_training > MAX_QUERIES or len(tested) == len({*groups})):
            return


def _votes_and_signs(fold: Evaluator, ballot: Ballot, model: Model) -> tuple[Array, Array]:
    """The model's votes for the queries of one fold, and their signs on the model's own scale."""
    plan, outcomes = fold.scorer.plan, fold.outcomes(ballot.members)
    votes, scores, nearest = tallies = np.zeros((3, *outcomes[0].scores.shape))
    for one, member, outcome in zip(ballot.members, model.members, outcomes):
        drift = fold.scorer.maps[one.pool.features].drift(one, member)
        votes += member.vote(outcome.scores)
        # A rule that learns adapts to the scale of the similarities by itself.
        scores += member.weight * outcome.scores * (drift if member.learned is None else 1)
        nearest += member.weight * np.asarray(outcome.nearest) * drift
    (references, queries), alike = plan.sampled(0), None
    if model.activity is not None:
        levels = [
            model.activity.measure(folds.vectors(plan.sets, one)) for one in (queries, references)
        ]
        alike = likeness(levels[0], levels[1], plan.reference_labels[0], len(model.classes))
    near_copies = [rows is not None and model.is_gradual(plan.sets[i]) for i, rows in queries]
    return votes, held_out_signs(tallies, alike, np.array(near_copies))


def _within(evaluator: Evaluator, fold: Plan) -> Evaluator | None:
    """An evaluator on two folds of this fold's training sets, or None if they are too few.

    It uses only sets that the whole search has sampled, which bounds the work and shares some.
    """
    plan = evaluator.scorer.plan
    sampled = {piece.owner for piece in plan.pieces}
    pieces = [piece for piece in fold.splits[0].training if piece.owner in sampled]
    lengths = [*map(len, plan.sets)]
    made = folds.splits_of(pieces, lengths, plan.labels, _groups(evaluator), evaluator.copies)
    try:
        return evaluator.on(Plan(plan.sets, plan.labels, plan.n_training, made, plan.short))
    except NothingHeldOut:
        return None
