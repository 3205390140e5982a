"""The classifier that needs no settings: a preset of the search, with calibrated probabilities."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from evosub.estimators.base import SetClassifier
from evosub.estimators.choices import choices
from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.estimators.features import EachVector
from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.kinds import MAX_CHANNELS, are_images
from evosub.geometry.sets import Array
from evosub.model.atomic import PathLike
from evosub.search.arguments import named
from evosub.search.fingerprints import describe
from evosub.search.individual import AS_GIVEN
from evosub.search.parts import resolve

PRESET: dict[str, Any] = {
    "weighted": True,
    "probability": True,
    "n_components": 12,
    "seeds": ("ridge-within", "ridge-vectors"),
}
RULES = ("nearest", "discriminant")


class AutoSubspaceClassifier(SetClassifier):
    """Classify sets of vectors, and choose how to describe and compare them automatically.

    Start here if you want the most accurate classifier. One sample is a whole *set*, such as the
    photos of one object or the rows of one sensor log. A search tries candidates that differ in
    their *feature map* (what is computed from each image or row), in how much each direction of
    those features counts, and in their *rule* (how similarities to the training sets become class
    scores). It scores them on held-out training sets. A few candidates then vote as a committee,
    and their votes are calibrated into probabilities.

    Parameters
    ----------
    features : dict, default=None
        The feature maps to choose from, by name. Each value is a registered name, a feature map, an
        `EachVector`, a scikit-learn transformer, or None for the features as given. By default
        images get maps of edges, textures, pixels and colours, and other data gets maps of short
        windows of the sequence and of its single vectors. Flat vectors whose values look like
        those of square images get both kinds.
    network : str or path-like, default=None
        Also use the embeddings of this pretrained network: a name on the Hugging Face hub, or a
        folder. It needs the ``network`` extra. It is unused unless the sets are images with a
        height and a width, so flattened images do not count.
    rules : sequence, default=("nearest", "discriminant")
        The rules to choose from, as registered names or objects.
    strategy : str or object, default=None
        How to search, as in `EvolvedSubspaceClassifier`. None means the genetic algorithm.
    max_evaluations : int, default=None
        How many candidates are scored. None means about 140, and 12 is a quick setting.
    search : EvolvedSubspaceClassifier, default=None
        Further settings for the search. Those that differ from the defaults of
        `EvolvedSubspaceClassifier` are used.
    threshold : float, default=None
        `predict` rejects a set whose highest probability is below this.
    false_rejection : float, default=None
        Make `predict` reject sets that resemble no known class. The value is the share of the known
        classes' sets that you are willing to lose with them, such as 0.05.
    reject_label : object, default=None
        The label of a rejected set. None means -1, or "rejected" if the labels are text.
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
    choices_ : list of dict
        A row for each feature map and rule, those with the most votes first. It has the keys
        "features", "rule", "weight" (the share of the votes) and "description" (in words).
    model_ : Model
        The committee that predicts.
    search_ : EvolvedSubspaceClassifier
        The fitted search. A model file does not keep it.
    history_, n_evaluations_, stop_reason_
        As in `EvolvedSubspaceClassifier`.

    See Also
    --------
    EvolvedSubspaceClassifier : The same search, with all of its settings open.
    MutualSubspaceClassifier : The classic method, which needs no search.

    References
    ----------
    Gatto, B. B., Mollinetti, M. A. F., dos Santos, E. M., Koerich, A. L. and da Silva Junior, W. S.
    (2024). "A Novel Genetic Algorithm Approach for Discriminative Subspace Optimization". In
    Brazilian Conference on Intelligent Systems, pages 64-79. Springer.

    Examples
    --------
    >>> from evosub import AutoSubspaceClassifier, load_digit_sets
    >>> train, test = load_digit_sets()
    >>> model = AutoSubspaceClassifier(max_evaluations=12, random_state=0)
    >>> model.fit(train.sets, train.labels).score(test.sets, test.labels) > 0.8
    True
    >>> model.predict_proba(test.sets[:3]).shape
    (3, 10)
    """

    # Under metadata routing, meta-estimators pass groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        features: Mapping[str, Any] | None = None,
        network: PathLike | None = None,
        rules: Sequence[str] = RULES,
        strategy: Any = None,
        max_evaluations: int | None = None,
        search: EvolvedSubspaceClassifier | None = None,
        threshold: float | None = None,
        false_rejection: float | None = None,
        reject_label: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.features = features
        self.network = network
        self.rules = rules
        self.strategy = strategy
        self.max_evaluations = max_evaluations
        self.search = search
        self.threshold = threshold
        self.false_rejection = false_rejection
        self.reject_label = reject_label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: Iterable[Array], y: Any, *, groups: Any = None, names: Sequence[str] | None = None
    ) -> Self:
        """Run the search, choose the committee and calibrate it, using these sets alone.

        Parameters
        ----------
        X : sequence of arrays
            The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels
            last if there are any. Their lengths may differ.
        y : array-like of shape (n_sets,)
            The label of each set: numbers or text.
        groups : array-like of shape (n_sets,), default=None
            Sets with the same value, such as the recordings of one person, are held out together.
        names : sequence of str, default=None
            A name for each set, which `kneighbors` reports.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = list(X) if isinstance(X, Iterator) else X
        settings = self._settings(checked_for_fit(X, y)[0])
        search = EvolvedSubspaceClassifier(**settings).fit(X, y, groups=groups, names=names)
        self.model_ = search.model_
        self.choices_ = choices(search, list(named("rules", search.rules)))
        self.history_, self.n_evaluations_ = search.history_, search.n_evaluations_
        self.stop_reason_, self.search_ = search.stop_reason_, search
        return self

    def predict_proba(self, X: Iterable[Array]) -> Array:
        """Estimate the probability of each class, as calibrated on held-out training sets.

        Parameters
        ----------
        X : sequence of arrays
            The sets, with vectors of the same shape as in `fit`.

        Returns
        -------
        ndarray of shape (n_sets, n_classes)
            The columns are in the order of `classes_`.
        """
        return self.class_scores(X)

    def _settings(self, sets: list[Array]) -> dict[str, Any]:
        """The preset, overridden by what `search` changes and then by this estimator's settings."""
        own = _changed(self)
        shared = own.keys() & EvolvedSubspaceClassifier().get_params().keys() - {
            "threshold",
            "reject_label",
        }
        settings = PRESET | {"rules": RULES, "features": _default_features(sets)}
        settings |= {} if self.search is None else _changed(self.search)
        settings |= {name: own[name] for name in shared}
        # The "committee" selection goes by margins, so it suits only the default fitness.
        if "fitness" not in settings:
            settings.setdefault("selection", "committee")
        if isinstance(settings["features"], Mapping):
            settings["features"] = {k: _as_map(part) for k, part in settings["features"].items()}
            if self.network is not None and sets[0].ndim > 2 and are_images(sets):
                network = _plugin("network", name=str(self.network), _verbose=self.verbose)
                settings["features"] = {"network": network, **settings["features"]}
        return settings


def _changed(estimator: Any) -> dict[str, Any]:
    """The settings that differ from the defaults."""
    defaults = type(estimator)().get_params(deep=False)
    given = estimator.get_params(deep=False)
    return {
        name: value for name, value in given.items() if describe(value) != describe(defaults[name])
    }


def _as_map(part: Any) -> Any:
    """A scikit-learn transformer works on vectors, so it is wrapped to work on sets."""
    wrap = hasattr(part, "get_params") and not isinstance(part, EachVector)
    return EachVector(part) if wrap else part


def _default_features(sets: list[Array]) -> dict[str, Any]:
    """The feature maps that suit these sets. Flattened images get those for vectors too."""
    features: dict[str, Any] = {}
    shape, images = sets[0].shape[1:], are_images(sets)
    if len(shape) == 1 or not images:
        if math.prod(shape) <= MAX_CHANNELS:
            features["timed windows"] = _plugin("windows")
            features["windows"] = _plugin("windows", order="local")
        else:
            features[AS_GIVEN] = None
        features["single vectors"] = _plugin("windows", order="none")
        features["centred"] = _plugin("centred")
    if images:
        features |= {
            "textures": _plugin("textures"),
            "edges": _plugin("edges"),
            "light": _plugin("light"),
            "edges without lighting": _plugin("edges", cells=8, unlit=True),
            "textures without lighting": _plugin(
                "textures", size=3, n_patterns=12, cells=7, unlit=True
            ),
            "fine textures": _plugin("textures", size=3, n_patterns=24, cells=4),
            "unsigned edges": _plugin("edges", cells=8, orientations=9, signed=False),
            "loose textures": _plugin("textures", size=4, n_patterns=128, cells=1, side=48),
            "pixels": _plugin("pixels"),
        }
    if images and len(shape) == 3 and shape[2] > 1:
        features["colours"] = _plugin("colours")
    return features


def _plugin(kind: str, /, **settings: Any) -> Any:
    return replace(resolve("features", kind), **settings)
