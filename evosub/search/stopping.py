"""Callbacks that end a search early. A callback's true result is recorded as the reason."""

from dataclasses import dataclass

from evosub.search.loop import Search


@dataclass(frozen=True)
class Plateau:
    """Stop once `patience` generations have raised the best fitness by at most `tolerance`."""

    patience: int = 10
    tolerance: float = 0.0

    def __call__(self, search: Search) -> str | None:
        if search.generation < self.patience:
            return None
        gain = search.history[-1]["best"] - search.history[-1 - self.patience]["best"]
        return "plateau" if gain <= self.tolerance else None


@dataclass(frozen=True)
class TimeBudget:
    """Stop after the generation in which the search's time passes `seconds`."""

    seconds: float

    def __call__(self, search: Search) -> str | None:
        return "time" if search.seconds >= self.seconds else None


@dataclass(frozen=True)
class EvaluationBudget:
    """Stop after the generation in which the number of distinct spaces reaches `evaluations`."""

    evaluations: int

    def __call__(self, search: Search) -> str | None:
        return "evaluations" if search.history[-1]["evaluations"] >= self.evaluations else None
