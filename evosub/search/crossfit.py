"""Scoring individuals so that no set is scored in a space that was fitted to it.

This is called cross-fitting. An individual's space is built from seeds, which are spaces fitted to
the training sets. Each fold fits the seeds again without its held-out sets (the queries), and then
compares those with its training sets (the references). A piece is a whole set, or some of its rows.

There is one `FixedMap` or `EvolvingMap` for each feature map. Both compute an individual's held-out
`scores`, and turn individuals into `members` of the final model.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from evosub.geometry.dealing import sample
from evosub.geometry.sets import Array, flatten
from evosub.geometry.similarity import Pairs, Similarity, kernels, similarities
from evosub.geometry.spaces import Metric, Space
from evosub.geometry.subspaces import Subspaces, decompose
from evosub.geometry.training import Training
from evosub.model.matches import Matches
from evosub.model.model import Gallery, Member, match
from evosub.model.traits import Choice
from evosub.search.folds import Piece, vectors
from evosub.search.frame import Frame
from evosub.search.individual import Amounts, Individual, Pool
from evosub.search.outcome import Projection
from evosub.search.parts import Part, name_of
from evosub.search.plan import Plan

# A `Table` keeps at most this many kernel matrices, which is a first population, and this much.
MAX_KERNELS, KERNEL_BYTES = 40, 2**27
N_FOR_DRIFT = 40  # this many sets show how similarities differ between a fold and the model


@dataclass
class Settings:
    """How the individuals of one feature map compare subspaces, apart from their own traits.

    A trait is a setting that evolves with an individual, such as its rule or its softness.
    """

    # These traits are offered besides the dimension and the feature map's own.
    traits: dict[str, Any]
    rules: dict[str, Any]
    n_query_components: Any
    n_angles: int | None
    measure: str

    def similarity(self, metric: Metric, traits: Mapping[str, Any]) -> Similarity:
        """Return the comparison for an individual with this space and these traits.

        A dimension that is a count is applied here. One that is a share of the energy was already
        applied when the bases were computed.
        """
        k = traits["n_components"]
        k = None if k is None or isinstance(k, float) else int(k)
        query_k = None if self.n_query_components else k
        return Similarity(metric, k, query_k, self.n_angles, self.measure, traits.get("softness"))

    def rule(self, traits: Mapping[str, Any]) -> Any:
        return self.rules[traits.get("rule") or next(iter(self.rules))]


class Fold(NamedTuple):
    """One fold's seeds, the `Frame` that reads genes in them, and its subspaces to compare."""

    seeds: dict[str, Space]
    frame: Frame
    pairs: Pairs


@dataclass
class FixedMap:
    """A feature map that is applied once. Its individuals evolve a space from the seeds."""

    name: str
    features: Any
    plan: Plan
    settings: Settings
    folds: list[Fold] = field(default_factory=list)
    # The seeds as fitted so far, by the marks of the training pieces. Copies from `on` share it.
    known_seeds: dict[Any, dict[str, Space]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"known_seeds": {}}

    def fit(self, seeds: dict[str, Part], choose_dimensions: Any, run: Any) -> None:
        """Map the sets, and fit the seeds on all training data and on each fold.

        ``choose_dimensions(sets)`` lists the subspace dimensions that individuals may have.
        ``run(function, items)`` works like `map`, and may use several threads.
        """
        plan, n = self.plan, self.plan.n_training
        self.mapped = flatten(self._transform(plan.sets))
        dimensions = choose_dimensions(self.mapped[:n])
        self.k, self.query_k = dimensions[-1], self.settings.n_query_components or dimensions[-1]
        bases, self.energies = decompose(self.mapped[:n], self.k)
        self.training = Training(self.mapped[:n], plan.labels[:n], bases)
        self.seeds = seeds
        everything, *_ = run(self._spaces, [None, *(split.training for split in plan.splits)])
        traits = {"n_components": Choice(tuple(dimensions))} | self.settings.traits
        self.pool = Pool(everything, traits, self.name)
        self.folds = run(self._fold, range(len(plan.splits)))

    def on(self, plan: Plan, run: Any) -> "FixedMap":
        """The same map and pool, on other folds of the same sets."""
        other = copy(self)
        other.plan, other.known_seeds = plan, self.known_seeds
        other.folds = run(other._fold, range(len(plan.splits)))
        return other

    @property
    def flops(self) -> float:
        return sum(fold.pairs.flops for fold in self.folds)

    def scores(self, individual: Individual, amounts: Amounts, rule: Any) -> Array:
        """Score the held-out sets of all folds. The result is laid out as in `_decided`."""
        scores, n_classes = [], len(self.plan.judged)
        for fold, labels in zip(self.folds, self.plan.reference_labels):
            (metric,), turned = fold.frame.read([amounts])
            pairs, how = (
                fold.pairs.extended(turned),
                self.settings.similarity(metric, individual.traits),
            )
            kernel = partial(pairs.among_references.similarity, how.as_kernel(own=True))
            scores.append(_decided(rule, match(pairs, how, labels, n_classes), kernel))
        return np.concatenate(scores, axis=1)

    def drift(self, individual: Individual, member: Member) -> float:
        """How many times as alike unrelated sets are in the final `member` as in the first fold.

        Seeds that are fitted on more data weaken other directions, which moves all similarities.
        """
        fold, labels = self.folds[0], self.plan.reference_labels[0]
        some = sample(labels, np.arange(len(labels)), labels, N_FOR_DRIFT)
        (metric,), turned = fold.frame.read([individual.amounts])
        here = fold.pairs.references[some].extended(turned)
        there = Subspaces(here.bases, here.energies, member.gallery.directions)
        then = similarities(here, here, self.settings.similarity(metric, individual.traits))
        now, unrelated = (
            similarities(there, there, member.similarity),
            labels[some, None] != labels[some],
        )
        return float((now[unrelated].sum() + 1e-6) / (then[unrelated].sum() + 1e-6))

    def projections(self, individual: Individual) -> list[Projection]:
        spaces = [fold.frame.matrix(individual, fold.seeds) for fold in self.folds]
        return self.plan.projections(spaces, self._pieces)

    def members(self, individuals: Sequence[Individual]) -> list[Member]:
        """Turn individuals into members of a model, using the seeds fitted on all training sets.

        They share one gallery (the training subspaces), which keeps only the directions they use.
        """
        frame = Frame(self.pool, self.pool.seeds)
        metrics, turned = frame.read([one.amounts for one in individuals])
        used = np.unique(np.concatenate([metric.columns for metric in metrics]))
        directions = np.hstack([frame.directions, turned])[:, used]
        gallery = Gallery(
            self.features, directions, self.query_k, self.training.bases, self.energies
        )
        gallery.n_components = self.k
        members = []
        for metric, one in zip(metrics, individuals):
            metric = metric._replace(columns=np.searchsorted(used, metric.columns))
            how = self.settings.similarity(metric, one.traits)
            members.append(Member(gallery, how, self.settings.rule(one.traits)))
        return members

    def _transform(self, sets: list[Array]) -> list[Array]:
        return sets if self.features is None else list(self.features.transform(sets))

    def _pieces(self, pieces: list[Piece]) -> list[Array]:
        """The mapped pieces. If the map changes a set's length, its parts are mapped anew."""
        cut = [i for i, rows in pieces if rows is not None]
        if all(len(self.mapped[i]) == len(self.plan.sets[i]) for i in cut):
            return vectors(self.mapped, pieces)
        return flatten(self._transform(vectors(self.plan.sets, pieces)))

    def _decomposed(self, pieces: list[Piece], k: Any) -> tuple[Array, Array]:
        """The bases and energies of some pieces. Those of whole training sets are already known."""
        owners = [piece.owner for piece in pieces if piece.rows is None]
        if k == self.k and len(owners) == len(pieces) and max(owners) < self.plan.n_training:
            return self.training.bases[owners], self.energies[owners]
        return decompose(self._pieces(pieces), k)

    def _spaces(self, pieces: list[Piece] | None) -> dict[str, Space]:
        """Fit the seeds on these pieces, or on all training data for None."""
        marks = pieces and tuple(piece.mark for piece in pieces)
        if marks not in self.known_seeds:
            training = self.training
            if pieces is not None:
                labels = self.plan.labels[[piece.owner for piece in pieces]]
                bases, _ = self._decomposed(pieces, self.k)
                training = Training(self._pieces(pieces), labels, bases)
            check = partial(Space.of, n_features=training.n_features)
            spaces = {name: seed(training, then=check) for name, seed in self.seeds.items()}
            self.known_seeds[marks] = spaces
        return self.known_seeds[marks]

    def _fold(self, number: int) -> Fold:
        seeds = self._spaces(self.plan.splits[number].training)
        frame, (references, queries) = Frame(self.pool, seeds), self.plan.sampled(number)
        sides = self._decomposed(queries, self.query_k), self._decomposed(references, self.k)
        return Fold(seeds, frame, Pairs(*(Subspaces(*side, frame.directions) for side in sides)))


class Table:
    """Some pieces, and the kernel matrices among them that the first few individuals have.

    The searches that estimate the accuracy begin with the same individuals, and find them here.
    """

    def __init__(self, sets: list[Array], pieces: list[Piece]) -> None:
        self.sets = vectors(sets, pieces)
        self.places = {piece.mark: i for i, piece in enumerate(pieces)}
        self.kept: dict[str, tuple[Array, Array]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}}

    def find(self, pieces: list[Piece]) -> Array:
        return np.array([self.places[piece.mark] for piece in pieces])

    def kernel(
        self, key: str, subspaces: Callable[[], Subspaces], how: Similarity
    ) -> tuple[Array, Array]:
        """Return the kernel matrix and the rank of each piece, from memory if `key` is known."""
        if key in self.kept:
            return self.kept[key]
        found = kernels(subspaces(), [how])[0], subspaces().ranks()
        if len(self.kept) < min(MAX_KERNELS, KERNEL_BYTES // found[0].nbytes):
            self.kept[key] = found
        return found


@dataclass
class EvolvingMap:
    """A feature map whose own settings evolve, so that it is applied anew for each individual.

    It uses no seeds: its sets are compared as weighted subspaces, without projection. A fold then
    has nothing of its own to fit, so one kernel matrix among all the pieces serves every fold.
    """

    name: str
    features: Any
    plan: Plan
    settings: Settings

    def __post_init__(self) -> None:
        self.tables: list[Table] = []  # copies from `on` share this list
        self._lay_out()
        self.n_features = self.features.transform(self.table.sets[:1])[0][0].size
        traits = {"n_components": Choice((None,))} | self.settings.traits | self.features.traits
        self.pool = Pool({"plain": Space.everything(self.n_features)}, traits, self.name)

    def on(self, plan: Plan, run: Any) -> "EvolvingMap":
        """The same map and pool, on other folds of the same sets."""
        other = copy(self)
        other.plan = plan
        other._lay_out()
        return other

    def _lay_out(self) -> None:
        """Find each fold's references and queries in a table that has all the plan's pieces."""
        plan, pieces = self.plan, self.plan.pieces
        marks = {piece.mark for piece in pieces}
        if not any(marks <= table.places.keys() for table in self.tables):
            self.tables.append(Table(plan.sets, pieces))
        self.table = next(table for table in self.tables if marks <= table.places.keys())
        self.sides = [[*map(self.table.find, plan.sampled(i))] for i in range(len(plan.splits))]

    @property
    def flops(self) -> float:
        n = len(self.table.sets)
        return n * self.n_features**2 * (n + 500)

    def scores(self, individual: Individual, amounts: Amounts, rule: Any) -> Array:
        """Score the held-out sets of all folds. The result is laid out as in `_decided`."""
        how = self.settings.similarity(Space.everything(self.n_features).metric, individual.traits)
        subspaces = cache(lambda: self._member(individual, self.table.sets).gallery.references)
        key = repr([item for item in sorted(individual.traits.items()) if item[0] != "rule"])
        kernel, ranks = self.table.kernel(key, subspaces, how)
        n_classes, scores = len(self.plan.judged), []
        for (references, queries), labels in zip(self.sides, self.plan.reference_labels):

            def compare(
                asked: Similarity, rows: Array = queries, columns: Array = references
            ) -> Array:
                if asked.n_components is None:
                    return kernel[np.ix_(rows, columns)]
                return similarities(subspaces()[rows], subspaces()[columns], asked)

            matches = Matches(compare, how, labels, n_classes, ranks[references], ranks[queries])
            scores.append(
                _decided(rule, matches, partial(kernel.__getitem__, np.ix_(references, references)))
            )
        return np.concatenate(scores, axis=1)

    def drift(self, individual: Individual, member: Member) -> float:
        """A fold fits nothing of its own, so its similarities are those of the final member."""
        return 1.0

    def projections(self, individual: Individual) -> list[Projection]:
        features = self._member(individual, []).gallery.features
        spaces = [np.eye(self.n_features)] * len(self.sides)
        return self.plan.projections(
            spaces, lambda some: flatten(features.transform(vectors(self.plan.sets, some)))
        )

    def members(self, individuals: Sequence[Individual]) -> list[Member]:
        sets = _compact(self.plan.sets[: self.plan.n_training])
        return [self._member(one, sets) for one in individuals]

    def _member(self, individual: Individual, sets: list[Array]) -> Member:
        traits = individual.traits
        features = replace(self.features, **{name: traits[name] for name in self.features.traits})
        features = features.fit(self.plan.sets[: self.plan.n_training])
        space = Space.everything(self.n_features)
        how = self.settings.similarity(space.metric, traits)
        return Member(
            Gallery(features, space.directions, None, sets=sets), how, self.settings.rule(traits)
        )


def _decided(rule: Any, matches: Matches, kernel: Callable[[], Array]) -> Array:
    """Apply a rule to one fold, and return an array of shape (2, n_queries, n_classes).

    It holds the rule's scores, and then the similarity of each class's nearest training set. A rule
    that learns is first trained on ``kernel()``, the kernel among the fold's training sets.
    """
    if hasattr(rule, "learn"):
        matches.learned = rule.learn(kernel(), matches.labels, matches.n_classes)
    scores, nearest = rule(matches), matches.highest(matches.similarity())
    if np.shape(scores) != nearest.shape:
        raise ValueError(f"the rule {name_of(rule)} must return a score for each query and class")
    return np.array([scores, nearest], float)


def _compact(sets: list[Array]) -> list[Array]:
    """Copies of the sets, in single precision if that hides none of their variation."""
    vectors = np.concatenate(sets)
    if vectors.dtype.kind == "f" and vectors.itemsize > 4:
        with np.errstate(over="ignore"):
            rounded = vectors.astype(np.float32)
        usual = np.abs(vectors - np.median(vectors, axis=0)).mean(0)
        small = np.abs(rounded - vectors).max(0) <= 1e-5 * np.where(usual > 0, usual, np.inf)
        vectors = rounded if small.all() and np.isfinite(rounded).all() else vectors
    return np.split(vectors, np.cumsum([*map(len, sets)])[:-1])
