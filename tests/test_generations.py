"""The generation loop, as operators, callbacks and the history see it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from evosub import EvaluationBudget, EvolvedSubspaceClassifier, Plateau
from evosub_plugins import rank


def populations(model, X, y):
    seen = []
    model.set_params(callbacks=lambda search: seen.append(list(search.population))).fit(X, y)
    return seen


def fitnesses(population):
    return [one.fitness.values[0] for one in population]


@pytest.mark.parametrize("settings", [{}, {"mutation": None}, {"crossover": None}])
def test_default_evolution_improves_on_its_seeds(data, settings):
    model = EvolvedSubspaceClassifier(
        n_components=(2, 5), population_size=24, n_generations=8, random_state=0, **settings
    )
    first, *_, last = model.fit(data.X, data.y).history_
    assert last["evaluations"] > first["evaluations"] + 12
    assert last["best"] > 1.001 * first["best"]


def test_the_first_population_fills_every_niche():
    X = np.random.default_rng(0).normal(size=(4, 20, 24))
    model = EvolvedSubspaceClassifier(population_size=4, n_generations=0, weighted=False)
    (founders,) = populations(model, X, [0, 1, 0, 1])
    seeds = ["ridge", "ridge-leading", "ridge-vectors", "ridge-within"]
    niches = sorted((one[0].seed, one.n_components) for one in founders)
    assert niches == list(product(seeds, [1, 2, 3, 5, 8, 12, 20]))


def test_founders_beyond_the_niches_are_new_spaces(data):
    model = EvolvedSubspaceClassifier(n_components=3, n_generations=0, random_state=0)
    assert model.fit(data.X, data.y).history_[0]["evaluations"] == 32


def test_the_published_founders_are_truncated_seeds_in_either_order(data, small):
    (founders,) = populations(small(population_size=40, n_generations=0), data.X, data.y)
    for one, seed in product(founders, ["omsm", "gds"]):
        directions = [gene.direction for gene in one if gene.seed == seed]
        assert directions == list(range(len(directions)))
    assert len(founders) == 40
    assert len({*map(len, founders)}) > 10
    assert 10 < sum(one[0].seed == "omsm" for one in founders) < 30


def test_the_published_settings():
    published = {
        "population_size": 200,
        "n_generations": 200,
        "survival_rate": 0.1,
        "crossover": "one-point",
        "crossover_rate": 0.5,
        "mutation": None,
        "selection": "rank",
        "fitness": "fisher",
        "similarity": "cos2",
    }
    settings = EvolvedSubspaceClassifier.paper().get_params()
    assert {name: settings[name] for name in published} == published


def test_the_selected_share_lives_on_and_the_size_holds(data, small):
    chosen = []

    def select(population, k, rng):
        chosen.append(rank(population, k, rng))
        return chosen[-1]

    model = small(population_size=20, survival_rate=0.25, selection=select, mutation="rescale")
    later = populations(model, data.X, data.y)[1:]
    assert [*map(len, chosen)] == [5] * 4
    assert [*map(len, later)] == [20] * 4
    assert all(one in population for parents, population in zip(chosen, later) for one in parents)


def test_the_best_lives_on_even_if_the_worst_are_selected(data, small):
    model = small(selection=lambda population, k, rng: rank(population, 99, rng)[-k:])
    best = [max(fitnesses(population)) for population in populations(model, data.X, data.y)]
    assert best == sorted(best)


@pytest.mark.parametrize("rate", [0, 0.25, 1])
def test_two_different_parents_are_crossed_at_the_crossover_rate(data, small, rate):
    pairs = []

    def cross(a, b, rng):
        pairs.append((list(a), list(b)))
        return a, b

    def founders(pool, n, rng):
        return [pool.individual(pool.genes("omsm")[:size]) for size in (8, 9)]

    settings = {"initializer": founders, "population_size": 402, "n_generations": 1}
    small(crossover=cross, crossover_rate=rate, **settings).fit(data.X, data.y)
    assert len(pairs) / 200 == pytest.approx(rate, abs=0.08)
    assert all(a != b for a, b in pairs)


@pytest.mark.parametrize("operator", ["mutation", "crossover"])
def test_operators_work_on_copies_and_an_empty_child_is_its_parent(data, small, operator):
    clear = {
        "mutation": lambda one, rng: one.clear() or one,
        "crossover": lambda a, b, rng: (a.clear() or a, b.clear() or b),
    }
    model = small(**{"crossover": None, operator: clear[operator]})
    founders, *_, last = populations(model, data.X, data.y)
    assert all(len(one) and one in founders for one in last)


def test_the_history_describes_each_population(data, small):
    model = small()
    seen = populations(model, data.X, data.y)
    assert len(seen) == 5
    for generation, (row, population) in enumerate(zip(model.history_, seen, strict=True)):
        expected = {
            "generation": generation,
            "best": max(fitnesses(population)),
            "mean": np.mean(fitnesses(population)),
            "diversity": len({frozenset(one) for one in population}) / 12,
            "size": np.mean([*map(len, population)]),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_a_search_stops_in_the_first_generation_that_meets_the_condition(data, small):
    model = small(n_generations=15, mutation="rescale")
    history = pd.DataFrame(model.fit(data.X, data.y).history_)
    gain = history.best.diff(3)
    lows = gain.cummin().dropna().unique()
    for callback, due in (
        *((Plateau(3, tolerance=low), gain <= low) for low in lows),
        (Plateau(3, tolerance=0.99 * lows[0]), gain <= 0.99 * lows[0]),
        (EvaluationBudget(history.evaluations[4]), history.evaluations >= history.evaluations[4]),
    ):
        stopped = model.set_params(callbacks=callback).fit(data.X, data.y).history_
        assert stopped[-1]["generation"] == due.idxmax()
