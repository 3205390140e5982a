"""The Model: what a search scores, what the estimators wrap and what files store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.sets import Array, Layout, check_sets
from evosub.geometry.similarity import Pairs, Similarity, blocks, similarities
from evosub.geometry.subspaces import Subspaces, decompose
from evosub.model import updating
from evosub.model.familiarity import Familiarity, signs
from evosub.model.matches import Matches

MAX_LEARNED = 2000  # a rule learns from at most this many sets at once


@dataclass(eq=False)
class Gallery:
    """The training sets as one feature map shows them. Members with that map share it.

    Attributes
    ----------
    features : a fitted feature map, or None for the features as given
    directions : (n_features, r) array that the members' spaces refer to
    n_query_components : the count or compactness ratio for new sets, or None for all their vectors
    bases, energies : the training subspaces, as `decompose` returns them
    sets : the training sets, in place of `bases` and `energies` where these would be larger
    n_components : the count or ratio for training sets, if it is not that of the queries
    """

    features: Any
    directions: Array
    n_query_components: Any
    bases: Array | None = None
    energies: Array | None = None
    sets: list[Array] | None = None
    n_components: Any = None

    def __post_init__(self) -> None:
        self.directions = self.directions.astype(np.float32, copy=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "references"}

    @cached_property
    def references(self) -> Subspaces:
        if self.bases is None or self.energies is None:
            return self.subspaces(self.sets or [])
        return Subspaces(self.bases, self.energies, self.directions)

    def mapped(self, sets: Sequence[Array]) -> Sequence[Array]:
        return sets if self.features is None else self.features.transform(sets)

    def subspaces(self, sets: Sequence[Array]) -> Subspaces:
        return Subspaces(*decompose(self.mapped(sets), self.n_query_components), self.directions)


@dataclass(eq=False)
class Member:
    """One voter in a `Model`: a feature map, a space to compare subspaces in, and a rule.

    Attributes
    ----------
    gallery : Gallery
        The feature map, and the subspaces of the training sets under it.
    similarity : Similarity
        How subspaces are compared, and in which space.
    rule : callable
        Turns `Matches` into class scores.
    weight : float, default=1.0
        The factor on its scores in the model's sum.
    learned : ndarray, default=None
        What the rule learned from the training sets, with a row for each of them.
    spread : float, default=None
        The usual standard deviation of a set's scores. If it is given, each set's scores are scaled
        towards it before they are added.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> model = MutualSubspaceClassifier().fit(train.sets, train.labels).model_
    >>> model.members[0].rule
    Nearest()
    """

    gallery: Gallery
    similarity: Similarity
    rule: Any
    weight: float = 1.0
    learned: Array | None = None
    spread: float | None = None

    def __post_init__(self) -> None:
        known = np.arange(self.gallery.directions.shape[1])  # compiled loops do not check bounds
        if not np.isin(self.similarity.metric.columns, known).all():
            raise ValueError("a space refers to a direction that its gallery does not have")

    def vote(self, scores: Array) -> Array:
        """What the rule's scores add to the model's."""
        return self.weight * evened(scores, self.spread)

    def kernel(self, which: Array) -> Array:
        """The projection kernel among some of the training sets, given by rising numbers."""
        references = self.gallery.references
        some = references if len(which) == len(references) else references[which]
        return similarities(some, some, self.similarity.as_kernel(own=True))


class Assessment(NamedTuple):
    """What a model makes of some sets.

    Attributes
    ----------
    scores : (n_sets, n_classes) array; probabilities if the model is calibrated
    familiarity : (n_sets,) array, higher for sets that are more like the known classes
    similarity : (n_sets, n_training_sets) array of the members' mean similarity
    """

    scores: Array
    familiarity: Array
    similarity: Array


@dataclass(eq=False)
class Model:
    """The part of a fitted classifier that predicts, which you find as its ``model_``.

    It holds members that vote, and the calibration that turns their votes into probabilities.

    Attributes
    ----------
    members : list of Member
        The voters. Their weights sum to 1.
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    labels : ndarray of shape (n_training_sets,)
        The class of each training set, as a position in `classes`.
    layout : Layout
        The shape of a vector, and the names of its columns if it has any.
    sharpness : float or None
        The factor on the scores before the softmax. None means that there are no probabilities.
    familiarity : Familiarity or None
        How familiar the held-out sets looked, which sets the scale for rejecting unknown classes.
        None means that no sets were held out.
    validation : dict or None
        The held-out accuracy at the time of the fit, as in the estimators' `validation_`.
    names : list of str or None
        The name of each training set.
    pictures : ndarray or None
        A small picture of each training set, if the sets hold images.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier, load_digit_sets
    >>> train, test = load_digit_sets()
    >>> model = MutualSubspaceClassifier().fit(train.sets, train.labels).model_
    >>> model.scores(test.sets[:3]).shape
    (3, 10)
    """

    members: list[Member]
    classes: Array
    labels: Array
    layout: Layout
    sharpness: float | None = None
    familiarity: Familiarity | None = None
    validation: dict[str, Any] | None = None
    names: list[str] | None = None
    pictures: Array | None = None

    @property
    def galleries(self) -> list[Gallery]:
        return list(dict.fromkeys(member.gallery for member in self.members))

    def scores(self, X: Iterable[Array]) -> Array:
        """Each set's score for each class, (n_sets, n_classes): a probability, if calibrated."""
        sets = check_sets(X, self.layout)
        votes = np.zeros((len(sets), len(self.classes)))
        for run, member, matches in self._matches(sets):
            votes[run] += member.vote(member.rule(matches))
        return self._calibrated(votes)

    def assess(self, X: Iterable[Array]) -> Assessment:
        """The scores, the familiarity and the similarity to each training set, in one pass.

        Without a scale from held-out sets, familiarity is the similarity of the nearest set.
        """
        sets = check_sets(X, self.layout)
        votes, scores, nearest = np.zeros((3, len(sets), len(self.classes)))
        similarity = np.zeros((len(sets), len(self.labels)))
        for run, member, matches in self._matches(sets):
            own = member.rule(matches)
            votes[run] += member.vote(own)
            scores[run] += member.weight * own
            nearest[run] += member.weight * matches.highest(matches.similarity())
            similarity[run] += member.weight * matches.similarity()
        found = signs(votes.argmax(1), scores, nearest)
        familiarity = found[:, 0] if self.familiarity is None else self.familiarity(found)
        return Assessment(self._calibrated(votes), familiarity, similarity)

    def least_familiarity(self, false_rejection: float) -> float:
        """The threshold on familiarity that rejects about this share of the known classes' sets."""
        if self.familiarity is None:
            raise ValueError(
                "false_rejection needs a model that held sets out when it was fitted; fit Auto or "
                "Evolved anew, or use a threshold on the score"
            )
        return self.familiarity.least(false_rejection)

    def add(self, X: Iterable[Array], y: Any, names: Any = None) -> "Model":
        """A new model that also has these sets, of new classes or of known ones."""
        return updating.added(self, X, y, names)

    def remove(self, label: Any) -> "Model":
        """A new model without this class, or without a list of classes."""
        return updating.removed(self, label)

    def learn(self, team: Sequence[Member], limit: int | None = MAX_LEARNED) -> None:
        """Let some members' common rule learn from the mean of their kernels, if it learns.

        With more than `limit` sets it learns on parts, whose scores are then averaged.
        """
        rule, labels, total = team[0].rule, self.labels, sum(one.weight for one in team)
        if not hasattr(rule, "learn"):
            return
        n_parts, rows = -(-len(labels) // (limit or len(labels))), []
        parts = [np.sort(labels.argsort(kind="stable")[i::n_parts]) for i in range(n_parts)]
        for part in parts:
            kernel = sum(one.weight / total * one.kernel(part) for one in team)
            rows.append(rule.learn(kernel, labels[part], len(self.classes)))
        learned = np.concatenate(rows)[np.concatenate(parts).argsort()]
        if n_parts > 1:  # a class with fewer sets than there are parts is missing from some
            learned = (learned.T / np.minimum(np.bincount(labels), n_parts)[labels]).T
        for member in team:
            member.learned = learned

    def with_rule(self, rule: Any) -> "Model":
        """The same members, uncalibrated, under one rule that learns from all their kernels."""
        members = [
            Member(m.gallery, m.similarity.as_kernel(), rule, m.weight) for m in self.members
        ]
        model = replace(self, members=members, sharpness=None, familiarity=None, validation=None)
        model.learn(members, limit=None)
        return model

    def _calibrated(self, votes: Array) -> Array:
        return votes if self.sharpness is None else softmax(self.sharpness * votes)

    def _matches(self, sets: list[Array]) -> Iterator[tuple[slice, Member, Matches]]:
        for gallery in self.galleries:
            members = [member for member in self.members if member.gallery is gallery]
            how = members[0].similarity if len(members) == 1 else None
            for run in blocks(len(sets), gallery.references, how):
                pairs = Pairs(gallery.subspaces(sets[run]), gallery.references)
                for member in members:
                    matches = match(pairs, member.similarity, self.labels, len(self.classes))
                    matches.learned = member.learned
                    yield run, member, matches


def match(pairs: Pairs, how: Similarity, labels: Array, n_classes: int) -> Matches:
    ranks = pairs.references.ranks(how.n_components), pairs.queries.ranks(how.n_query_components)
    return Matches(pairs.similarity, how, labels, n_classes, *ranks)


def evened(scores: Array, spread: float | None) -> Array:
    """Bring each set's scores towards the usual spread, the more so the more classes there are.

    Under new conditions, a member that still ranks the classes rightly may give them all much the
    same score, and be drowned out. With few classes, the spread is itself the evidence, and stays.
    """
    if spread is None:
        return scores
    power = (scores.shape[1] - 2) / (scores.shape[1] + 2)
    own = scores.std(1, keepdims=True) + 0.02 * spread
    return (scores - scores.mean(1, keepdims=True)) * (spread / own) ** power


def softmax(logits: Array) -> Array:
    values = np.exp(logits - logits.max(-1, keepdims=True))
    return values / values.sum(-1, keepdims=True)
