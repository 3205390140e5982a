"""Operators that adapt, the lineage, and starting from earlier individuals."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import evosub_plugins as plugins
from evosub import Evaluator, EvolvedSubspaceClassifier, MutualSubspaceClassifier, compare


def annealed(individual, rng, *, context):
    return plugins.Rescale(1, 1.1 - context.progress)(individual, rng)


def self_adaptive(individual, rng):
    individual.sigma = getattr(individual, "sigma", 0.5) * rng.lognormal(0, 0.3)
    return plugins.Rescale(1, individual.sigma)(individual, rng)


def spy(function, seen):
    def operator(*arguments, rng, context):
        seen.append((context.generation, context.progress, context.parent_fitness))
        return function(*arguments, rng)

    return operator


@pytest.mark.parametrize(
    ("kind", "function", "wrap", "n_parents"),
    [
        ("mutation", plugins.Rescale(), lambda f: f, {1, 2}),
        ("mutation", plugins.Rescale(), lambda f: plugins.Mix([plugins.Mix([f])]), {1, 2}),
        ("crossover", plugins.one_point, lambda f: f, {2}),
        ("selection", plugins.rank, lambda f: f, {0}),
    ],
)
def test_operators_are_told_where_the_search_stands(data, small, kind, function, wrap, n_parents):
    seen = []
    model = small(**{kind: wrap(spy(function, seen))}).fit(data.X, data.y)
    assert {row[:2] for row in seen} == {(1, 0.25), (2, 0.5), (3, 0.75), (4, 1)}
    assert {len(row[2]) for row in seen} == n_parents
    for generation, _, values in seen:
        earlier = {row["fitness"] for row in model.lineage_ if row["generation"] < generation}
        assert set(values) <= earlier


def test_under_a_budget_progress_is_the_share_spent(data, small):
    seen = []
    model = small(mutation=spy(plugins.Rescale(1), seen), max_evaluations=40).fit(data.X, data.y)
    expected = {(row["generation"] + 1, row["evaluations"] / 40) for row in model.history_[:-1]}
    assert {row[:2] for row in seen} == expected


def test_the_first_parent_is_the_one_that_the_child_resembles(data, small):
    def mutation(individual, rng, context):
        assert individual == context.parents[0]
        return plugins.Rescale(1)(individual, rng)

    model = small(mutation=mutation, crossover=lambda a, b, rng: (a, b)).fit(data.X, data.y)
    assert {len(row["parents"]) for row in model.lineage_} == {0, 1, 2}


@pytest.mark.parametrize("mutation", [annealed, self_adaptive])
def test_adaptation_is_the_same_in_fit_in_compare_and_after_a_resume(
    data, small, mutation, tmp_path
):
    def interrupt(search):
        if search.generation == 2:
            raise KeyboardInterrupt

    def state(search):
        return search.lineage, [one.attributes for one in search.population]

    states = []
    note = {"mutation": mutation, "callbacks": lambda search: states.append(state(search))}
    small(**note).fit(data.X, data.y)
    unbroken = states[-1]
    with pytest.raises(KeyboardInterrupt):
        small(mutation=mutation, callbacks=interrupt, checkpoint=tmp_path / "c").fit(data.X, data.y)
    states.clear()
    small(**note, checkpoint=tmp_path / "c").fit(data.X, data.y)
    assert (len(states), states[-1]) == (3, unbroken)

    fits = []

    class Noted(EvolvedSubspaceClassifier):
        def fit(self, X, y, groups=None):
            fits.append((super().fit(X, y, groups=groups), X, y, groups))
            return self

    compare({"noted": Noted(**small(mutation=mutation).get_params())}, data.X, data.y, cv=2)
    model, X, y, groups = fits[-1]
    alone = small(mutation=mutation, random_state=model.random_state).fit(X, y, groups=groups)
    assert alone.lineage_ == model.lineage_


@pytest.mark.parametrize("strategy", ["ga", "nsga2"])
@pytest.mark.parametrize("form", [lambda one: one, list, lambda one: one.matrix])
def test_children_inherit_copies_of_attributes(data, small, strategy, form):
    def mutation(individual, rng, context):
        individual.ancestors = getattr(individual, "ancestors", [])
        individual.ancestors.append(context.parents[0].key)
        return form(plugins.Rescale(1)(individual, rng))

    model = small(strategy=strategy, mutation=mutation, crossover="blend")
    model.set_params(fitness=lambda outcome: len(getattr(outcome.individual, "ancestors", [])))
    model.fit(data.X, data.y)
    parents = {row["key"]: row["parents"] for row in model.lineage_}
    for one in model.population_:
        line = [one.key]
        while parents[line[0]]:
            line.insert(0, parents[line[0]][0])
        assert getattr(one, "ancestors", []) == line[:-1]
    assert max(len(getattr(one, "ancestors", [])) for one in model.population_) == 4


def test_the_lineage_says_which_operators_children_beat_their_parents(data, small):
    def shrink(individual, rng):
        return individual[:-1]

    def grow(individual, rng):
        return individual + individual[:1]

    model = small(mutation=plugins.Mix([shrink, grow]), crossover=None)
    model.set_params(fitness=lambda outcome: len(outcome.individual)).fit(data.X, data.y)
    rows = {row["key"]: row for row in model.lineage_}
    children = [row for row in rows.values() if row["parents"]]
    assert len(rows) == model.n_evaluations_
    for row in children:
        (parent,) = map(rows.get, row["parents"])
        assert parent["generation"] < row["generation"]
        assert row["fitness"] - parent["fitness"] == {"grow": 1, "shrink": -1}[row["operators"][1]]
    counts = Counter(row["operators"][1] for row in children)
    assert {row["operator"]: (row["children"], row["rate"]) for row in model.operators_} == {
        "Mix(mutations=[shrink, grow])": (len(children), counts["grow"] / len(children)),
        "grow": (counts["grow"], 1),
        "shrink": (counts["shrink"], 0),
    }


def test_the_default_operators_go_by_their_registered_names(data):
    model = EvolvedSubspaceClassifier(random_state=0).fit(data.X, data.y)
    names = {row["operator"] for row in model.operators_}
    assert {"blend", "smooth", "rewhiten", "bend"} <= names


def test_a_warm_start_begins_with_the_last_population(data, small):
    first = small(mutation=self_adaptive).fit(data.X, data.y)
    population = first.population_
    assert len(population) == 12
    listed = clone(small(initializer=population, n_generations=0)).fit(data.X, data.y)
    first.set_params(warm_start=True, n_generations=0).fit(data.X, data.y)
    for model in first, listed:
        for new, old in zip(model.population_, population, strict=True):
            assert (new, new.attributes, new.fitness) == (old, old.attributes, old.fitness)
            assert new is not old


@pytest.mark.parametrize(("n_sets", "n_features"), [(6, 200), (30, 200), (30, 10), (30, 60)])
@pytest.mark.parametrize("seed", ["ridge", "gds", "omsm"])
def test_on_new_data_a_whole_seed_stays_whole(seed, n_sets, n_features):
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    model = EvolvedSubspaceClassifier(seeds=[seed], n_components=3, population_size=4)
    model.set_params(n_generations=1, random_state=0).fit(rng.normal(size=(9, 4, 60)), labels[:9])
    X, y = rng.normal(size=(n_sets, 4, n_features)), labels[:n_sets]
    evaluator = model.evaluator(X, y)
    model.set_params(warm_start=True, n_generations=0).fit(X, y)
    whole = [gene.direction for gene in evaluator.pool.genes(seed)]
    for one in model.population_:
        assert [gene.direction for gene in one] == whole
        assert one.fitness.values == evaluator(one)


def test_on_new_data_turned_genes_of_another_length_are_left_behind(data, small):
    model = small(mutation=plugins.Rotate(0.3), warm_start=True).fit(data.X, data.y)
    assert any(gene.vector for one in model.population_ for gene in one)
    model.set_params(n_generations=0).fit([rows[:, :15] for rows in data.X], data.y)
    assert not any(gene.vector for one in model.population_ for gene in one)
    assert model.space_.shape[0] == 15


def test_any_individual_becomes_a_classifier(data, small):
    model = small(mutation="rescale", n_components=3).fit(data.X, data.y)
    before = model.class_scores(data.test)
    for one in model.population_[::4]:
        plain = MutualSubspaceClassifier(n_components=3, space=lambda training, one=one: one.matrix)
        assert_allclose(
            model.classifier(one, data.X, data.y).class_scores(data.test),
            plain.fit(data.X, data.y).class_scores(data.test),
            atol=1e-4,
        )
    assert_array_equal(model.class_scores(data.test), before)
    other = model.classifier(model.best_, data.test, np.char.upper(data.y_test))
    assert np.mean(other.predict(data.X) == np.char.upper(data.y)) > 0.8


def test_an_individual_of_other_seeds_is_refused_as_a_classifier(data, small):
    foreign = small(seeds=["ridge"]).fit(data.X, data.y).best_
    with pytest.raises(ValueError, match="none of the individual's genes"):
        small().fit(data.X, data.y).classifier(foreign, data.X, data.y)


def test_retune_moves_traits_within_their_values_and_leaves_the_genes(data):
    pool = Evaluator(data.X, data.y, weighted=True, n_components=[1, 2, 3]).pool
    parent, rng = pool.individual(pool.genes("gds")), np.random.default_rng(0)
    children = [plugins.Retune(0, 0.1)(parent.with_genes(parent), rng) for _ in range(400)]
    for child in children:
        assert list(child) == list(parent)
        assert sum(child.traits[name] != value for name, value in parent.traits.items()) == 1
    assert {child.n_components for child in children} == {1, 2, 3}
    places = [pool.traits["softness"].position(c.traits["softness"]) for c in children]
    moved = [place for place, child in zip(places, children) if child.n_components == 3]
    assert (np.mean(moved), np.std(moved)) == pytest.approx((0.5, 0.1), abs=0.02)
    both = plugins.Retune(1, 99)(parent.with_genes(parent), rng)
    assert both.n_components != 3
    assert both.traits["softness"] in map(pool.traits["softness"].at, (0, 1))
