"""The classifier whose discriminative space is evolved."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy, deepcopy
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from evosub.estimators.base import SetClassifier
from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.images import image_shape
from evosub.geometry.sets import Array, checked_with_layout
from evosub.model.atomic import PathLike
from evosub.model.familiarity import check_false_rejection
from evosub.model.roster import check_names
from evosub.search.arguments import check_validation_sets
from evosub.search.breeding import Operators
from evosub.search.checkpoint import Checkpoint
from evosub.search.election import Committee, Election
from evosub.search.evaluator import Evaluator
from evosub.search.fingerprints import describe, digest
from evosub.search.history import operator_success
from evosub.search.individual import AS_GIVEN, Individual
from evosub.search.loop import Callback, Search
from evosub.search.nesting import short_search
from evosub.search.parallel import one_blas_thread
from evosub.search.parts import Part, resolve

MAX_POPULATION = 100_000
PAPER: dict[str, Any] = {
    "seeds": ("omsm", "gds"),
    "fitness": "fisher",
    "initializer": "truncate-concatenate",
    "selection": "rank",
    "crossover": "one-point",
    "mutation": None,
    "population_size": 200,
    "n_generations": 200,
    "survival_rate": 0.1,
    "crossover_rate": 0.5,
    "committee": 1,
    "n_components": None,
    "similarity": "cos2",
}
# With weighted subspaces, these replace `features=None` and `rules=None`.
WEIGHTED: dict[str, Any] = {
    "features": {AS_GIVEN: None, "centred": "centred"},
    "rules": ("discriminant", "nearest"),
}
# These settings do not affect which candidates are made, so they may change when a search resumes.
FREE = {
    "n_generations",
    "max_evaluations",
    "committee",
    "pick",
    "false_rejection",
    "probability",
    "threshold",
    "reject_label",
    "callbacks",
    "checkpoint",
    "n_jobs",
    "verbose",
}


class EvolvedSubspaceClassifier(SetClassifier):
    """Classify sets by their subspaces, in spaces that an evolutionary search finds.

    Each set is summarised by its *subspace*: the span of its leading principal components.
    Subspaces are compared after projection into a *space*, which is a list of weighted directions
    that stresses what tells the classes apart. The search builds such spaces from a few *seeds*,
    which are spaces computed directly from the training sets.

    A candidate is called an *individual*. Each of its *genes* is one direction of a seed with a
    scale, and its *traits* are its other settings, such as the dimension of the subspaces. Its
    *fitness* is measured on held-out training sets. A few individuals finally vote as a committee.
    Use `paper` for the search as it was published.

    Every part of the search can be given as a registered name (see ``evosub plugins``), as an
    object, or as a function of your own.

    Parameters
    ----------
    strategy : str or object, default="ga"
        How to search: "ga", "nsga2", "cma-es", "de", "pso", "random", or your own.
    seeds : sequence or dict, default=("ridge", "ridge-leading", "ridge-vectors", "ridge-within")
        The spaces that individuals take their directions from.
    fitness : str, callable or sequence, default="margin"
        Rates an individual from its held-out scores. A sequence gives several objectives.
    initializer : str, callable or list of Individual, default="every-niche"
        Makes the first population. Given a list, such as another fit's `population_`, the search
        starts from those individuals.
    selection : str or callable, default="niche"
        Chooses the individuals that breed and live on. The default keeps the best of each *niche*:
        a group of individuals with the same main seed, dimension, feature map and rule.
    crossover : str, callable or None, default="blend"
        Makes two children from two parents.
    mutation : str, callable or None, default="smooth"
        Changes a child at random.
    population_size : int, default=32
        The number of individuals in a generation.
    n_generations : int, default=6
        The number of generations after the first population, which is generation 0.
    max_evaluations : int, default=None
        Score exactly this many distinct candidates, in however many generations that takes. The
        short searches that estimate the accuracy come on top.
    survival_rate : float, default=0.4
        The share of a population that is selected, to breed and to live on.
    crossover_rate : float, default=0.5
        The chance that two parents are crossed, and not just copied, before mutation.
    committee : int, default=10
        The largest number of individuals that vote. With weighted subspaces and the "margin"
        fitness, they are those that complement each other best. Otherwise they are the best
        individual of each niche, for the better half of the niches.
    pick : callable, default=None
        Is given `front_`, and returns the one individual that predicts in place of the committee.
    features : dict, default=None
        The feature maps that individuals choose from, by name. None means the features as given,
        and with weighted subspaces also the same features centred.
    rules : sequence, default=None
        The rules that individuals choose from. A rule turns similarities to the training sets into
        class scores. None means "nearest", and with weighted subspaces also "discriminant".
    weighted : bool or "auto", default="auto"
        Use weighted subspaces, in which each principal component counts according to its energy and
        no dimension has to be chosen. The steepness of that weighting (the *softness*), the rule
        and the centring then evolve too. With ``n_components="search"``, the features as given
        still get plain subspaces, so both kinds compete. "auto" means True unless you change
        `n_components`, `n_query_components`, `n_angles` or `similarity`, or set `committee` to 1.
    n_components : "search", sequence of int, int, float or None, default="search"
        The subspace dimensions that individuals choose from. "search" offers 1, 2, 3, 5, 8, 12 and
        20 as far as the data allows, and gives weighted subspaces 16. A single value holds for all
        of them, and is read as in `MutualSubspaceClassifier`.
    n_query_components : int or float, default=None
        The dimension for the sets to classify. None means that of the training sets.
    n_angles : int, default=None
        How many of the smallest angles between two subspaces count. None means all.
    similarity : {"cos2", "cos4", "angle"}, default="cos4"
        How those angles become a similarity, as in `MutualSubspaceClassifier`.
    probability : bool, default=False
        Calibrate on the held-out sets, so that `class_scores` gives probabilities.
    threshold : float, default=None
        `predict` rejects a set whose best score is below this.
    false_rejection : float, default=None
        Make `predict` reject sets that resemble no known class. The value is the share of the known
        classes' sets that you are willing to lose with them, such as 0.05.
    reject_label : object, default=None
        The label of a rejected set. None means -1, or "rejected" if the labels are text.
    cv : int or scikit-learn splitter, default=None
        The folds that fitness is measured on. None or a number holds out whole sets, or contiguous
        parts of a class's only set. For weighted subspaces of images, None means three folds. The
        halves of each held-out set and a random fifth of it are then classified, which is harder
        than classifying the whole set.
    callbacks : callable or sequence of callables, default=()
        Each is given the `Search` after each generation, and stops it by returning a true value.
    checkpoint : path-like, default=None
        Where the search is saved as it goes, and resumed from if the file exists.
    warm_start : bool, default=False
        Start from `population_`, if there is one, on the same data or on new data.
    random_state : int, Generator or RandomState, default=None
        Pass an integer to get the same result each time. As in scikit-learn, a splitter or a
        transformer that you give needs a `random_state` of its own.
    n_jobs : int, default=None
        The number of parallel workers, as in joblib. It never changes the result.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    best_ : Individual
        The fittest individual, or the one that `pick` chose.
    committee_ : list of Individual
        The individuals that vote, fittest first.
    votes_ : list of int
        How many votes each of them has.
    population_ : list of Individual
        The last generation.
    front_ : list of Individual
        The Pareto front, fittest first: the candidates that no other one dominates. To dominate is
        to be better in some objective and worse in none.
    model_ : Model
        The fitted committee, which makes the predictions.
    held_out_ : Outcome
        The committee's scores on the held-out sets. They are optimistic, because the committee was
        chosen on those sets.
    history_ : list of dict
        A row for each generation, ready for ``pandas.DataFrame``.
    lineage_ : list of dict
        A row for each distinct candidate, with its parents, operators and fitness.
    n_evaluations_ : int
        How many distinct candidates were scored.
    stop_reason_ : str
        "n_generations", "max_evaluations", "ran out of new candidates", or a callback's reason.

    See Also
    --------
    AutoSubspaceClassifier : The same search, with more feature maps to choose from.
    Evaluator : The fitness alone, for a search loop of your own.

    References
    ----------
    Gatto, B. B., Mollinetti, M. A. F., dos Santos, E. M., Koerich, A. L. and da Silva Junior, W. S.
    (2024). "A Novel Genetic Algorithm Approach for Discriminative Subspace Optimization". In
    Brazilian Conference on Intelligent Systems, pages 64-79. Springer.

    Examples
    --------
    >>> from evosub import EvolvedSubspaceClassifier, load_digit_sets
    >>> train, test = load_digit_sets()
    >>> model = EvolvedSubspaceClassifier(n_generations=2, random_state=0)
    >>> model.fit(train.sets, train.labels).score(test.sets, test.labels) > 0.8
    True
    >>> [row["generation"] for row in model.history_]
    [0, 1, 2]
    """

    # Under metadata routing, meta-estimators pass groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        strategy: Any = "ga",
        seeds: Any = ("ridge", "ridge-leading", "ridge-vectors", "ridge-within"),
        fitness: Any = "margin",
        initializer: Any = "every-niche",
        selection: Any = "niche",
        crossover: Any = "blend",
        mutation: Any = "smooth",
        population_size: int = 32,
        n_generations: int = 6,
        max_evaluations: int | None = None,
        survival_rate: float = 0.4,
        crossover_rate: float = 0.5,
        committee: int = 10,
        pick: Any = None,
        features: Any = None,
        rules: Any = None,
        weighted: Any = "auto",
        n_components: Any = "search",
        n_query_components: float | None = None,
        n_angles: int | None = None,
        similarity: str = "cos4",
        probability: bool = False,
        threshold: float | None = None,
        false_rejection: float | None = None,
        reject_label: Any = None,
        cv: Any = None,
        callbacks: Callback | Sequence[Callback] = (),
        checkpoint: PathLike | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.strategy = strategy
        self.seeds = seeds
        self.fitness = fitness
        self.initializer = initializer
        self.selection = selection
        self.crossover = crossover
        self.mutation = mutation
        self.population_size = population_size
        self.n_generations = n_generations
        self.max_evaluations = max_evaluations
        self.survival_rate = survival_rate
        self.crossover_rate = crossover_rate
        self.committee = committee
        self.pick = pick
        self.features = features
        self.rules = rules
        self.weighted = weighted
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_angles = n_angles
        self.similarity = similarity
        self.probability = probability
        self.threshold = threshold
        self.false_rejection = false_rejection
        self.reject_label = reject_label
        self.cv = cv
        self.callbacks = callbacks
        self.checkpoint = checkpoint
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Make the search as Gatto et al. (2024) published it.

        It evolves 200 individuals for 200 generations from the OMSM and GDS seeds, keeps the best
        tenth by the Fisher score, and uses one-point crossover and no mutation.

        Parameters
        ----------
        **overrides : dict
            Parameters of the constructor that replace the published settings.

        Returns
        -------
        EvolvedSubspaceClassifier
            An unfitted estimator.

        Examples
        --------
        >>> from evosub import EvolvedSubspaceClassifier
        >>> EvolvedSubspaceClassifier.paper(n_generations=20).seeds
        ('omsm', 'gds')
        """
        return cls(**(PAPER | overrides))

    def fit(
        self,
        X: Iterable[Array],
        y: Any,
        *,
        groups: Any = None,
        X_val: Iterable[Array] | None = None,
        y_val: Any = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """Run the search, choose the individuals that vote, and estimate their accuracy.

        Parameters
        ----------
        X : sequence of arrays
            The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels
            last if there are any. Their lengths may differ.
        y : array-like of shape (n_sets,)
            The label of each set: numbers or text.
        groups : array-like of shape (n_sets,), default=None
            Sets with the same value, such as the recordings of one person, are held out together.
        X_val : sequence of arrays, default=None
            Validation sets. If they are given, fitness is measured on them instead of on folds.
        y_val : array-like of shape (n_validation_sets,), default=None
            Their labels.
        names : sequence of str, default=None
            A name for each set, which `kneighbors` reports.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_settings()
        X = list(X) if isinstance(X, Iterator) else X
        sets, layout = checked_for_fit(X, y)
        set_names = check_names(names, len(sets))
        held = None if X_val is None else check_validation_sets(X_val, layout)
        validation = {"groups": groups, "X_val": held, "y_val": y_val}
        callbacks = [self.callbacks] if callable(self.callbacks) else [*(self.callbacks or ())]
        checkpoint = None if self.checkpoint is None else Checkpoint(self.checkpoint)
        operators, watchers = self._operators(), list[Callback]()
        # A resumed run must go on as it began. Checkpoints of format 1 had no weighted subspaces.
        older = checkpoint is not None and checkpoint.began_in_format_1 and self.weighted == "auto"
        weighted = self._is_weighted() and not older
        with one_blas_thread(), ExitStack() as stack:
            evaluator = self._evaluator(X, y, weighted, validation)
            stack.enter_context(evaluator.workers)
            election = self._election(evaluator, weighted)
            begin = partial(self._search, election, operators, generator(self.random_state))
            with ExitStack() as running:
                if checkpoint is not None:
                    settings = self._fingerprint(weighted, {"X": sets, "y": y} | validation)
                running.enter_context(operators.borrowed())
                if checkpoint is None:
                    search = begin()
                else:
                    search = checkpoint.resume(begin, settings, steered=bool(callbacks))
                    watchers.append(running.enter_context(checkpoint.saving(settings, weighted)))
                if self.verbose:
                    bar = stack.enter_context(tqdm(total=100, unit="%", leave=False))
                    watchers.append(lambda search: bar.update(int(100 * search.progress) - bar.n))
                reason = search.run(callbacks, watchers)
            n_evaluations = len(evaluator.cache)
            short = partial(short_search, search, self._search)
            self._adopt(election.seat(*election.choose(search.candidates), set_names, short))
        self.population_, self.front_ = list(search.population), list(search.front)
        self.history_, self.lineage_ = list(search.history), search.lineage
        self.n_evaluations_, self.stop_reason_ = n_evaluations, reason
        return self

    @property
    def space_(self) -> Array:
        """The best individual's weighted columns, (n_features, n_directions), built on request."""
        return self.best_.matrix

    @property
    def operators_(self) -> list[dict[str, Any]]:
        """A dict for each operator, which says how often its children beat their parents."""
        return operator_success(self.lineage_)

    def evaluator(self, X: Iterable[Array], y: Any, **validation: Any) -> Evaluator:
        """Make the evaluator that `fit` would search with, given the same arguments.

        Parameters
        ----------
        X : sequence of arrays
            The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels
            last if there are any. Their lengths may differ.
        y : array-like of shape (n_sets,)
            The label of each set: numbers or text.
        **validation : dict
            `groups`, `X_val` and `y_val`, as in `fit`.

        Returns
        -------
        Evaluator
            It gives the fitness of any individual.
        """
        X = list(X) if isinstance(X, Iterator) else X
        return self._evaluator(X, y, self._is_weighted(), validation)

    def classifier(
        self,
        individual: Individual,
        X: Iterable[Array],
        y: Any,
        *,
        names: Sequence[str] | None = None,
        **validation: Any,
    ) -> Self:
        """Make a fitted copy of this estimator in which one individual predicts, with no search.

        Parameters
        ----------
        individual : Individual
            Any individual, such as one of `front_` or `population_`.
        X : sequence of arrays
            The sets to train it on, as in `fit`.
        y : array-like of shape (n_sets,)
            The label of each set: numbers or text.
        names : sequence of str, default=None
            A name for each set, which `kneighbors` reports.
        **validation : dict
            `groups`, `X_val` and `y_val`, as in `fit`.

        Returns
        -------
        EvolvedSubspaceClassifier
            The fitted copy. Its `validation_` is None, as the individual may have been chosen on
            these very sets.
        """
        check_is_fitted(self)
        with one_blas_thread():
            evaluator, fitted = self.evaluator(X, y, **validation), copy(self)
            one = deepcopy(evaluator.own(individual))
            if not one:
                raise ValueError("none of the individual's genes is in this estimator's seeds")
            one.fitness.values = evaluator(one)
            set_names = check_names(names, len(evaluator.labels))
            committee = self._election(evaluator, self._is_weighted()).seat([one], [1], set_names)
        fitted._adopt(committee)
        return fitted

    def _is_weighted(self) -> bool:
        if self.weighted not in ("auto", True, False):
            raise ValueError(f"weighted must be True, False or 'auto'; got {self.weighted!r}")
        plain = self.n_query_components or self.n_angles or self.similarity != "cos4"
        plain = plain or self.committee == 1 or not _is_search(self.n_components)
        return not plain if self.weighted == "auto" else bool(self.weighted)

    def _evaluator(self, X: Any, y: Any, weighted: bool, validation: dict[str, Any]) -> Evaluator:
        names = "seeds fitness features rules n_components n_query_components n_angles similarity"
        settings = {name: getattr(self, name) for name in f"{names} cv n_jobs".split()}
        usual = WEIGHTED if weighted else {"rules": "nearest"}
        settings |= {name: value for name, value in usual.items() if settings[name] is None}
        if weighted and self.cv is None and _holds_images(X):
            settings |= {"cv": 3, "short_queries": True}
        return Evaluator(X, y, weighted=weighted, **settings, **validation)

    def _election(self, evaluator: Evaluator, weighted: bool) -> Election:
        # A complementary committee is chosen by its margins. If the user asked for another fitness,
        # that would override it, so the best individuals of the niches vote instead.
        by_margin = weighted and not isinstance(self.fitness, list | tuple)
        by_margin = by_margin and resolve("fitness", self.fitness) is resolve("fitness", "margin")
        return Election(evaluator, self.committee, self.pick, by_margin, self.probability)

    def _adopt(self, committee: Committee) -> None:
        """Set the fitted attributes that describe what predicts."""
        self.committee_, self.votes_, self.model_, self.held_out_ = committee
        self.best_ = committee.members[0]

    def _check_settings(self) -> None:
        size = self.population_size
        check_scalar(size, "population_size", Integral, min_val=2, max_val=MAX_POPULATION)
        for name, least in ("n_generations", 0), ("committee", 1):
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        if self.max_evaluations is not None:
            check_scalar(self.max_evaluations, "max_evaluations", Integral, min_val=1)
        for name in "survival_rate", "crossover_rate":
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1)
        if self.pick is not None and not callable(self.pick):
            raise ValueError(f"pick must be a function of the front; got {self.pick!r}")
        check_false_rejection(self.false_rejection)
        resolve("strategies", self.strategy)

    def _operators(self) -> Operators:
        listed = isinstance(self.initializer, list | tuple)
        warm = list(self.initializer) if listed else []
        if not all(isinstance(one, Individual) for one in warm):
            raise ValueError("an initializer that is a list must hold individuals")
        return Operators(
            Part("initializers", "every-niche" if listed else self.initializer),
            Part("selection", self.selection),
            None if self.crossover is None else Part("crossover", self.crossover),
            None if self.mutation is None else Part("mutation", self.mutation),
            getattr(self, "population_", warm) if self.warm_start else warm,
        )

    def _search(self, election: Election, operators: Operators, rng: np.random.Generator) -> Search:
        names = "population_size survival_rate crossover_rate n_generations max_evaluations"
        settings = {name: getattr(self, name) for name in names.split()}
        strategy = deepcopy(resolve("strategies", self.strategy))
        return Search(election.evaluator, strategy, operators, election, rng=rng, **settings)

    def _fingerprint(self, weighted: bool, data: dict[str, Any]) -> dict[str, str]:
        """Describe the settings and data that must be unchanged for a checkpoint to resume."""
        marks = {
            name: describe(value)
            for name, value in self.get_params(False).items()
            if name not in FREE
        }
        marks["weighted"] = str(weighted)
        for name, values in data.items():
            arrays = values if name.startswith("X") else [values]
            marks[f"the data {name}"] = "None" if values is None else digest(arrays)
        return marks


def _holds_images(X: Any) -> bool:
    shape = checked_with_layout(X)[1].shape
    return len(shape) > 1 and image_shape(shape) is not None


def _is_search(n_components: Any) -> bool:
    return isinstance(n_components, str) and n_components == "search"


def generator(random_state: Any) -> np.random.Generator:
    """A private generator, whichever way scikit-learn or NumPy users give `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif isinstance(random_state, np.random.Generator):
        random_state = random_state.integers(2**31)
    elif random_state is not None:
        check_scalar(random_state, "random_state", Integral, min_val=0)
    return np.random.default_rng(random_state)
