"""The discriminant rule as a classifier of its own."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.utils import check_scalar
from sklearn.utils.validation import has_fit_parameter

from evosub.estimators.base import SetClassifier
from evosub.estimators.mutual import MutualSubspaceClassifier
from evosub.geometry.sets import Array
from evosub.search.parts import resolve


class DiscriminantSubspaceClassifier(SetClassifier):
    """Kernel ridge regression on the projection kernel, in place of the nearest subspace.

    The kernel of two subspaces with bases U and V is |UᵀV|² / √(dim U · dim V). The rule pays most
    where classes have several sets. Its time grows with the square of the number of sets.

    Parameters
    ----------
    estimator : MutualSubspaceClassifier, EvolvedSubspaceClassifier or None
        Gives the subspaces and the space. None means plain MSM.
    alpha : float
        The ridge; the kernel's diagonal is 1.
    threshold, reject_label
        As in `MutualSubspaceClassifier`.
    """

    # Under metadata routing, meta-estimators pass groups on without being asked to.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float = 0.05,
        threshold: float | None = None,
        reject_label: Any = None,
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.threshold = threshold
        self.reject_label = reject_label

    def fit(self, X: Iterable[Array], y: Any, *, groups: Any = None, **params: Any) -> Self:
        """Fit a copy of `estimator`, which gets `params`, and then the discriminant."""
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        base = MutualSubspaceClassifier() if self.estimator is None else clone(self.estimator)
        if not isinstance(base, SetClassifier):
            raise ValueError(f"estimator must be a mutual or an evolved classifier; got {base!r}")
        if has_fit_parameter(base, "groups"):
            params["groups"] = groups
        base.fit(X, y, **params)
        rule = replace(resolve("rules", "discriminant"), alpha=self.alpha)
        self.model_ = base.model_.with_rule(rule)
        return self
