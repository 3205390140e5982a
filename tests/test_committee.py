"""Who votes in an evolved classifier, and with what share."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from evosub import DiscriminantSubspaceClassifier, EvolvedSubspaceClassifier
from evosub_plugins import Ridge, Rotate, margin


def niche(individual):
    return individual[0].seed, individual.n_components


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({"n_components": (1, 2, 3)}, 6),
        ({"n_components": (1, 2, 3), "committee": 4}, 4),
        ({"n_components": (1, 2, 3), "seeds": ["ridge"]}, 2),
        ({"n_components": (1, 2, 3, 4, 5, 6)}, 10),
    ],
)
def test_the_champions_of_the_better_half_of_the_niches_vote(data, settings, size):
    best = {}

    def record(search):
        for one in search.population:
            best[niche(one)] = max(best.get(niche(one), -np.inf), one.fitness.values[0])

    model = EvolvedSubspaceClassifier(n_generations=2, callbacks=record, random_state=0, **settings)
    committee = model.fit(data.X, data.y).committee_
    assert len(committee) == len({*map(niche, committee)}) == size
    assert_allclose(
        [one.fitness.values[0] for one in committee], sorted(best.values())[::-1][:size]
    )
    assert model.best_ == committee[0]


@pytest.mark.parametrize(
    "settings",
    [{}, {"mutation": Rotate(0.3)}, {"seeds": [Ridge(n_directions=6), Ridge("within", 1, 8)]}],
)
def test_votes_are_scaled_to_the_same_spread_and_averaged(data, settings):
    model = EvolvedSubspaceClassifier(
        n_components=(1, 2, 5), n_generations=2, random_state=0, **settings
    )
    model.fit(data.X, data.y, X_val=data.test[:15], y_val=data.y_test[:15])
    votes = []
    for one in model.committee_:
        bases = (reference.bases(X, one.n_components) for X in (data.test, data.X))
        similarities = (reference.cosines(*bases, one.matrix) ** 4).mean(2)
        votes.append(reference.class_scores(similarities, data.y))
    spreads = np.std(votes, axis=2)[:, :15].mean(1)
    expected = np.average(votes, axis=0, weights=1 / spreads)
    assert np.abs(expected - np.mean(votes, axis=0)).max() > 2e-3
    assert_allclose(model.class_scores(data.test), expected, atol=1e-4)


def test_a_members_weight_is_its_votes_over_its_spread():
    X, y = np.random.default_rng(1).normal(size=(30, 8, 12)), np.arange(30) % 3
    model = EvolvedSubspaceClassifier(n_generations=0, committee=30, random_state=0).fit(X, y)
    assert len(set(model.votes_)) > 1
    spreads = [one.spread for one in model.evaluator(X, y).outcomes(model.committee_)]
    expected = np.divide(model.votes_, spreads)
    assert_allclose([one.weight for one in model.model_.members], expected / expected.sum(), 1e-4)


def test_a_discriminant_uses_the_kernels_of_the_whole_committee(data):
    evolved = EvolvedSubspaceClassifier(n_components=(1, 2, 5), n_generations=0, random_state=0)
    validation = {"X_val": data.test, "y_val": data.y_test}
    kernels, spreads = [], []
    for one in evolved.fit(data.X, data.y, **validation).committee_:
        bases = (reference.bases(X, one.n_components) for X in (data.X + data.test, data.X))
        cosines = reference.cosines(*bases, one.matrix)
        kernels.append((cosines**2).mean(2))
        spreads.append(reference.class_scores((cosines[12:] ** 4).mean(2), data.y).std(1).mean())
    kernel = np.average(kernels, axis=0, weights=1 / np.array(spreads))
    targets = data.y[:, None] == np.unique(data.y)
    expected = kernel[12:] @ np.linalg.solve(kernel[:12] + 0.05 * np.eye(12), targets)
    model = DiscriminantSubspaceClassifier(evolved).fit(data.X, data.y, **validation)
    assert_allclose(model.class_scores(data.test), expected, atol=1e-4)


def test_margin_chooses_the_same_committee_by_name_and_as_a_function(data):
    named, given = (
        EvolvedSubspaceClassifier(fitness=fitness, n_generations=1, random_state=0).fit(
            data.X, data.y
        )
        for fitness in ("margin", margin)
    )
    assert sum(named.votes_) == 10 and max(named.votes_) > 1
    assert given.votes_ == named.votes_
    assert_allclose(given.class_scores(data.test), named.class_scores(data.test))


def test_one_individuals_classifier_knows_its_training_sets(data, small):
    X, names = [np.tile(rows, 2).reshape(-1, 8, 6) for rows in data.X], [*"abcdefghijkl"]
    model = small().fit(X, data.y)
    single = model.classifier(model.population_[-1], X, data.y, names=names)
    assert single.kneighbors(X, 1)[1].ravel().tolist() == names
    assert len(single.model_.pictures) == 12
    assert_allclose(single.model_.pictures, model.model_.pictures)
