"""One call for the best classifier: a blend of feature maps and decision rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from tqdm.auto import tqdm

from evosub.estimators.base import SetClassifier
from evosub.estimators.evolved import EvolvedSubspaceClassifier, generator
from evosub.estimators.features import HOG, EachVector, GaussianFeatures, Gradients, image_shape
from evosub.geometry.gallery import Gallery
from evosub.geometry.sets import Array, check_labels, checked_with_layout
from evosub.parallel import one_blas_thread
from evosub.search.judge import RULES
from evosub.search.outcome import Outcome, separation

SHARPNESS = 8  # a candidate 10% behind the best one gets 45% of its weight
LEAST_WEIGHT = 0.03
MAX_DISCRIMINANT_SETS = 2000


@dataclass(eq=False)
class Member:
    """One feature map with one rule. `gain` turns its scores into its share of the logits."""

    features: str
    gallery: Gallery
    gain: float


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
        rules: Sequence[str] = RULES,
        search: EvolvedSubspaceClassifier | None = None,
        threshold: float | None = None,
        reject_label: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.features = features
        self.rules = rules
        self.search = search
        self.threshold = threshold
        self.reject_label = reject_label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @one_blas_thread()
    def fit(self, X: Iterable[Array], y: Any, *, groups: Any = None) -> Self:
        """Search, choose and calibrate on X alone. Each of `groups` stays on one side of a fold."""
        template = EvolvedSubspaceClassifier() if self.search is None else self.search
        rng = generator(template.random_state if self.random_state is None else self.random_state)
        sets, layout = checked_with_layout(X)
        classes, labels = check_labels(y, len(sets))
        rules = [self.rules] if isinstance(self.rules, str) else list(self.rules)
        if not rules or not set(rules) <= set(RULES):
            raise ValueError(f"rules must be among {', '.join(RULES)}; got {self.rules!r}")
        if len(sets) > MAX_DISCRIMINANT_SETS and "nearest" in rules:
            rules = ["nearest"]
        features = _default_features(sets[0].shape[1:]) if self.features is None else self.features
        if not isinstance(features, Mapping) or not features:
            raise ValueError(f"features must be a dict of names to transformers; got {features!r}")
        maps, candidates, n_evaluations = {}, [], 0
        for i, name in enumerate(tqdm(features, unit="map", leave=False, disable=not self.verbose)):
            if (part := features[name]) is not None:
                part = part if isinstance(part, EachVector) else EachVector(part)
                maps[name] = clone(part).fit(sets)
            search = clone(template).set_params(
                random_state=int(rng.integers(2**31)),
                checkpoint=template.checkpoint and f"{template.checkpoint}.{i}",
                n_jobs=template.n_jobs if self.n_jobs is None else self.n_jobs,
                verbose=self.verbose,
            )
            mapped = maps[name].transform(sets) if name in maps else sets
            found = _candidates(search, mapped, classes[labels], groups, rules)
            candidates += [(name, *candidate) for candidate in found]
            n_evaluations += search.n_evaluations_
        names, used_rules, galleries, outcomes = zip(*candidates)
        weights = _weights(outcomes)
        gains = weights / [outcome.spread for outcome in outcomes]
        blend = np.tensordot(gains, [outcome.scores for outcome in outcomes], 1)
        gains *= _inverse_temperature(replace(outcomes[0], scores=blend))
        self.members_ = [
            Member(name, gallery.with_discriminant() if rule == "discriminant" else gallery, gain)
            for name, rule, gallery, gain in zip(names, used_rules, galleries, gains)
            if gain
        ]
        self.maps_ = {one.features: maps.get(one.features) for one in self.members_}
        self.choices_ = [
            {"features": names[i], "rule": used_rules[i], "weight": float(weights[i])}
            for i in np.argsort(-weights, kind="stable")
        ]
        self.n_evaluations_ = n_evaluations
        self.classes_, self.layout_ = classes, layout
        return self

    def class_scores(self, X: Iterable[Array]) -> Array:
        """The same as `predict_proba`."""
        return self.predict_proba(X)

    def predict_proba(self, X: Iterable[Array]) -> Array:
        """Probabilities, (n_sets, n_classes), calibrated on the held-out sets of the folds."""
        sets = self._check_queries(X)
        logits = np.zeros((len(sets), len(self.classes_)))
        for name, transformer in self.maps_.items():
            mapped = sets if transformer is None else transformer.transform(sets)
            for member in self.members_:
                if member.features == name:
                    logits += member.gain * member.gallery.scores(mapped)
        return softmax(logits, axis=1)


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


def _candidates(
    estimator: EvolvedSubspaceClassifier, sets: list[Array], y: Array, groups: Any, rules: list[str]
) -> Iterator[tuple[str, Gallery, Outcome]]:
    """Run one search. Each rule then gets the champions that suit it, and their joint outcome."""
    with estimator._fitted(sets, y, groups=groups) as search:
        champions, size = search.ranking, len(estimator.committee_)
        for rule in rules:
            outcomes = search.evaluator.outcomes(champions, rule)
            best = np.argsort([-one.separation for one in outcomes], kind="stable")[:size]
            members = [champions[i] for i in best]
            gallery = search.evaluator.gallery(members)
            recipes = [*map(search.evaluator.recipe, members)]
            yield rule, gallery, search.evaluator.judge.joint_outcome(recipes, gallery.shares, rule)


def _weights(outcomes: Sequence[Outcome]) -> Array:
    """By the separation of the harder half of the sets: easy ones decide no candidate's errors."""
    n_hard = max(10, len(outcomes[0].targets) // 2)
    separations = np.array([separation(np.sort(one.margins)[:n_hard]) for one in outcomes])
    weights = softmax(SHARPNESS * separations / max(1, separations.max()))
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    return weights / weights.sum()


def _inverse_temperature(outcome: Outcome) -> float:
    """The factor on the scores that fits the held-out labels best.

    As in Platt scaling, the targets stop short of certainty, which few sets cannot justify.
    """
    n, n_classes = outcome.scores.shape
    targets = np.where(outcome.one_hot, n + 1, 1 / (n_classes - 1)) / (n + 2)

    def loss(exponent: float) -> float:
        return -float((targets * log_softmax(np.exp(exponent) * outcome.scores, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))
