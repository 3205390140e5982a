"""Predicting with a model as the command line does, with a row of results for each set.

Importing scikit-learn is slow, so most model files are opened here without it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evosub.files.options import composed
from evosub.geometry.sets import Array, SetError
from evosub.model.model import Model
from evosub.model.schema import read_predictor

Tag = TypeVar("Tag")
_BATCH_SETS, _BATCH_NUMBERS = 64, 10**6


class Verdict(NamedTuple):
    """What a model finds for one set.

    `scores` has a value for each class, and `similarity` one for each training set. `familiarity`
    is higher the more the set resembles the known classes. The last two are None unless the
    predictor's settings need them.
    """

    scores: Array
    familiarity: float | None
    similarity: Array | None
    rejected: bool


@dataclass
class Predictor:
    """A `Model`, with the settings that turn its scores into labels and rows.

    `preprocessing` has the options for reading files, and `steps` has a pipeline's steps before the
    classifier, if there are any. A row lists the `top` best classes and nearest training sets.
    """

    model: Model
    preprocessing: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    false_rejection: float | None = None
    steps: Any = None
    top: int = 0

    @property
    def classes(self) -> list[Any]:
        return [composed(c) if isinstance(c, str) else c for c in self.model.classes.tolist()]

    @property
    def rejects(self) -> bool:
        return self.threshold is not None or self.false_rejection is not None

    def verdicts(
        self, sets: Iterable[tuple[Tag, Array | None]], name: Callable[[Tag], str]
    ) -> Iterator[tuple[Tag, Verdict | None]]:
        """Classify a stream of sets a batch at a time, so that they need not all be in memory.

        Each set comes with a tag, which is handed back with its verdict. `name` turns a tag into
        words for an error message. A blank set is given as None, and its verdict is None.
        """
        least = None
        if self.false_rejection is not None:
            least = self.model.least_familiarity(self.false_rejection)
        for batch in _batches(sets):
            filled = [(tag, vectors) for tag, vectors in batch if vectors is not None]
            try:
                found = iter(self._judge([vectors for _, vectors in filled], least))
            except SetError as error:
                names = [name(tag) for tag, _ in filled]
                raise ValueError(error.naming(names.__getitem__)) from error
            yield from ((tag, None if one is None else next(found)) for tag, one in batch)

    def columns(self, verdict: Verdict | None) -> dict[str, Any]:
        """Turn a verdict into a row. A blank set gets the same columns, with empty values."""
        scores = np.zeros(len(self.model.classes)) if verdict is None else verdict.scores
        order, classes = np.argsort(-scores, kind="stable"), self.classes
        rejected = verdict is not None and verdict.rejected
        row = {"label": None if rejected else classes[order[0]], "score": _rounded(scores.max())}
        if self.rejects:
            row["rejected"] = rejected
        if self.false_rejection is not None:
            row["familiarity"] = verdict and _rounded(verdict.familiarity)
        for rank, number in enumerate(order[: self.top], 1):
            row |= {f"class_{rank}": classes[number], f"score_{rank}": _rounded(scores[number])}
        if self.top:
            similarity = np.zeros(len(self.model.labels)) if verdict is None else verdict.similarity
            assert similarity is not None
            for rank, number in enumerate(np.argsort(-similarity, kind="stable")[: self.top], 1):
                row[f"nearest_{rank}"] = self._training_name(number)
        if verdict is None:
            return {key: False if key == "rejected" else None for key in row}
        return row

    def _training_name(self, number: int) -> str:
        if self.model.names is None:
            return f"set {number} ({self.model.classes[self.model.labels[number]]})"
        return str(self.model.names[number])

    def _judge(self, sets: list[Array], least: float | None) -> list[Verdict]:
        """Classify a batch. A set is rejected if its familiarity is below `least`."""
        if not sets:
            return []
        sets = sets if self.steps is None else self.steps.transform(sets)
        familiarity: Any = [None] * len(sets)
        similarity: Any = [None] * len(sets)
        # A model that was trained on pieces of recordings takes a label to hold throughout.
        mixed = bool(self.preprocessing.get("set_size"))
        if self.top or least is not None:
            scores, familiarity, similarity = self.model.assess(sets, mixed)
        else:
            scores = self.model.scores(sets, mixed)
        rejected = np.zeros(len(sets), bool)
        if self.threshold is not None:
            rejected |= scores.max(1) < self.threshold
        if least is not None:
            rejected |= familiarity < least
        return [*map(Verdict, scores, familiarity, similarity, rejected.tolist())]


def open_predictor(model: Any) -> Predictor:
    """Make a predictor from a fitted estimator or from the path of a model file.

    A file is loaded as an estimator only if `read_predictor` cannot do without scikit-learn.
    """
    what = "the model"
    if isinstance(model, str | os.PathLike):
        if found := read_predictor(model):
            return Predictor(found[0], found[2], found[1]["threshold"], found[1]["false_rejection"])
        from evosub.saving.models import load_model

        what, model = os.fspath(model), load_model(model)
    steps, classifier = split_steps(model, what)
    threshold, false_rejection = classifier.threshold, getattr(classifier, "false_rejection", None)
    preprocessing = getattr(model, "preprocessing_", {})
    return Predictor(classifier.model_, preprocessing, threshold, false_rejection, steps)


def split_steps(model: Any, what: str) -> tuple[Any, Any]:
    """Return a Pipeline's earlier steps, or None, and the classifier of sets that ends it."""
    from sklearn.utils.validation import check_is_fitted

    model = getattr(model, "best_estimator_", model)
    *steps, classifier = [step for _, step in getattr(model, "steps", [("", model)])]
    check_is_fitted(classifier)
    if not hasattr(classifier, "model_"):
        raise ValueError(f"{what} classifies single vectors, not sets; use its predict in Python")
    return model[:-1] if steps else None, classifier


def _batches(sets: Iterable[tuple[Tag, Array | None]]) -> Iterator[list[tuple[Tag, Array | None]]]:
    batch, n_numbers = [], 0
    for tag, vectors in sets:
        batch.append((tag, vectors))
        n_numbers += 0 if vectors is None else vectors.size
        if len(batch) == _BATCH_SETS or n_numbers >= _BATCH_NUMBERS:
            yield batch
            batch, n_numbers = [], 0
    yield batch


def _rounded(value: Any) -> float:
    return round(float(value), 6)
