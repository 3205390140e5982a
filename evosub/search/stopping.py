"""Callbacks that end a search early. A callback's true result is recorded as the reason."""

from dataclasses import dataclass

from evosub.search.loop import Search


@dataclass(frozen=True)
class Plateau:
    """A callback that stops a search once its best fitness no longer rises.

    Parameters
    ----------
    patience : int, default=10
        The number of generations to look back over.
    tolerance : float, default=0.0
        The search stops if the best fitness has risen by at most this much in that time.

    Examples
    --------
    >>> from evosub import EvolvedSubspaceClassifier, Plateau, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> model = EvolvedSubspaceClassifier.paper(population_size=4, random_state=0)
    >>> model.set_params(callbacks=Plateau(2)).fit(train.sets, train.labels).stop_reason_
    'plateau'
    """

    patience: int = 10
    tolerance: float = 0.0

    def __call__(self, search: Search) -> str | None:
        if search.generation < self.patience:
            return None
        gain = search.history[-1]["best"] - search.history[-1 - self.patience]["best"]
        return "plateau" if gain <= self.tolerance else None


@dataclass(frozen=True)
class TimeBudget:
    """A callback that stops a search after the generation in which its time runs out.

    Parameters
    ----------
    seconds : float
        The time that the generations may take.

    Examples
    --------
    >>> from evosub import EvolvedSubspaceClassifier, TimeBudget, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> model = EvolvedSubspaceClassifier.paper(population_size=4, random_state=0)
    >>> model.set_params(callbacks=TimeBudget(0)).fit(train.sets, train.labels).stop_reason_
    'time'
    """

    seconds: float

    def __call__(self, search: Search) -> str | None:
        return "time" if search.seconds >= self.seconds else None


@dataclass(frozen=True)
class EvaluationBudget:
    """A callback that stops a search once it has scored enough distinct candidates.

    It lets the generation finish. For an exact count, use the estimator's `max_evaluations`.

    Parameters
    ----------
    evaluations : int
        The number of distinct candidates.

    Examples
    --------
    >>> from evosub import EvaluationBudget, EvolvedSubspaceClassifier, load_digit_sets
    >>> train, _ = load_digit_sets()
    >>> model = EvolvedSubspaceClassifier.paper(population_size=4, random_state=0)
    >>> model.set_params(callbacks=EvaluationBudget(2)).fit(train.sets, train.labels).stop_reason_
    'evaluations'
    """

    evaluations: int

    def __call__(self, search: Search) -> str | None:
        return "evaluations" if search.history[-1]["evaluations"] >= self.evaluations else None
