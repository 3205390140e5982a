"""One call for the best classifier: a preset of the search, with calibrated probabilities."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from evosub.estimators.base import SetClassifier
from evosub.estimators.choices import choices
from evosub.estimators.evolved import EvolvedSubspaceClassifier
from evosub.estimators.features import EachVector
from evosub.geometry.images import image_shape
from evosub.geometry.sets import Array, checked_with_layout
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
MAX_CHANNELS = 256  # longer vectors are taken for descriptors, and get no windows
RULES = ("nearest", "discriminant")


class AutoSubspaceClassifier(SetClassifier):
    """Evolves the whole representation of the sets, and predicts with a calibrated committee.

    This is a preset of `EvolvedSubspaceClassifier`. Each individual has a feature map with its
    settings, a weighted subspace, a discriminative space and a rule.

    Parameters
    ----------
    features : dict of name to feature map, or None
        The maps that individuals choose from. Each is a registered name, a feature map, an
        `EachVector`, a scikit-learn transformer to wrap in one, or None for the features as given.
        By default images get maps of edges, textures, pixels and colours, and other data gets
        windows of the sequence and its single vectors. Vectors of square length get both kinds.
    network : str, path or None
        Also use the embeddings of this pretrained network: a name on the Hugging Face hub, or a
        folder. It needs the `network` extra, and is unused if the data is not images.
    rules : sequence of rules
        The rules that individuals choose from.
    strategy : name, object or None
        As in `EvolvedSubspaceClassifier`. None means the genetic algorithm.
    max_evaluations : int or None
        How many candidates are scored. None means about 140, and 12 is a quick setting.
    search : EvolvedSubspaceClassifier or None
        Its settings override the preset's, where they differ from its own defaults.
    false_rejection : float or None
        `predict` rejects unfamiliar sets, and with them about this share of the known ones.
    threshold, reject_label
        As in `MutualSubspaceClassifier`, on the probability.
    random_state, n_jobs, verbose
        As in `EvolvedSubspaceClassifier`.

    Attributes
    ----------
    choices_ : list with a dict for each feature map and rule, heaviest first
        Each has `features`, `rule`, its `weight` among the votes, and a `description` in words.
    search_ : the fitted EvolvedSubspaceClassifier, which a model file does not keep
    history_, n_evaluations_, stop_reason_ : those of the search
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
        """Search, choose and calibrate on X alone. Each of `groups` stays on one side of a fold."""
        X = list(X) if isinstance(X, Iterator) else X
        shape = checked_with_layout(X)[1].shape
        search = EvolvedSubspaceClassifier(**self._settings(shape)).fit(
            X, y, groups=groups, names=names
        )
        self.model_ = search.model_
        self.choices_ = choices(search, list(named("rules", search.rules)))
        self.history_, self.n_evaluations_ = search.history_, search.n_evaluations_
        self.stop_reason_, self.search_ = search.stop_reason_, search
        return self

    def predict_proba(self, X: Iterable[Array]) -> Array:
        """Probabilities, (n_sets, n_classes), calibrated on the held-out sets of the folds."""
        return self.class_scores(X)

    def _settings(self, shape: tuple[int, ...]) -> dict[str, Any]:
        """The preset, overridden by what `search` changes and then by this estimator's settings."""
        own = _changed(self)
        shared = own.keys() & EvolvedSubspaceClassifier().get_params().keys() - {
            "threshold",
            "reject_label",
        }
        settings = PRESET | {"rules": RULES, "features": _default_features(shape)}
        settings |= {} if self.search is None else _changed(self.search)
        settings |= {name: own[name] for name in shared}
        if "fitness" not in settings:  # this selection goes by margins, as the default fitness does
            settings.setdefault("selection", "committee")
        if isinstance(settings["features"], Mapping):
            settings["features"] = {k: _as_map(part) for k, part in settings["features"].items()}
            if self.network is not None and len(shape) > 1 and image_shape(shape):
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


def _default_features(shape: tuple[int, ...]) -> dict[str, Any]:
    """The feature maps that suit vectors of this shape. Flat ones may be square images."""
    features: dict[str, Any] = {}
    if len(shape) == 1 or not image_shape(shape):
        if math.prod(shape) <= MAX_CHANNELS:
            features["timed windows"] = _plugin("windows")
            features["windows"] = _plugin("windows", order="local")
        else:
            features[AS_GIVEN] = None
        features["single vectors"] = _plugin("windows", order="none")
        features["centred"] = _plugin("centred")
    if image_shape(shape):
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
    if image_shape(shape) and len(shape) == 3 and shape[2] > 1:
        features["colours"] = _plugin("colours")
    return features


def _plugin(kind: str, /, **settings: Any) -> Any:
    return replace(resolve("features", kind), **settings)
