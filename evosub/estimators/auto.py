"""One call for the best classifier: a preset of the search, with calibrated probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from evosub.estimators.base import SetClassifier
from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.estimators.features import HOG, EachVector, GaussianFeatures, Gradients, image_shape
from evosub.geometry.sets import Array, checked_with_layout
from evosub.search.arguments import named
from evosub.search.committee import sharpness
from evosub.search.fingerprints import describe

PRESET: dict[str, Any] = {
    "weighted": True,
    "seeds": ("ridge-vectors", "ridge-within"),
    "n_components": 12,
    "population_size": 40,
    "n_generations": 5,
    "committee": 12,
}


class AutoSubspaceClassifier(SetClassifier):
    """Evolves spaces on several feature maps, and blends the maps and rules that validate best.

    Parameters
    ----------
    features : dict of name to transformer, or None
        Each is an `EachVector`, a transformer to wrap in one, or None for the features as given.
        By default: as given and `GaussianFeatures`; and for images, or vectors of square length
        that may be images, signed and unsigned `Gradients` and `HOG`.
    rules : sequence of "nearest" and "discriminant"
        Past 2000 training sets the discriminant is used only if it is the only rule.
    search : EvolvedSubspaceClassifier or None
        The search to run on each map, with this estimator's `random_state` and `n_jobs` if set.
        Its checkpoint becomes one numbered file per map.
    threshold, reject_label
        As in `MutualSubspaceClassifier`, on the probability.
    random_state, n_jobs, verbose
        As in `EvolvedSubspaceClassifier`.

    Attributes
    ----------
    choices_ : list with a dict of features, rule and weight for each candidate, heaviest first
    n_evaluations_ : how many distinct spaces were scored
    """

    # Under metadata routing, meta-estimators pass groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        features: Mapping[str, Any] | None = None,
        rules: Sequence[str] = ("nearest", "discriminant"),
        strategy: Any = None,
        max_evaluations: int | None = None,
        search: EvolvedSubspaceClassifier | None = None,
        threshold: float | None = None,
        reject_label: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.features = features
        self.rules = rules
        self.strategy = strategy
        self.max_evaluations = max_evaluations
        self.search = search
        self.threshold = threshold
        self.reject_label = reject_label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Iterable[Array], y: Any, *, groups: Any = None) -> Self:
        """Search, choose and calibrate on X alone. Each of `groups` stays on one side of a fold."""
        sets, layout = checked_with_layout(X)
        search = EvolvedSubspaceClassifier(**self._settings(layout.shape)).fit(
            sets, y, groups=groups
        )
        self.model_ = replace(search.model_, layout=layout, sharpness=sharpness(search.held_out_))
        self.choices_ = _choices(search)
        self.history_, self.n_evaluations_ = search.history_, search.n_evaluations_
        self.stop_reason_, self.search_ = search.stop_reason_, search
        return self

    def predict_proba(self, X: Iterable[Array]) -> Array:
        """Probabilities, (n_sets, n_classes), calibrated on the held-out sets of the folds."""
        return self.class_scores(X)

    def _settings(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The preset, overridden by what `search` changes and then by this estimator's settings."""
        defaults = EvolvedSubspaceClassifier().get_params(deep=False)
        given = defaults if self.search is None else self.search.get_params(deep=False)
        changed = {k: v for k, v in given.items() if describe(v) != describe(defaults[k])}
        names = [
            "features",
            "rules",
            "strategy",
            "max_evaluations",
            "random_state",
            "n_jobs",
            "verbose",
        ]
        own = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        settings = PRESET | {"features": _default_features(shape)} | changed | own
        if isinstance(settings["features"], Mapping):
            settings["features"] = {k: _as_map(part) for k, part in settings["features"].items()}
        return settings


def _as_map(part: Any) -> Any:
    """A scikit-learn transformer works on vectors, so it is wrapped to work on sets."""
    wrap = hasattr(part, "get_params") and not isinstance(part, EachVector)
    return EachVector(part) if wrap else part


def _choices(search: EvolvedSubspaceClassifier) -> list[dict[str, Any]]:
    rules = list(named("rules", search.rules))
    shares = {(name, rule): 0.0 for name in search.features for rule in rules}
    for one, vote in zip(search.committee_, search.votes_):
        shares[one.pool.features, one.traits.get("rule", rules[0])] += vote / sum(search.votes_)
    rows = [
        {"features": name, "rule": rule, "weight": share} for (name, rule), share in shares.items()
    ]
    return sorted(rows, key=lambda row: -row["weight"])


def _default_features(shape: tuple[int, ...]) -> dict[str, Any]:
    features = {"as given": None, "gaussian": GaussianFeatures()}
    if len(shape) == 1 or not image_shape(shape):  # a table's columns may be in different units
        features["standardised gaussian"] = GaussianFeatures(standardise=True)
    if image_shape(shape):
        features |= {
            "gradients": Gradients(),
            "unsigned gradients": Gradients(8, 9, signed=False),
            "hog": HOG(),
        }
    return features
