"""Saving a search as it goes, and resuming it.

A checkpoint does not hold the state of the strategy. It holds the first state of the random
generator, and every fitness value found. To resume, the search is run again from its start, which
is quick because nothing has to be evaluated. This replay restores any strategy, operator and
attribute exactly, and shows whether the code still behaves as it did.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evosub.model.archive import read_archive, up_to_date, write_archive
from evosub.model.atomic import PathLike
from evosub.model.values import is_plain
from evosub.search.fingerprints import check_same, describe, digest
from evosub.search.individual import AS_GIVEN, Gene, Individual, Pool
from evosub.search.loop import Search
from evosub.search.packing import pack, unpack
from evosub.search.parts import Part
from evosub.search.scoring import key_of, packed

VERSION = 3
# On resuming, a few stored individuals (the probes) are scored again, to see whether the fitness
# has changed. They are this many of the best individuals, and as many from the end of the
# population.
N_PROBES = 3


class Checkpoint:
    """One checkpoint file, which may not exist yet.

    Attributes
    ----------
    content : dict or None
        What the file holds, or None if there is no file.
    start : dict
        The state that a replay starts from: that of the random generator, and any warm start. If
        the run began in a file of format 1, it also holds that file's population and history.
    trail : list
        A row for each generation since `start`, with its progress and the two hashes from `_marks`.
        A replay is checked against it.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self.content = path, None
        if Path(path).exists():
            migrations = {1: _from_format_1, 2: _from_format_2}
            self.content = read_archive(path, "checkpoint", VERSION, migrations)
        self.start: dict[str, Any] = {}
        self.trail: list[list[Any]] = []

    @property
    def began_in_format_1(self) -> bool:
        return bool(self.content and self.content["start"]["history"])

    @property
    def began_earlier(self) -> bool:
        """Whether an earlier release began the run, whose built-in parts may have differed."""
        return self.began_in_format_1 or bool(self.content and self.content["start"].get("earlier"))

    def resume(
        self, begin: Callable[[], Search], settings: Mapping[str, str], steered: bool
    ) -> Search:
        """Make a search by calling `begin`, and bring it to where the file left off.

        `settings` describes the data and the settings, and must match the file. `steered` says that
        there are callbacks, which may have changed the course of the run. A replay does not call
        them, so it may come out differently, as may a run of an earlier release. In that case a new
        search is returned, which runs from the start and reuses the stored fitness values.
        """
        search, content = begin(), self.content
        if content is None:
            warm = pack([*map(search.evaluator.own, search.operators.warm)])
            self.start = {"rng": search.rng.bit_generator.state, "history": [], "warm": warm}
            return search
        check_same(self.path, content["settings"], settings)
        self.start, evaluator = content["start"], search.evaluator
        evaluator.stored = {key: tuple(values) for key, values in content["cache"].items()}
        evaluator.kept.update(zip(content["kept_keys"], content["kept_scores"]))
        self._check_fitness(search, content["probes"])
        last = len(self.start["history"]) + len(content["trail"]) - 1
        if search.max_evaluations is None and last > search.n_generations:
            raise ValueError(f"{self.path} is already at generation {last}")
        if search.max_evaluations is not None and search.max_evaluations < content["evaluations"]:
            raise ValueError(f"{self.path} is already at {content['evaluations']} evaluations")
        states = [(state, dict(state)) for state in _operator_states(search)]
        if self._replay(self._started(search), content["trail"], steered):
            self.trail, search.seconds = list(content["trail"]), content["seconds"]
            return search
        for state, before in states:  # the replay must leave no trace in an operator
            state.clear()
            state.update(before)
        if not (steered or self.began_earlier):
            raise ValueError(
                f"{self.path} is from another run: generation {search.generation} comes out "
                "differently. The warm start, the strategy or an operator has changed, keeps "
                "state from an earlier fit, or draws random numbers other than from `rng`; or a "
                "callback that steered the run is missing. Restore it, or use a new file"
            )
        return self._started(begin())

    @contextmanager
    def saving(
        self, settings: Mapping[str, str], scores: bool
    ) -> Iterator[Callable[[Search], None]]:
        """Yield a function to call after each generation, which keeps the file up to date.

        With `scores`, the latest held-out scores are saved too, so that a resumed run need not
        compute them again to choose its committee.
        """

        def write(state: dict[str, Any]) -> None:
            evaluator, probes = state.pop("evaluator"), pack(state.pop("probes"))
            cache = evaluator.stored | dict(islice(evaluator.cache.items(), state["evaluations"]))
            kept = evaluator.kept if scores else {}
            state |= {"kept_keys": list(kept), "kept_scores": np.array([*kept.values()])}
            state |= {"settings": dict(settings), "start": self.start}
            write_archive(
                self.path, "checkpoint", VERSION, state | {"cache": cache, "probes": probes}
            )

        with up_to_date(lambda state: write(dict(state))) as update:

            def note(search: Search) -> None:
                n_noted = len(self.start["history"]) + len(self.trail)
                if search.complete and len(search.history) > n_noted:
                    self.trail.append([search.progress, *_marks(search)])
                some = [*search.ranking[:N_PROBES], *search.population[-N_PROBES:]]
                state = {"trail": list(self.trail), "seconds": search.seconds}
                state |= {"evaluations": len(search.evaluator.cache), "evaluator": search.evaluator}
                probes = [deepcopy(one) for one in some if is_plain(one.attributes)]
                update(state | {"probes": probes})

            yield note

    def _started(self, search: Search) -> Search:
        """Put a new search into the state that the stored run started from."""
        start, evaluator = self.start, search.evaluator
        search.rng.bit_generator.state = start["rng"]
        evaluator.cache.clear()
        # The replay must switch to exact keys (see `Evaluator`) at the same point as the run did.
        evaluator.exact = False
        # With warm_start, fitting one estimator twice would start from this run's own results. If
        # that has happened, go back to the individuals that the run really started from.
        warm = search.operators.warm
        if warm and all(evaluator.stored.get(one.key) == one.fitness.values for one in warm):
            search.operators.warm = unpack(start["warm"], evaluator.pools)
        if start["history"]:
            evaluator.cache.update(islice(evaluator.stored.items(), start["evaluations"]))
            search.population = unpack(start["population"], evaluator.pools)
            for one in [*unpack(start["champions"], evaluator.pools), *search.population]:
                search.enter(one)
            for row in start["history"]:
                search.history.record(**row)
        return search

    def _replay(self, search: Search, trail: list[list[Any]], steered: bool) -> bool:
        """Run the recorded generations again, and return whether each comes out as it did."""
        with search.evaluator.workers:
            for progress, result, controls in trail:
                try:
                    search.step(progress)
                except (RuntimeError, ValueError):  # an operator may rely on a callback
                    return False
                marks = _marks(search)
                if marks[0] != result or (steered and marks[1] != controls):
                    return False
        return True

    def _check_fitness(self, search: Search, stored: Mapping[str, Any]) -> None:
        """Score a few stored individuals again, and refuse to resume if their fitness differs.

        Comparing settings is not enough, since a function may depend on a global variable or a
        file.
        """
        evaluator = search.evaluator
        probes = unpack(stored, evaluator.pools)
        if self.began_in_format_1:
            for seed in evaluator.pool.seeds:
                whole = evaluator.pool.individual(evaluator.pool.genes(seed))
                whole.fitness.values = evaluator.stored.get(key_of(whole, False), ())
                probes += [whole] * whole.fitness.valid
        try:
            pairs = [
                (one.fitness.values, evaluator.scorer.score(packed(one)).values) for one in probes
            ]
        except ValueError as error:
            raise ValueError(
                f"{self.path} is from another run, with other seeds: {error}"
            ) from None
        changed = [pair for pair in pairs if not np.allclose(*pair, rtol=1e-4, atol=1e-7)]
        # Earlier releases scored some individuals in another way. In their files a changed value
        # proves nothing, unless all have changed and the fitness is the user's.
        if self.began_earlier:
            ours = all(isinstance(part.given, str) for part in evaluator.objectives)
            changed = [] if ours or len(changed) < len(pairs) else changed
        if changed:
            was, now = (", ".join(f"{value:.6g}" for value in side) for side in changed[0])
            raise ValueError(
                f"{self.path} is from another run: an individual's fitness was {was} and is now "
                f"{now}, so the fitness, a seed or a feature map has changed. Use a new file"
            )


def _marks(search: Search) -> tuple[str, str]:
    """Return a hash of a generation's result, and one of the settings that callbacks can change.

    The second is needed because a changed setting may affect the population only much later.
    """
    keys, rng = [one.key for one in search.population], describe(search.rng.bit_generator.state)
    rates = search.population_size, search.survival_rate, search.crossover_rate
    controls = describe([rates, search.strategy, _operator_states(search)])
    return digest([keys, len(search.evaluator.cache), rng]), digest([controls])


def _operator_states(search: Search) -> list[dict[str, Any]]:
    """The attributes of those operators that were given as objects."""
    given = [part.given for part in vars(search.operators).values() if isinstance(part, Part)]
    return [vars(one) for one in given if isinstance(getattr(one, "__dict__", None), dict)]


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"start": old["start"] | {"earlier": True}}


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 holds the genetic algorithm's last state, which becomes the start of the replay."""
    genes, pool = [Gene.restored(*row) for row in old["genes"]], Pool({}, {}, AS_GIVEN)

    def individual(numbers: list[int], n_components: Any, key: str) -> Individual:
        one = Individual([genes[i] for i in numbers], pool, {"n_components": n_components})
        one.key, one.fitness.values = key, (old["cache"][key],)
        return one

    population, champions = (
        [individual(*row) for row in old[k]] for k in ("population", "champions")
    )
    start = {"rng": old["rng"], "history": old["history"], "evaluations": len(old["cache"])}
    start["warm"] = pack([])
    return {
        "settings": {"strategy": "'ga'", "features": "None", "rules": "None"} | old["settings"],
        "start": start | {"population": pack(population), "champions": pack(champions)},
        "cache": {key: [value] for key, value in old["cache"].items()},
        "probes": pack(champions[:N_PROBES] + population[-N_PROBES:]),
        "evaluations": len(old["cache"]),
        "seconds": old["seconds"],
        "trail": [],
        "kept_keys": [],
        "kept_scores": [],
    }
