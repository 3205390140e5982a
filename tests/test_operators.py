import random
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import entry_points

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import evosub_plugins as plugins
from evosub import EachVector, Evaluator, MutualSubspaceClassifier, Part, Range, testing

CHECKS = {
    "seeds": testing.check_seed,
    "fitness": testing.check_fitness,
    "initializers": testing.check_initializer,
    "selection": testing.check_selection,
    "crossover": testing.check_crossover,
    "mutation": testing.check_mutation,
    "rules": testing.check_rule,
}
rngs = st.integers(0, 10_000).map(np.random.default_rng)


@pytest.fixture(scope="module")
def pool(data):
    return Evaluator(data.X, data.y, seeds={"omsm": plugins.OMSM(20), "gds": plugins.GDS(2)}).pool


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in CHECKS
        for name in sorted(entry_points(group=f"evosub.{kind}").names)
    ],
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


def rule(score):
    return dataclass(type("Rule", (), {"__call__": lambda self, matches: score(matches)}))()


def nearest(matches):
    return matches.highest(matches.similarity())


def feature_map(function, **traits):
    @dataclass
    class Map:
        size: float = 1.0

        def fit(self, sets):
            return self

        def transform(self, sets):
            return function(sets, self.size)

    Map.traits = traits
    return Map()


def powers(sets, size):
    return [np.abs(rows) ** size for rows in sets]


@dataclass
class Climb:
    """A strategy that changes the best individual's first gene by a factor from `draw`."""

    draw: object = lambda search: search.rng.lognormal()
    in_place: bool = False
    n: int = 1

    def generate(self, search):
        best = max(search.population, key=lambda one: one.fitness)
        child = best.with_genes([best[0].scaled(self.draw(search)), *best[1:]])
        if self.in_place:
            search.population[-1][:] = child
        return [child] * self.n

    def update(self, candidates, search):
        return candidates[:1] + search.population[-9:]


def by_parent(individual, rng, context):
    return individual + individual[:1] * (context.parent_fitness[0] * context.progress > 1)


@pytest.mark.parametrize(
    ("check", "part"),
    [
        (testing.check_fitness, lambda outcome: -outcome.n_directions),
        (testing.check_fitness, lambda outcome: outcome.separation - len(outcome.individual)),
        (testing.check_fitness, lambda outcome: outcome.folds[0].held_out[0].std()),
        (testing.check_mutation, by_parent),
        (testing.check_mutation, plugins.Mix([by_parent])),
        (testing.check_crossover, lambda a, b, rng, context: (a, context.parents[1][:])),
        (testing.check_strategy, Climb()),
        (testing.check_rule, rule(nearest)),
        (testing.check_features, feature_map(powers, size=Range(0.5, 2))),
        (testing.check_features, EachVector(PCA(5))),
    ],
)
def test_contracts_accept_sound_parts(check, part):
    assert check(part) is None


@pytest.mark.parametrize(
    ("kind", "part", "message"),
    [
        ("fitness", lambda outcome: -outcome.separation * outcome.n_directions, "higher for"),
        ("mutation", lambda one, rng, context: one[: 3 * (context.progress < 1)], "one gene"),
        ("strategy", Climb(lambda search: random.random()), "seeded_globals"),
        ("strategy", Climb(lambda search: np.random.default_rng().random()), "search.rng"),
        ("strategy", Climb(in_place=True), "only copies"),
        ("strategy", Climb(lambda search: 1, n=50), "new candidates"),
        ("rule", nearest, "dataclass"),
        ("rule", rule(lambda matches: matches.similarity()), "each query and class"),
        ("rule", rule(lambda matches: nearest(matches) * np.nan), "finite"),
        ("rule", rule(lambda matches: -nearest(matches)), "right class"),
        ("rule", rule(lambda m: nearest(m) - nearest(m).mean(0)), "other queries"),
        ("features", PCA(5), "EachVector"),
        ("features", feature_map(powers, power=Range(1, 2)), "field for its trait 'power'"),
        ("features", feature_map(lambda sets, _: sets[1:]), "one set for each"),
        ("features", feature_map(lambda sets, _: [s.mean(0) for s in sets]), "sets of vectors"),
        ("features", feature_map(powers, size=Range(1, np.inf)), "finite"),
        ("features", feature_map(lambda x, n: np.tile(x, int(n)), size=Range(1, 2)), "one length"),
        ("features", feature_map(lambda sets, _: [np.abs(s, out=s) for s in sets]), "leave"),
        ("features", feature_map(lambda sets, _: sets - np.mean(sets, 0)), "other sets"),
    ],
)
def test_contracts_of_larger_parts_catch_faults(kind, part, message):
    with pytest.raises(AssertionError, match=message):
        getattr(testing, f"check_{kind}")(part)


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


def scales(individual):
    return np.array([gene.scale for gene in individual])


def children(mutation, pool, n=300):
    """Many children of the whole OMSM seed, which has 20 genes."""
    rng = np.random.default_rng(0)
    return [mutation(pool.individual(pool.genes("omsm")), rng) for _ in range(n)]


def test_one_point_exchanges_the_tails_after_any_cut(pool):
    a, b, rng = pool.genes("omsm")[:5], pool.genes("gds")[:8], np.random.default_rng(0)
    pairs = [plugins.one_point(pool.individual(a), pool.individual(b), rng) for _ in range(50)]
    expected = {(*a[:cut], *b[cut:]) for cut in range(1, 5)}
    assert {tuple(first) for first, _ in pairs} == expected


@given(rngs)
def test_blend_moves_both_parents_the_same_share_of_the_way(pool, rng):
    genes, factors = pool.genes("omsm"), np.geomspace(2, 9, 20)
    a = pool.individual(genes)
    b = pool.individual([gene.scaled(factor) for gene, factor in zip(genes, factors)][::-1])
    first, second = plugins.blend(a, b, rng)
    share = np.log(first[0].scale) / np.log(factors[0])
    assert 0 < share < 1
    assert_allclose(scales(first), factors**share)
    assert_allclose(scales(second)[::-1], factors ** (1 - share))


@pytest.mark.parametrize(
    ("operator", "n_touched"),
    [
        (plugins.Drop(0.2), lambda child: 20 - len(child)),
        (plugins.Insert(0.2), lambda child: len(child) - 20),
        (plugins.Swap(0.2), lambda child: sum(gene.seed == "gds" for gene in child)),
        (plugins.Rescale(0.2), lambda child: np.sum(scales(child) != 1)),
        (
            lambda one, rng: plugins.Uniform(0.2)(one, one.with_genes(one[::-1]), rng)[0],
            lambda child: sum(gene.direction != i for i, gene in enumerate(child)),
        ),
    ],
)
def test_a_rate_is_the_chance_that_each_gene_is_touched(pool, operator, n_touched):
    assert np.mean([*map(n_touched, children(operator, pool))]) == pytest.approx(4, abs=0.4)


def test_insert_draws_from_every_seed(pool):
    added = {gene for child in children(plugins.Insert(0.2), pool) for gene in child}
    assert added == {*pool.genes("omsm"), *pool.genes("gds")}


def test_rescale_draws_log_normal_factors(pool):
    logs = np.log([*map(scales, children(plugins.Rescale(1, sigma=0.3), pool))])
    assert (logs.mean(), logs.std()) == pytest.approx((0, 0.3), abs=0.02)


def test_mix_draws_its_mutations_by_their_weights(pool):
    mix = plugins.Mix([plugins.Drop(1), plugins.Insert(1)], weights=[3, 1])
    sizes = Counter(map(len, children(mix, pool)))
    assert sizes == pytest.approx({1: 225, 40: 75}, abs=25)


def test_smooth_sometimes_rewhitens_and_sometimes_bends(pool):
    # Only rewhitening leaves the heaviest direction, which is OMSM's last, exactly as it was.
    made = children(Part("mutation", "smooth"), pool)
    assert all((scales(child) != 1).any() for child in made)
    assert 0.2 < np.mean([child[-1].scale == 1 for child in made]) < 0.8


def test_bend_raises_or_lowers_one_smooth_band_anywhere(pool):
    logs = np.log([*map(scales, children(plugins.Bend(sigma=0.4), pool))])
    peaks = np.abs(logs).argmax(1)
    heights = logs[np.arange(len(logs)), peaks]
    assert (heights.mean(), heights.std()) == pytest.approx((0, 0.4), abs=0.07)
    assert {0, 5, 15} <= set(peaks)
    for band, peak in zip(logs / heights[:, None], peaks):
        assert (np.diff(band[: peak + 1]) > 0).all()
        assert (np.diff(band[peak:]) < 0).all()
        assert 0 < band.min() < 0.2
        assert np.sort(band)[-2] > 0.5


def test_rewhiten_multiplies_the_ridge_by_a_log_normal_factor(data):
    pool, rng = Evaluator(data.X, data.y, seeds=["ridge"]).pool, np.random.default_rng(0)

    def excess(individual):
        """Weights (1 + λ / c)^-1/2 give (λ - min λ) / (c + min λ) here."""
        lengths = np.linalg.norm(individual.matrix, axis=0)
        return ((lengths.max() / lengths) ** 2 - 1)[:10]

    parent, rewhiten = pool.individual(pool.genes("ridge")), plugins.Rewhiten(sigma=0.5)
    made = [rewhiten(parent.with_genes(parent), rng) for _ in range(200)]
    logs = np.log([excess(child) / excess(parent) for child in made])
    assert_allclose(np.ptp(logs, axis=1), 0, atol=1e-4)
    assert (logs.mean(), logs.std()) == pytest.approx((0, 0.5), abs=0.1)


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
    assert {gene.seed for gene in after} == {"gds"}
    assert_allclose(after.matrix * np.linalg.norm(before.matrix, axis=0), before.matrix)


@given(rngs)
def test_rewhiten_keeps_the_order_of_the_weights(pool, rng):
    matrix = plugins.Rewhiten()(pool.individual(pool.genes("omsm")), rng).matrix
    assert (np.diff(np.linalg.norm(matrix, axis=0)) > 0).all()


@given(rngs)
def test_selection(pool, rng):
    omsm, gds = pool.genes("omsm"), pool.genes("gds")
    mostly_omsm = [omsm] + [gds[:2] + omsm] * 4
    population = [pool.individual(genes) for genes in [*mostly_omsm, gds, gds]]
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
    quick, exact = (
        MutualSubspaceClassifier(space=plugins.Ridge("vectors", n_directions=n))
        .fit(X, np.arange(12) % 2)
        .space_[:, :5]
        for n in (8, 60)
    )
    weights = np.linalg.norm(exact, axis=0)
    assert_allclose(np.linalg.norm(quick, axis=0), weights, rtol=1e-3)
    assert_allclose(np.abs((quick / weights).T @ (exact / weights)), np.eye(5), atol=1e-2)
