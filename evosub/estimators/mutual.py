"""The mutual subspace method, alone or in a fixed discriminative space."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

from evosub.estimators.base import SetClassifier
from evosub.geometry.bookkeeping import checked_for_fit
from evosub.geometry.sets import Array, flatten
from evosub.geometry.similarity import Similarity, check_measure
from evosub.geometry.spaces import Space
from evosub.geometry.subspaces import check_dimensions, decompose
from evosub.geometry.training import Training
from evosub.model.model import Gallery, Member, Model
from evosub.model.roster import check_names, pictures_of
from evosub.search.labels import check_labels
from evosub.search.parts import Part, resolve


class MutualSubspaceClassifier(SetClassifier):
    """The mutual subspace method (MSM): a set gets the label of the most similar training set.

    Each set is summarised by its *subspace*: the span of its leading principal components, computed
    without centring. Two subspaces are compared by the *canonical angles* between them, which
    extend the angle between two lines to more dimensions.

    Parameters
    ----------
    n_components : int or float, default=None
        The dimension of a training set's subspace. A float is the share of the set's energy (its
        sum of squares) to keep. None means 10, or a quarter of the features if that is less.
    n_query_components : int or float, default=None
        The same for the sets to classify. None means `n_components`.
    n_angles : int, default=None
        How many of the smallest canonical angles count. None means all.
    similarity : {"cos2", "cos4", "angle"}, default="cos2"
        The mean of the angles' cos² or cos⁴, or 1 minus their mean as a share of a right angle.
    space : str, callable, Space or ndarray of shape (n_features, n_directions), default=None
        A discriminative space, into which the subspaces are projected before they are compared.
        "omsm" gives the orthogonal MSM, and "gds" the generalised difference subspace. Any other
        seed (a function that fits a space) works too, as does a matrix of weighted columns.
    threshold : float, default=None
        `predict` rejects a sample whose best score is below this. None rejects nothing.
    reject_label : object, default=None
        The label of a rejected sample. None means -1, or "rejected" if the labels are text.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    model_ : Model
        The fitted model, which makes the predictions.

    See Also
    --------
    AutoSubspaceClassifier : Chooses these settings, and the features, for you.
    SubspaceClassifier : Classifies single vectors.

    References
    ----------
    Gatto, B. B., Mollinetti, M. A. F., dos Santos, E. M., Koerich, A. L. and da Silva Junior, W. S.
    (2024). "A Novel Genetic Algorithm Approach for Discriminative Subspace Optimization". In
    Brazilian Conference on Intelligent Systems, pages 64-79. Springer.

    Examples
    --------
    >>> from evosub import MutualSubspaceClassifier
    >>> planes = [[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0, 1]]]
    >>> model = MutualSubspaceClassifier(n_components=2).fit(planes, ["xy", "yz"])
    >>> model.predict([[[0, 1, 1], [0, 1, -1]]]).tolist()
    ['yz']
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        n_query_components: float | None = None,
        n_angles: int | None = None,
        similarity: str = "cos2",
        space: Any = None,
        threshold: float | None = None,
        reject_label: Any = None,
    ) -> None:
        self.n_components = n_components
        self.n_query_components = n_query_components
        self.n_angles = n_angles
        self.similarity = similarity
        self.space = space
        self.threshold = threshold
        self.reject_label = reject_label

    def fit(self, X: Iterable[Array], y: Any, *, names: Sequence[str] | None = None) -> Self:
        """Find each set's subspace, and fit `space` to those subspaces.

        Parameters
        ----------
        X : sequence of arrays
            The sets. Each is (n_vectors, n_features) or (n_images, height, width), with channels
            last if there are any. Their lengths may differ.
        y : array-like of shape (n_sets,)
            The label of each set: numbers or text.
        names : sequence of str, default=None
            A name for each set, which `kneighbors` reports.

        Returns
        -------
        self
            The fitted estimator.
        """
        sets, layout = checked_for_fit(X, y)
        names, pictures, sets = check_names(names, len(sets)), pictures_of(sets), flatten(sets)
        classes, labels = check_labels(y, len(sets))
        n_features = sets[0].shape[1]
        check_measure(self.n_angles, self.similarity)
        k, query_k = check_dimensions(self.n_components, self.n_query_components, n_features)
        (bases, energies), check = decompose(sets, k), partial(Space.of, n_features=n_features)
        if self.space is None:
            space = Space.everything(n_features)
        elif isinstance(self.space, str) or callable(self.space):
            space = Part("seeds", self.space)(Training(sets, labels, bases), then=check)
        else:
            space = check(self.space)
        if not space.rest:
            space = Space(
                space.directions[:, space.weights != 0], space.weights[space.weights != 0]
            )
        n_directions = n_features if space.rest else min(n_features, len(space.weights))
        if bases.any(2).sum(1).min() >= n_directions:
            raise ValueError(
                f"every subspace fills the whole space of {n_directions} directions, so they are "
                "all the same; lower n_components, or use AutoSubspaceClassifier"
            )
        how = Similarity(space.metric, n_angles=self.n_angles, measure=self.similarity)
        gallery = Gallery(None, space.directions, query_k, bases, energies, n_components=k)
        member = Member(gallery, how, resolve("rules", "nearest"))
        self.model_ = Model([member], classes, labels, layout, names=names, pictures=pictures)
        self.weights_, self.rest_ = space.weights, space.rest
        return self

    @property
    def space_(self) -> Array:
        """The fitted space as weighted columns, (n_features, n_directions)."""
        return Space(self.model_.members[0].gallery.directions, self.weights_, self.rest_).matrix
