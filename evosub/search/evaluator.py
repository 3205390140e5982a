"""The evaluator, which computes the fitness of individuals, in parallel and with a cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.sets import Array
from evosub.geometry.similarity import check_measure
from evosub.geometry.subspaces import check_dimensions
from evosub.geometry.training import Training
from evosub.model.balance import shortfalls
from evosub.model.learning import learn
from evosub.model.model import Member, Model
from evosub.model.roster import check_groups, pictures_of
from evosub.model.traits import Choice, Range
from evosub.search import arguments, folds
from evosub.search.copies import find_copies
from evosub.search.crossfit import EvolvingMap, FixedMap, Settings
from evosub.search.folds import Piece, Split
from evosub.search.individual import Individual, Pool
from evosub.search.labels import check_labels
from evosub.search.outcome import Outcome
from evosub.search.parallel import Workers
from evosub.search.parts import Part, resolve
from evosub.search.plan import Plan
from evosub.search.scoring import Score, Scorer, key_of, packed

# In a weighted subspace, a direction with the share λ of the energy counts λ / (λ + softness).
SOFTNESS = Range(0.0007, 0.4, log=True)
# The dimension of a weighted subspace is not searched, because weak directions count little anyway.
WEIGHTED_DIMENSION = 16
# This much memory is spent on the latest held-out scores, which are needed to choose a committee.
# It is enough for all the candidates of a default search, however large the data.
KEPT_BYTES = 2**27


class Evaluator:
    """Compute the fitness of individuals on held-out parts of the training data.

    An individual is a candidate classifier, whose space is built from the directions of seed
    spaces. Each fold fits the seeds again without its held-out sets, and each distinct candidate is
    scored only once. Call the evaluator with an individual to get a tuple of fitness values. In a
    DEAP loop, register it as ``evaluate``, and for parallel work its `map` as ``map``.

    Parameters
    ----------
    X : sequence of arrays
        The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels last
        if there are any. Their lengths may differ.
    y : array-like of shape (n_sets,)
        The label of each set: numbers or text.
    seeds : sequence or dict, default=("omsm", "gds")
        The spaces that individuals take their directions from.
    fitness : str, callable or sequence, default="fisher"
        The fitness function, or one for each objective.
    features : dict, default=None
        The feature maps by name. None means the features as given.
    rules : str, object or sequence, default="nearest"
        The rules that individuals choose from.
    weighted : bool, default=False
        Use weighted subspaces, as in `EvolvedSubspaceClassifier`.
    n_components, n_query_components, n_angles : default=None
        As in `EvolvedSubspaceClassifier`.
    similarity : {"cos2", "cos4", "angle"}, default="cos2"
        As in `MutualSubspaceClassifier`.
    cv : int or scikit-learn splitter, default=None
        The folds. None or a number holds out whole sets, or parts of a class's only set.
    short_queries : bool, default=False
        Classify the halves of each held-out set and a random fifth of it, which is harder.
    groups : array-like of shape (n_sets,), default=None
        Sets with the same value, such as the recordings of one person, are held out together.
    X_val, y_val : default=None
        Validation sets and their labels, to use instead of folds.
    n_jobs : int, default=None
        The number of parallel workers, as in joblib.

    Attributes
    ----------
    pools : dict of str to Pool
        For each feature map, the pool that makes its individuals.
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    cache : dict of str to tuple
        The fitness values found so far, by each individual's `key`.
    workers : context manager
        Inside it, joblib's workers are kept between calls.

    Examples
    --------
    >>> from evosub import Evaluator, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> evaluator = Evaluator(train.sets, train.labels)
    >>> gds = evaluator.pool.individual(evaluator.pool.genes("gds"))
    >>> (fisher_score,) = evaluator(gds)
    >>> fisher_score > 0
    True
    """

    def __init__(
        self,
        X: Iterable[Array],
        y: Any,
        *,
        seeds: Any = ("omsm", "gds"),
        fitness: Any = "fisher",
        features: Mapping[str, Any] | None = None,
        rules: Any = "nearest",
        weighted: bool = False,
        n_components: Any = None,
        n_query_components: float | None = None,
        n_angles: int | None = None,
        similarity: str = "cos2",
        cv: Any = None,
        short_queries: bool = False,
        groups: Any = None,
        X_val: Iterable[Array] | None = None,
        y_val: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        sets, self.layout = checked_for_fit(X, y)
        self.classes, self.labels = check_labels(y, len(sets))
        check_measure(n_angles, similarity)
        check_dimensions(1, n_query_components, 1)
        self.objectives = arguments.objectives(fitness)
        seeds = {k: Part("seeds", seed) for k, seed in arguments.named("seeds", seeds).items()}
        rules = {k: resolve("rules", rule) for k, rule in arguments.named("rules", rules).items()}
        traits: dict[str, Any] = {"rule": Choice(tuple(rules))} if len(rules) > 1 else {}
        soft = traits | {"softness": SOFTNESS}
        measure = n_query_components, n_angles, similarity
        plan = self._plan(sets, cv, short_queries, groups, X_val, y_val)
        maps: dict[str, FixedMap | EvolvingMap] = {}
        self.weighted, self.n_jobs = weighted, n_jobs
        with _threads(sets, n_jobs) as run:
            for name, part in arguments.fitted_maps(features, sets).items():
                if getattr(part, "traits", None):
                    maps[name] = EvolvingMap(name, part, plan, Settings(soft, rules, *measure))
                    continue
                # Where the dimension is searched, the features as given keep plain subspaces.
                searched = isinstance(n_components, str)
                plain = not weighted or (searched and part is None)
                k = WEIGHTED_DIMENSION if searched and not plain else n_components
                settings = Settings(traits if plain else soft, rules, *measure)
                maps[name] = fixed = FixedMap(name, part, plan, settings)
                fixed.fit(seeds, partial(arguments.dimensions, k), run)
        self._begin(maps, plan)

    def on(self, plan: Plan, voters: Iterable[Individual] = ()) -> "Evaluator":
        """An evaluator of the same individuals on other folds of the same sets.

        If it is only for a few `voters`, it has just their feature maps, and ships no data.
        """
        other, maps = copy(self), self.scorer.maps
        names = dict.fromkeys(one.pool.features for one in voters)
        with _threads(plan.sets, self.n_jobs) as run:
            other._begin({name: maps[name].on(plan, run) for name in names or maps}, plan)
        other.workers.require = "sharedmem" if names else None
        return other

    def _begin(self, maps: dict[str, FixedMap | EvolvingMap], plan: Plan) -> None:
        self.pools = {name: view.pool for name, view in maps.items()}
        references = np.concatenate(plan.reference_labels)
        lifts = shortfalls(references, len(plan.judged)) if self.weighted else None
        self.scorer = Scorer(maps, plan, self.classes[plan.judged], self.objectives, lifts)
        seconds = max(one.flops for one in maps.values()) / 1e11
        self.workers = Workers(self.scorer, self.n_jobs, seconds)
        self.cache: dict[str, tuple[float, ...]] = {}
        # These values come from a checkpoint. Each enters `cache` only when the search asks for it.
        self.stored: dict[str, tuple[float, ...]] = {}
        self.kept: dict[str, Array] = {}  # the held-out scores of the latest keys
        # Individuals with the same space and traits share a key, and are scored once. If a fitness
        # turns out to look at the genes themselves, keys become exact and tell those apart too.
        self.exact = False
        # A search sets this while it makes a generation, to charge its budget for whatever the
        # strategy and the operators ask about.
        self.charge: Callable[[list[Individual]], None] | None = None

    def _plan(
        self, sets: list[Array], cv: Any, short: bool, groups: Any, X_val: Any, y_val: Any
    ) -> Plan:
        n = len(sets)
        self.groups, self.copies = check_groups(groups, n), find_copies(sets, self.labels)
        if X_val is None and y_val is None:
            made = folds.splits(sets, self.labels, cv, groups, self.copies)
            return Plan(sets, self.labels, n, made, short)
        extra, targets = arguments.validation(X_val, y_val, self.classes, self.layout)
        split = Split([*map(Piece, range(n))], [*map(Piece, range(n, n + len(extra)))])
        return Plan(sets + extra, np.r_[self.labels, targets], n, [split])

    @property
    def pool(self) -> Pool:
        """The first of `pools`, and the only one if there is one feature map."""
        return next(iter(self.pools.values()))

    @property
    def training(self) -> Training:
        """All training data, as seen by the seeds of the first feature map that has seeds."""
        for view in self.scorer.maps.values():
            if isinstance(view, FixedMap):
                return view.training
        raise ValueError("every feature map here has traits, so none has one fixed training set")

    def own(self, individual: Individual) -> Individual:
        """Return the individual if it is from one of these `pools`, or else a copy that is."""
        pool = self.pools.get(individual.pool.features, self.pool)
        return individual if individual.pool is pool else pool.adopt(individual)

    def knows(self, individual: Individual) -> bool:
        """Whether its fitness is in the cache."""
        return key_of(self.own(individual), self.exact) in self.cache

    def __call__(self, individual: Individual) -> tuple[float, ...]:
        return self.map(self, [individual])[0]

    def map(self, function: Callable[[Any], Any], individuals: Iterable[Individual]) -> list[Any]:
        """DEAP's ``toolbox.map``. It works in parallel if `function` is the evaluator itself."""
        while isinstance(function, partial) and not (function.args or function.keywords):
            function = function.func  # a toolbox wraps what it registers
        if function is not self:
            return [*map(function, individuals)]
        individuals = list(individuals)
        if self.charge:
            self.charge(individuals)
        return self.evaluate(individuals)

    def evaluate(
        self, individuals: Sequence[Individual], limit: float = np.inf
    ) -> list[tuple[float, ...]]:
        """Return the fitness values of each individual, and set its `key`.

        `limit` is the budget: the largest number of distinct candidates in `cache`. The list ends
        before the first individual that would exceed it.
        """
        if not self.cache and len(individuals) > 1:
            # Score one individual first, to learn early whether the fitness needs exact keys.
            self.evaluate(individuals[:1], limit)
        keys, unseen = self._keys_within(limit, individuals)
        new = {key: one for key, one in unseen.items() if key not in self.stored}
        scores = self._scores(list(new.values()))
        if not self.exact and any(score.inspected for score in scores):
            # The fitness looks at the genes, so individuals that shared a key may differ in
            # fitness. Keep these scores under exact keys, and go through the list again.
            self.exact = True
            exact_keys = [key_of(one, exact=True) for one in new.values()]
            self.cache.update(self._keep(exact_keys, scores))
            return self.evaluate(individuals, limit)
        values = self._keep(list(new), scores)
        self.cache.update({key: values[key] if key in new else self.stored[key] for key in unseen})
        return [self.cache[key] for key in keys]

    def _keys_within(
        self, limit: float, individuals: Sequence[Individual]
    ) -> tuple[list[str], dict[str, Individual]]:
        """Set and return the keys of as many individuals as the budget allows.

        Also return one individual for each of those keys that is not yet in the cache.
        """
        keys, unseen = [], dict[str, Individual]()
        for individual in individuals:
            key = key_of(own := self.own(individual), self.exact)
            if key not in self.cache and key not in unseen:
                if len(self.cache) + len(unseen) >= limit:
                    break
                unseen[key] = own
            individual.key = key
            keys.append(key)
        return keys, unseen

    def _scores(self, individuals: list[Individual]) -> list[Score]:
        if not individuals:
            return []
        with self.workers:
            return self.workers.map(Scorer.score, [*map(packed, individuals)])

    def _keep(self, keys: list[str], scores: list[Score]) -> dict[str, tuple[float, ...]]:
        """Keep the held-out scores in place of the oldest, and return the fitness values by key."""
        self.kept.update({key: score.scores for key, score in zip(keys, scores)})
        if scores:
            n_kept = max(1, KEPT_BYTES // scores[0].scores.nbytes)
            for key in list(self.kept)[:-n_kept]:
                del self.kept[key]
        return {key: score.values for key, score in zip(keys, scores)}

    def outcomes(self, individuals: Iterable[Individual], rule: Any = None) -> list[Outcome]:
        """Return each individual's `Outcome`: the held-out scores that a fitness function gets.

        If `rule` is given, it is used in place of each individual's own rule.
        """
        own = [*map(self.own, individuals)]
        if self.charge:
            self.charge(own)
        scores = [None if rule else self.kept.get(key_of(one, self.exact)) for one in own]
        if missing := [i for i, known in enumerate(scores) if known is None]:
            compute = partial(Scorer.held_out_scores, rule=rule and resolve("rules", rule))
            with self.workers:
                found = self.workers.map(compute, [packed(own[i]) for i in missing])
            for i, values in zip(missing, found):
                scores[i] = values
        return [*map(self.scorer.outcome, own, scores)]

    def model(self, individuals: Sequence[Individual], votes: Any = None) -> Model:
        """Build a `Model` on all training sets, in which these individuals vote.

        `votes` has a number for each individual. None gives them one vote each.
        """
        own = [*map(self.own, individuals)]
        weights = self.weights(own, votes)
        members: dict[int, Member] = {}
        for name, view in self.scorer.maps.items():
            if places := [i for i, one in enumerate(own) if one.pool.features == name]:
                members.update(zip(places, view.members([own[i] for i in places])))
        ordered = [members[i] for i in range(len(own))]
        model = Model(ordered, self.classes, self.labels, self.layout)
        model.pictures = pictures_of(self.scorer.plan.sets[: len(self.labels)])
        for member, weight in zip(ordered, weights):
            member.weight = float(weight)
        learn(model, [[member] for member in ordered])
        return model

    def weights(self, individuals: Sequence[Individual], votes: Any = None) -> Array:
        """Return each individual's weight in a model. The weights sum to 1.

        Votes are divided by the spread of the individual's scores, so that a member does not count
        more merely because its scores vary more.
        """
        spreads = np.array([outcome.spread for outcome in self.outcomes(individuals)])
        weights = (1 if votes is None else np.asarray(votes)) / spreads
        return weights / weights.sum()


@contextmanager
def _threads(sets: list[Array], n_jobs: int | None) -> Iterator[Callable[[Any, Any], list[Any]]]:
    """Yield a function like `map`, which uses several threads if the sets are large enough."""
    seconds = sum(values.size for values in sets) / 5e7
    with Workers(None, n_jobs, seconds, require="sharedmem") as threads:
        yield lambda function, items: threads.map(lambda _, item: function(item), list(items))
