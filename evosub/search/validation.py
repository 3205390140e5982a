"""Cross-validating a classifier that does not search."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone

from evosub.geometry.sets import Array, check_sets
from evosub.model.accuracy import summary
from evosub.model.held_out import HeldOut
from evosub.search import estimate, folds
from evosub.search.copies import find_copies, joined


def cross_validated(fitted: Any, X: Iterable[Array], groups: Any = None) -> dict[str, Any] | None:
    """Return the `validation_` of an estimator that was fitted on X, or None if it has no folds."""
    model, sets = fitted.model_, check_sets(X)
    labels, results = model.labels, []
    copies = find_copies(sets, labels)
    together = joined(copies) if groups is None else joined(copies, groups)
    made = folds.splits(sets, labels, None, groups, copies)
    for plan in estimate.whole_plans(sets, labels, len(sets), made, together):
        (references, queries), known = plan.sampled(0), plan.reference_labels[0]
        if len(set(known)) > 1:
            fold = clone(fitted).fit(folds.vectors(sets, references), known)
            votes = np.full((len(queries), len(model.classes)), -np.inf)
            votes[:, fold.classes_] = fold.class_scores(folds.vectors(sets, queries))
            results.append(estimate.result(plan, together, votes, votes[:, :0]))
    return summary(model, HeldOut.joined(results)) if results else None
