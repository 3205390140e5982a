"""The Model: what a search scores, what the estimators wrap and what files store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evosub.geometry.sets import Array, Layout, check_sets
from evosub.geometry.similarity import Pairs, Similarity, blocks, similarities
from evosub.geometry.subspaces import Subspaces, decompose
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
    """

    features: Any
    directions: Array
    n_query_components: Any
    bases: Array | None = None
    energies: Array | None = None
    sets: list[Array] | None = None

    def __post_init__(self) -> None:
        self.directions = self.directions.astype(np.float32, copy=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "references"}

    @cached_property
    def references(self) -> Subspaces:
        if self.bases is None or self.energies is None:
            return self.subspaces(self.sets or [])
        return Subspaces(self.bases, self.energies, self.directions)

    def subspaces(self, sets: Sequence[Array]) -> Subspaces:
        mapped = sets if self.features is None else self.features.transform(sets)
        return Subspaces(*decompose(mapped, self.n_query_components), self.directions)


@dataclass(eq=False)
class Member:
    """One vote: a feature map's gallery, a space to compare subspaces in, and a rule.

    `learned` is what the rule learned from the training sets, with a row for each of them.
    `spread`, if given, is the usual standard deviation of a set's scores; see `evened`.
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

    def kernel(self, which: Array | None = None) -> Array:
        """The projection kernel among the training sets, or among some of them."""
        references = self.gallery.references
        references = (
            references if which is None or len(which) == len(references) else references[which]
        )
        return similarities(references, references, self.similarity.as_kernel(own=True))

    def learn(self, labels: Array) -> None:
        """Let the rule learn, if it does. With many sets it learns on parts, which then average."""
        if not hasattr(self.rule, "learn"):
            return
        n_parts, n_classes = -(-len(labels) // MAX_LEARNED), labels.max() + 1
        parts = [np.sort(labels.argsort(kind="stable")[i::n_parts]) for i in range(n_parts)]
        rows = [self.rule.learn(self.kernel(part), labels[part], n_classes) for part in parts]
        # A class with fewer sets than there are parts is missing from some of them.
        shares = 1 / np.minimum(np.bincount(labels), n_parts)[labels]
        self.learned = np.concatenate(rows)[np.concatenate(parts).argsort()] * shares[:, None]


@dataclass(eq=False)
class Model:
    """Members that vote, and the calibration that turns their votes into probabilities.

    Attributes
    ----------
    members : list of Member, whose weights sum to 1
    classes : array of the labels, sorted
    labels : (n_training_sets,) array of class numbers
    layout : the shape and the column names of a vector
    sharpness : the factor on the scores before the softmax, or None if there are no probabilities
    """

    members: list[Member]
    classes: Array
    labels: Array
    layout: Layout
    sharpness: float | None = None

    def scores(self, X: Iterable[Array]) -> Array:
        """Each set's score for each class, (n_sets, n_classes): a probability, if calibrated."""
        sets = check_sets(X, self.layout)
        scores = np.zeros((len(sets), len(self.classes)))
        for run, member, matches in self._matches(sets):
            scores[run] += member.weight * evened(member.rule(matches), member.spread)
        return scores if self.sharpness is None else softmax(self.sharpness * scores)

    def similarity(self, X: Iterable[Array]) -> Array:
        """The members' mean similarity to each training set, (n_sets, n_training_sets)."""
        sets = check_sets(X, self.layout)
        total = np.zeros((len(sets), len(self.labels)))
        for run, member, matches in self._matches(sets):
            total[run] += member.weight * matches.similarity()
        return total

    def with_rule(self, rule: Any) -> "Model":
        """The same members under a rule that learns from the sum of their kernels."""
        kernel = sum(member.weight * member.kernel() for member in self.members)
        learned = rule.learn(kernel, self.labels, len(self.classes))
        members = [
            replace(
                member,
                similarity=member.similarity.as_kernel(),
                rule=rule,
                learned=learned,
                spread=None,
            )
            for member in self.members
        ]
        return replace(self, members=members, sharpness=None)

    def _matches(self, sets: list[Array]) -> Iterator[tuple[slice, Member, Matches]]:
        for gallery in dict.fromkeys(member.gallery for member in self.members):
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
