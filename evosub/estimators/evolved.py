"""The classifier whose discriminative space is evolved."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from evosub.atomic import PathLike
from evosub.estimators.base import GalleryClassifier
from evosub.fingerprints import describe, digest
from evosub.geometry.sets import Array, checked_with_layout
from evosub.parallel import one_blas_thread
from evosub.search.checkpoint import checkpointing
from evosub.search.evaluator import Evaluator, check_validation_sets
from evosub.search.loop import Callback, Search
from evosub.search.parts import Part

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
# These do not steer the search, so they may change when it resumes.
FREE = {
    "n_generations",
    "committee",
    "threshold",
    "reject_label",
    "callbacks",
    "checkpoint",
    "n_jobs",
    "verbose",
}


class EvolvedSubspaceClassifier(GalleryClassifier):
    """The nearest-subspace rule in discriminative spaces that a genetic algorithm finds.

    Parameters
    ----------
    seeds : sequence or dict of seeds
        The spaces that individuals take their directions from.
    fitness, initializer, selection, crossover, mutation
        Each, like a seed, is a registered name, an object or a function. The last two may be None.
    population_size, n_generations : int
        The first population is generation 0.
    survival_rate : float
        The share of a population that is selected, to breed and to live on.
    crossover_rate : float
        The chance that two parents are crossed, and not just copied, before mutation.
    committee : int
        The most individuals that vote: the champions of the better half of the niches.
    n_components : "search", sequence of int, int, float or None
        The subspace dimensions that individuals choose from, or one for all of them.
    n_query_components, n_angles, similarity, threshold, reject_label
        As in `MutualSubspaceClassifier`.
    cv : int, scikit-learn splitter or None
        The folds that fitness is measured on. None or a number holds out whole sets, or contiguous
        parts of a class's only set.
    callbacks : callable or sequence of callables
        Each is given the `Search` after each generation. A true result stops it.
    checkpoint : path or None
        Where the search is saved as it goes, and resumed from if the file exists.
    random_state : int, Generator or None
    n_jobs : int or None
        As in joblib. It never changes the result.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    best_ : the fittest Individual
    committee_ : list of the individuals that vote, fittest first
    history_ : list with a dict per generation, ready for ``pandas.DataFrame``
    n_evaluations_ : how many distinct spaces were scored
    stop_reason_ : "n_generations", or what a callback said
    """

    # Under metadata routing, meta-estimators pass groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        seeds: Any = ("ridge", "ridge-leading", "ridge-vectors", "ridge-within"),
        fitness: Any = "margin",
        initializer: Any = "every-niche",
        selection: Any = "niche",
        crossover: Any = "blend",
        mutation: Any = "smooth",
        population_size: int = 32,
        n_generations: int = 6,
        survival_rate: float = 0.4,
        crossover_rate: float = 0.5,
        committee: int = 10,
        n_components: Any = "search",
        n_query_components: float | None = None,
        n_angles: int | None = None,
        similarity: str = "cos4",
        threshold: float | None = None,
        reject_label: Any = None,
        cv: Any = None,
        callbacks: Callback | Sequence[Callback] = (),
        checkpoint: PathLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.seeds = seeds
        self.fitness = fitness
        self.initializer = initializer
        self.selection = selection
        self.crossover = crossover
        self.mutation = mutation
        self.population_size = population_size
        self.n_generations = n_generations
        self.survival_rate = survival_rate
        self.crossover_rate = crossover_rate
        self.committee = committee
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_angles = n_angles
        self.similarity = similarity
        self.threshold = threshold
        self.reject_label = reject_label
        self.cv = cv
        self.callbacks = callbacks
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The search as Gatto et al. (2024) published it; keywords override its settings."""
        return cls(**(PAPER | overrides))

    def fit(
        self,
        X: Iterable[Array],
        y: Any,
        *,
        groups: Any = None,
        X_val: Iterable[Array] | None = None,
        y_val: Any = None,
    ) -> Self:
        """Evolve spaces for the sets in X.

        Sets that share one of `groups` stay on one side of each fold. With `X_val` and `y_val`,
        fitness is measured on those sets instead of on folds.
        """
        with self._fitted(X, y, groups=groups, X_val=X_val, y_val=y_val):
            return self

    @property
    def space_(self) -> Array:
        """The best individual's weighted columns, (n_features, n_directions), built on request."""
        return self.best_.matrix

    def evaluator(self, X: Iterable[Array], y: Any, **validation: Any) -> Evaluator:
        """The evaluator that `fit`, given the same arguments, searches with."""
        names = "seeds fitness n_components n_query_components n_angles similarity cv n_jobs"
        return Evaluator(
            X, y, **{name: getattr(self, name) for name in names.split()}, **validation
        )

    @contextmanager
    def _fitted(self, X: Any, y: Any, **validation: Any) -> Iterator[Search]:
        """Fit, and give the finished search while its workers still have the data."""
        sets, layout = checked_with_layout(X)
        if validation.get("X_val") is not None:
            validation["X_val"] = check_validation_sets(validation["X_val"], layout)
        with one_blas_thread(), ExitStack() as stack:
            search = self._search(sets, y, validation)
            callbacks = [self.callbacks] if callable(self.callbacks) else [*(self.callbacks or ())]
            if self.checkpoint is not None:
                settings = self._fingerprint({"X": sets, "y": y} | validation)
                callbacks.insert(
                    0, stack.enter_context(checkpointing(search, self.checkpoint, settings))
                )
                if search.generation > self.n_generations:
                    raise ValueError(
                        f"{self.checkpoint} is already at generation {search.generation}"
                    )
            if self.verbose:
                bar = stack.enter_context(
                    tqdm(total=self.n_generations, unit="generation", leave=False)
                )
                callbacks.append(lambda search: bar.update(search.generation - bar.n) and None)
            evaluator = search.evaluator
            stack.enter_context(evaluator.workers)
            reason, ranking = search.run(self.n_generations, callbacks), search.ranking
            if not ranking:
                raise ValueError(f"{evaluator.judge.fitness.name} gave NaN for every individual")
            self.committee_ = ranking[: min(self.committee, -(-len(ranking) // 2))]
            self.best_, self.stop_reason_ = ranking[0], reason
            self.history_, self.n_evaluations_ = list(search.history), len(evaluator.cache)
            self.gallery_ = evaluator.gallery(self.committee_)
            self.classes_, self.layout_ = evaluator.classes, layout
            yield search

    def _search(self, sets: list[Array], y: Any, validation: dict[str, Any]) -> Search:
        check_scalar(
            self.population_size, "population_size", Integral, min_val=2, max_val=MAX_POPULATION
        )
        for name, least in ("n_generations", 0), ("committee", 1):
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        for name in "survival_rate", "crossover_rate":
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1)
        return Search(
            initializer=Part("initializers", self.initializer),
            selection=Part("selection", self.selection),
            crossover=None if self.crossover is None else Part("crossover", self.crossover),
            mutation=None if self.mutation is None else Part("mutation", self.mutation),
            population_size=self.population_size,
            survival_rate=self.survival_rate,
            crossover_rate=self.crossover_rate,
            rng=generator(self.random_state),
            evaluator=self.evaluator(sets, y, **validation),
        )

    def _fingerprint(self, data: dict[str, Any]) -> dict[str, str]:
        """What must be the same for a checkpoint to resume."""
        marks = {
            name: describe(value)
            for name, value in self.get_params(False).items()
            if name not in FREE
        }
        for name, values in data.items():
            arrays = values if name.startswith("X") else [values]
            marks[f"the data {name}"] = "None" if values is None else digest(arrays)
        return marks


def generator(random_state: Any) -> np.random.Generator:
    """A private generator, whichever way scikit-learn or NumPy users give `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif isinstance(random_state, np.random.Generator):
        random_state = random_state.integers(2**31)
    elif random_state is not None:
        check_scalar(random_state, "random_state", Integral, min_val=0)
    return np.random.default_rng(random_state)
