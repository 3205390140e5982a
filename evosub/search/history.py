"""What a search records of each generation and of each candidate."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from evosub.search.individual import Individual


def summary(population: Sequence[Individual]) -> dict[str, float]:
    """Return a generation's row of the history. Its fitness is that of the first objective."""
    values = [one.fitness.wvalues[0] for one in population]
    finite = [value for value in values if value > -np.inf]
    return {
        "best": max(values),
        "mean": sum(finite) / len(finite) if finite else -np.inf,
        "diversity": len({one.key for one in population}) / len(population),
        "size": sum(map(len, population)) / len(population),
    }


def birth(one: Individual, generation: int) -> dict[str, Any]:
    """Return a new candidate's row of the lineage, which records where each one came from.

    "improved" says whether it beats all its parents, and is None if it has none.
    """
    fitness = one.fitness.values[0]
    rivals = [parent.fitness.values[0] for parent in one.parents if parent.fitness.valid]
    return {
        "key": one.key,
        "generation": generation,
        "parents": [parent.key for parent in one.parents],
        "operators": list(one.operators),
        "fitness": fitness,
        "improved": fitness > max(rivals) if rivals else None,
    }


def operator_success(lineage: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each operator, how many new children it worked on, and how many beat their parents."""
    results = defaultdict(list)
    for row in lineage:
        for operator in dict.fromkeys(row["operators"]):
            results[operator].append(bool(row["improved"]))
    return [
        {"operator": name, "children": len(won), "improved": sum(won), "rate": sum(won) / len(won)}
        for name, won in results.items()
    ]
