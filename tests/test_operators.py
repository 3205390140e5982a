from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import evosub_plugins as plugins
from evosub import Evaluator, testing
from evosub.search.registry import plugins as registered

CHECKS = {
    "seeds": testing.check_seed,
    "fitness": testing.check_fitness,
    "initializers": testing.check_initializer,
    "selection": testing.check_selection,
    "crossover": testing.check_crossover,
    "mutation": testing.check_mutation,
}
rngs = st.integers(0, 10_000).map(np.random.default_rng)


@pytest.fixture(scope="module")
def pool(data):
    return Evaluator(data.X, data.y, seeds={"omsm": plugins.OMSM(20), "gds": plugins.GDS(2)}).pool


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in CHECKS for name in registered(kind)]
)
def test_built_ins_keep_their_contracts(kind, name):
    assert CHECKS[kind](name) is None


@pytest.mark.parametrize(
    ("kind", "part", "rule"),
    [
        ("fitness", lambda outcome: -outcome.separation, "higher for better"),
        ("fitness", lambda outcome: np.nan, "finite"),
        ("mutation", lambda one, rng: one[1:], "at least one gene"),
        ("mutation", lambda one, rng: one[: np.random.default_rng().integers(9) + 1], "its `rng`"),
        ("selection", lambda population, k, rng: population, "return k"),
        ("seeds", lambda training: np.random.default_rng().random((12, 3)), "same space"),
    ],
)
def test_contracts_catch_faults(kind, part, rule):
    with pytest.raises(AssertionError, match=rule):
        CHECKS[kind](part)


@given(
    rngs,
    st.integers(1, 20),
    st.integers(1, 20),
    st.sampled_from([plugins.one_point, plugins.Uniform()]),
)
def test_crossover_conserves_genes_and_positions(pool, rng, m, n, crossover):
    a, b = pool.genes("omsm")[:m], pool.genes("gds")[:n]
    children = crossover(pool.individual(a), pool.individual(b), rng)
    assert Counter(children[0] + children[1]) == Counter(a + b)
    assert all(gene.direction == i for child in children for i, gene in enumerate(child))


@given(rngs)
def test_blend_stays_between_the_parents(pool, rng):
    a = pool.individual(pool.genes("omsm"))
    for child in plugins.blend(a, a.with_genes(gene.scaled(4) for gene in a), rng):
        assert all(1 <= gene.scale <= 4 for gene in child)


@given(rngs, st.floats(0, 1))
def test_drop_and_insert_keep_the_other_genes(pool, rng, rate):
    genes = pool.genes("omsm")
    assert set() < set(plugins.Drop(rate)(pool.individual(genes), rng)) <= set(genes)
    assert Counter(plugins.Insert(rate)(pool.individual(genes), rng)) >= Counter(genes)


@given(rngs, st.floats(0.01, 1))
def test_rotate_turns_by_its_angle_and_keeps_lengths(pool, rng, angle):
    before = pool.individual(pool.genes("omsm")).matrix
    after = plugins.Rotate(1, angle)(pool.individual(pool.genes("omsm")), rng).matrix
    assert_allclose(np.vecdot(after.T, after.T), np.vecdot(before.T, before.T))
    assert_allclose(np.vecdot(before.T, after.T), np.cos(angle) * np.vecdot(before.T, before.T))


def test_swap_keeps_the_direction_and_changes_its_seed(pool):
    before = pool.individual(pool.genes("omsm")[2:])
    after = plugins.Swap(1)(before.with_genes(before), np.random.default_rng(0))
    assert set(after.origins) == {"gds"}
    assert_allclose(after.matrix * before.weights, before.matrix)


@given(rngs)
def test_rewhiten_keeps_the_order_of_the_weights(pool, rng):
    weights = plugins.Rewhiten()(pool.individual(pool.genes("omsm")), rng).weights
    assert (np.diff(weights) > 0).all()


@given(rngs)
def test_selection(pool, rng):
    population = [pool.individual(pool.genes(seed)) for seed in ["omsm"] * 5 + ["gds"] * 2]
    for value, one in enumerate(reversed(population)):
        one.fitness.values = (value,)
    shuffled = [population[i] for i in rng.permutation(7)]
    for select, best in (
        (plugins.rank, [6, 5, 4]),
        (plugins.niche, [6, 1, 5]),
        (plugins.Tournament(200), [6] * 3),
    ):
        assert [one.fitness.values[0] for one in select(shuffled, 3, rng)] == best


def test_the_randomised_ridge_seed_finds_the_exact_leading_directions():
    X = np.random.default_rng(0).normal(size=(12, 8, 60)) * 0.7 ** np.arange(60)
    training = Evaluator(X, np.arange(12) % 2).training
    quick, exact = (plugins.Ridge("vectors", n_directions=n)(training) for n in (8, 60))
    assert_allclose(quick.weights[:5], exact.weights[:5], rtol=1e-3)
    assert_allclose(np.abs(quick.directions.T @ exact.directions)[:5, :5], np.eye(5), atol=1e-2)
