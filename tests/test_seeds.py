"""Each seed space against its formula. W matters only through W Wᵀ, so that is compared."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from evosub import Evaluator, MutualSubspaceClassifier
from evosub_plugins import GDS, Ridge


def fitted(seed, X, y, n_components):
    space = MutualSubspaceClassifier(n_components, space=seed).fit(X, y).space_
    return space @ space.T


def ridge_whitening(rows, ridge=1, n_directions=128):
    values, vectors = np.linalg.eigh(rows.T @ rows)
    if n_directions < len(values):
        values[:-n_directions] = values[:-n_directions].mean()
    return vectors / (1 + values / (ridge * values.mean())) @ vectors.T


@pytest.fixture(scope="module")
def offset(data):
    """Sets whose classes have means far from zero and from each other."""
    means = dict(zip(np.unique(data.y), 4 * np.random.default_rng(0).normal(size=(3, 24))))
    return [values + means[label] for values, label in zip(data.X, data.y)]


@pytest.mark.parametrize(
    ("seed", "n_leading", "settings"),
    [
        ("ridge", 6, {}),
        ("ridge-leading", 5, {}),
        (Ridge(ridge=0.2), 6, {"ridge": 0.2}),
        (Ridge(n_directions=14), 6, {"n_directions": 14}),
    ],
)
def test_ridge_whitens_the_sum_of_the_projectors(data, seed, n_leading, settings):
    rows = np.hstack(reference.bases(data.X, n_leading)).T
    assert_allclose(fitted(seed, data.X, data.y, 6), ridge_whitening(rows, **settings), atol=1e-4)


@pytest.mark.parametrize("seed", ["ridge-vectors", "ridge-within"])
def test_ridge_whitens_the_scatter_of_unit_vectors(data, offset, seed):
    rows, labels = np.vstack(offset), np.repeat(data.y, [*map(len, offset)])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    if seed == "ridge-within":
        rows -= [rows[labels == label].mean(0) for label in labels]
    assert_allclose(fitted(seed, offset, data.y, 3), ridge_whitening(rows), atol=1e-4)


def test_omsm_keeps_the_directions_with_95_percent_of_the_trace(data):
    bases = reference.bases(data.X, 4)
    values = reference.eigenspace(bases)[1]
    n = next(n for n in range(1, 25) if values[:n].sum() >= 0.95 * values.sum())
    expected = reference.omsm(bases, n)
    assert 5 < n < 24
    assert_allclose(fitted("omsm", data.X, data.y, 4), expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize(("n_shared", "n_discarded"), [(0, 0), (2, 2), (5, 3)])
def test_gds_discards_what_the_sets_share_but_at_most_a_twentieth(n_shared, n_discarded):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 10, 60))
    X[:, :n_shared] += 5 * rng.normal(size=(n_shared, 60))
    expected = reference.gds(reference.bases(X, 8), n_discarded)
    assert_allclose(fitted("gds", X, np.arange(12) % 3, 8), expected @ expected.T, atol=1e-3)


def test_gds_always_leaves_a_direction(data):
    pool = Evaluator(data.X, data.y, seeds={"gds": GDS(1000)}).pool
    assert len(pool.genes("gds")) == 1
