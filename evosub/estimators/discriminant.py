"""The discriminant rule as a classifier of its own."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, ClassVar, Self

from sklearn.base import clone
from sklearn.utils import check_scalar
from sklearn.utils.validation import has_fit_parameter

from evosub.estimators.base import GalleryClassifier
from evosub.estimators.mutual import MutualSubspaceClassifier
from evosub.geometry.gallery import ALPHA
from evosub.geometry.sets import Array


class DiscriminantSubspaceClassifier(GalleryClassifier):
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
        alpha: float = ALPHA,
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
        if not isinstance(base, GalleryClassifier):
            raise ValueError(f"estimator must be a mutual or an evolved classifier; got {base!r}")
        if has_fit_parameter(base, "groups"):
            params["groups"] = groups
        base.fit(X, y, **params)
        self.gallery_ = base.gallery_.with_discriminant(self.alpha)
        self.classes_, self.layout_ = base.classes_, base.layout_
        return self
