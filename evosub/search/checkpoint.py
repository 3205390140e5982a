"""Saving a search between generations, and resuming it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evosub.atomic import PathLike
from evosub.fingerprints import check_same
from evosub.search.individual import Gene, Individual
from evosub.search.loop import Callback, Search
from evosub.storage import read_archive, up_to_date, write_archive

VERSION = 1


@contextmanager
def checkpointing(
    search: Search, path: PathLike, settings: Mapping[str, str]
) -> Iterator[Callback]:
    """Resume `search` from `path` if it exists, and give the callback that saves it."""
    if Path(path).exists():
        _restore(search, path, settings)
    with up_to_date(partial(_write, search, path, dict(settings))) as update:
        yield lambda search: update(_snapshot(search))


def _snapshot(search: Search) -> dict[str, Any]:
    """What the next generation changes; of the cache, the history tells how much was there."""
    return {
        "rng": search.rng.bit_generator.state,
        "seconds": search.seconds,
        "history": list(search.history),
        "population": search.population,
        "champions": [hall[0] for hall in search.champions.values()],
    }


def _write(search: Search, path: PathLike, settings: dict[str, str], state: dict[str, Any]) -> None:
    genes: dict[Gene, int] = {}

    def pack(one: Individual) -> list[Any]:
        numbers = [genes.setdefault(gene, len(genes)) for gene in one]
        return [numbers, one.n_components, one.key]

    content = state | {name: [*map(pack, state[name])] for name in ("population", "champions")}
    vectors = {gene.vector: np.frombuffer(gene.vector) for gene in genes if gene.vector}
    content["genes"] = [(*gene[:3], gene.vector and vectors[gene.vector]) for gene in genes]
    content["cache"] = dict(
        islice(search.evaluator.cache.items(), state["history"][-1]["evaluations"])
    )
    write_archive(path, "checkpoint", VERSION, {"settings": settings, **content})


def _restore(search: Search, path: PathLike, settings: Mapping[str, str]) -> None:
    content = read_archive(path, "checkpoint", VERSION)
    check_same(path, content["settings"], settings)
    genes = [Gene.restored(*row) for row in content["genes"]]
    search.evaluator.cache.update(content["cache"])

    def unpack(numbers: list[int], n_components: Any, key: str) -> Individual:
        one = search.evaluator.pool.individual([genes[i] for i in numbers], n_components)
        one.key, one.fitness.values = key, (content["cache"][key],)
        return one

    search.population = [unpack(*packed) for packed in content["population"]]
    for champion in (unpack(*packed) for packed in content["champions"]):
        search.champions[champion.niche].insert(champion)
    _check_fitness(search, path)
    for row in content["history"]:
        search.history.record(**row)
    search.rng.bit_generator.state, search.seconds = content["rng"], content["seconds"]


def _check_fitness(search: Search, path: PathLike) -> None:
    """Score some stored individuals again, since code may depend on more than it shows."""
    for one in [*search.ranking[:2], *search.population[-2:]]:
        was, now = one.fitness.values[0], search.evaluator.judge.score(search.evaluator.recipe(one))
        if not np.isclose(was, now, rtol=1e-3, atol=1e-6):
            raise ValueError(
                f"{path} is from another run: an individual's fitness was {was:.6g} and is now "
                f"{now:.6g}, so the fitness or a seed has changed. Use a new file"
            )
