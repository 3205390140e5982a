"""The Model: the result of a fit, which the estimators wrap and model files store.

A model is a committee of members that vote. Each member applies a feature map to a set, takes its
subspace, and compares that with the subspaces of the training sets, which a gallery holds. A rule
turns those similarities into class scores.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry import kinds
from evosub.geometry.sets import Array, Layout, check_sets
from evosub.geometry.similarity import Pairs, Similarity, blocks
from evosub.geometry.subspaces import Subspaces, decompose
from evosub.model import updating
from evosub.model.activity import Activity, likeness
from evosub.model.balance import shortfalls
from evosub.model.familiarity import Familiarity, signs
from evosub.model.held_out import HeldOut
from evosub.model.learning import learn
from evosub.model.long_sets import Stretches
from evosub.model.matches import Matches
from evosub.model.thirds import Thirds


@dataclass(eq=False)
class Gallery:
    """A feature map, and the subspaces that the training sets have under it.

    Members that use the same fitted map share one gallery, so a new set is mapped only once.

    Attributes
    ----------
    features : object or None
        The fitted feature map. None means the features as given.
    directions : ndarray of shape (n_features, r)
        The directions that the members' spaces give weights to.
    n_query_components : int, float or None
        The dimension of a new set's subspace, or the share of its energy to keep. None means that
        all its vectors are used, without PCA.
    bases, energies : ndarray or None
        The training subspaces, as `decompose` returns them.
    sets : list of ndarray or None
        The training sets before mapping, if `bases` is None. Maps whose settings evolve differ from
        member to member, so one copy of the sets is stored in place of all their subspaces.
    n_components : int, float or None
        The dimension or share for training sets. None means `n_query_components`.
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
        """The training subspaces. They are prepared on first use, and are not pickled."""
        if self.bases is None or self.energies is None:
            return self.subspaces(self.sets or [])
        return Subspaces(self.bases, self.energies, self.directions)

    @property
    def dimension(self) -> Any:
        """The number of components, or the share of the energy, that a training set keeps."""
        return self.n_components or self.n_query_components

    def decomposed(self, sets: Sequence[Array]) -> tuple[Array, Array]:
        """The bases and energies that these sets would have as training sets."""
        return decompose(self.mapped(sets), self.dimension)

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


class Assessment(NamedTuple):
    """Everything that a model can tell about some sets.

    Attributes
    ----------
    scores : ndarray of shape (n_sets, n_classes)
        The class scores, which are probabilities if the model is calibrated.
    familiarity : ndarray of shape (n_sets,)
        Higher for sets that are more like the known classes.
    similarity : ndarray of shape (n_sets, n_training_sets)
        The weighted mean of the members' similarities.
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
        The held-out accuracy, as in the estimators' `validation_`.
    names : list of str or None
        The name of each training set.
    pictures : ndarray or None
        A small picture of each training set, if the sets hold images.
    groups : ndarray or None
        The name of each training set's group. None means that each set is a group of its own.
    tilt : float or None
        How far the votes are tilted towards classes with few training sets. None means never.
    activity : Activity or None
        How much the training sets move, if they are recordings.
    held_out : HeldOut or None
        The results on held-out sets that the calibration and `validation` come from.
    thirds : Thirds or None
        Parts of those training sets that cannot be held out whole, for measuring an update.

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
    groups: Array | None = None
    tilt: float | None = None
    activity: Activity | None = None
    held_out: HeldOut | None = None
    thirds: Thirds | None = None

    @property
    def galleries(self) -> list[Gallery]:
        return list(dict.fromkeys(member.gallery for member in self.members))

    def name(self, number: int) -> str | int:
        """The name of a training set, or else its position."""
        return int(number) if self.names is None else self.names[number]

    def is_gradual(self, values: Array) -> bool:
        """Whether the parts of a set are near copies, as those of any recording are taken to be."""
        return self.activity is not None or kinds.is_gradual(values)

    def scores(self, X: Iterable[Array], mixed: bool = False) -> Array:
        """Each set's score for each class, (n_sets, n_classes): a probability, if calibrated.

        A long recording whose stretches clearly differ in class is refused, unless `mixed`.
        """
        stretches = Stretches(check_sets(X, self.layout), self._lengths)
        votes = np.zeros((len(stretches.sets), len(self.classes)))
        for run, member, matches in self._matches(stretches.sets):
            votes[run] += member.vote(member.rule(matches))
        return self._calibrated(stretches, votes, self._likeness(stretches), mixed)

    def assess(self, X: Iterable[Array], mixed: bool = False) -> Assessment:
        """Return the `scores`, the familiarity and the similarity to each training set at once.

        If the model held no sets out when it was fitted, the familiarity is simply the similarity
        to the nearest training set of the predicted class.
        """
        stretches = Stretches(check_sets(X, self.layout), self._lengths)
        sets = stretches.sets
        votes, scores, nearest = np.zeros((3, len(sets), len(self.classes)))
        similarity = np.zeros((len(sets), len(self.labels)))
        for run, member, matches in self._matches(sets):
            own = member.rule(matches)
            votes[run] += member.vote(own)
            scores[run] += member.weight * own
            nearest[run] += member.weight * matches.highest(matches.similarity())
            similarity[run] += member.weight * matches.similarity()
        found = signs(votes.argmax(1), scores, nearest, alike := self._likeness(stretches))
        familiarity = (
            found[:, 0]
            if self.familiarity is None
            else self.familiarity(found, np.array([*map(len, sets)]))
        )
        calibrated = self._calibrated(stretches, votes, alike, mixed)
        return Assessment(calibrated, stretches.means(familiarity), stretches.means(similarity))

    def least_familiarity(self, false_rejection: float) -> float:
        """The threshold on familiarity that rejects about this share of the known classes' sets."""
        if self.familiarity is None:
            raise ValueError(
                "false_rejection needs a model that held sets out when it was fitted; fit Auto or "
                "Evolved anew, or use a threshold on the score"
            )
        return self.familiarity.least(false_rejection)

    def add(self, X: Iterable[Array], y: Any, names: Any = None, groups: Any = None) -> "Model":
        """A new model that also has these sets, of new classes or of known ones."""
        return updating.added(self, X, y, names, groups)

    def remove(self, label: Any) -> "Model":
        """A new model without this class, or without a list of classes."""
        return updating.removed(self, label)

    def with_rule(self, rule: Any) -> "Model":
        """The same members, uncalibrated, under one rule that learns from all their kernels."""
        members = [
            Member(m.gallery, m.similarity.as_kernel(), rule, m.weight) for m in self.members
        ]
        model = Model(members, self.classes, self.labels, self.layout)
        model.names, model.pictures, model.groups = self.names, self.pictures, self.groups
        learn(model, [members], limit=None)
        return model

    @cached_property
    def _lengths(self) -> list[int]:
        """The lengths of the training sets, if the model reads them as stretches of a signal."""
        for gallery in self.galleries:
            if gallery.sets and getattr(gallery.features, "sequential", False):
                return [*map(len, gallery.sets)] if kinds.are_recordings(gallery.sets) else []
        return []

    def _likeness(self, stretches: Stretches) -> Array | None:
        if self.activity is None:
            return None
        levels = self.activity.measure(stretches.sets), self.activity.levels
        return likeness(*levels, self.labels, len(self.classes))

    def _calibrated(
        self, stretches: Stretches, votes: Array, alike: Array | None, mixed: bool
    ) -> Array:
        """Turn the votes for each stretch into the scores of each set."""
        scores = votes + self.tilt * shortfalls(self.labels) if self.tilt else votes
        if self.sharpness is not None:
            if alike is not None and self.activity is not None:
                scores = scores * self.activity.trust(
                    np.take_along_axis(alike, votes.argmax(1)[:, None], 1)
                )
            scores = softmax(self.sharpness * scores)
        if not mixed:
            stretches.check_agreement(scores, self.classes, self.sharpness is not None)
        return stretches.means(scores)

    def _matches(self, sets: list[Array]) -> Iterator[tuple[slice, Member, Matches]]:
        """Yield a slice of the sets, a member and its matches, until all pairs are covered."""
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
    """Make the `Matches` that a rule is given for these queries and training sets."""
    ranks = pairs.references.ranks(how.n_components), pairs.queries.ranks(how.n_query_components)
    return Matches(pairs.similarity, how, labels, n_classes, *ranks)


def evened(scores: Array, spread: float | None) -> Array:
    """Centre each set's scores, and scale them towards the standard deviation `spread`.

    Under new conditions, a member may still rank the classes correctly but give them all much the
    same score, so that other members drown it out. Scaling prevents that. With few classes,
    however, the size of the differences is itself the evidence. So there is no scaling with two
    classes, and it grows stronger with their number.
    """
    if spread is None:
        return scores
    power = (scores.shape[1] - 2) / (scores.shape[1] + 2)
    own = scores.std(1, keepdims=True) + 0.02 * spread
    return (scores - scores.mean(1, keepdims=True)) * (spread / own) ** power


def softmax(logits: Array) -> Array:
    values = np.exp(logits - logits.max(-1, keepdims=True))
    return values / values.sum(-1, keepdims=True)
