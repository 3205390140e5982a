import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from evosub import MutualSubspaceClassifier, Space, canonical_angles, similarity_matrix
from evosub.geometry import similarity
from evosub.geometry.subspaces import subspaces
from evosub_plugins import GDS, OMSM

rngs = st.integers(0, 10_000).map(np.random.default_rng)
sizes = st.integers(1, 7)


@given(rngs, sizes, sizes, st.integers(2, 12))
def test_bases_are_orthonormal_and_leading(rng, k, length, n_features):
    sets = rng.normal(size=(3, length, n_features))
    for ours, theirs in zip(subspaces(sets, k, float), reference.bases(sets, k)):
        assert_allclose(ours @ ours.T, np.eye(len(ours)), atol=1e-8)
        assert_allclose(ours.T @ ours, theirs @ theirs.T, atol=1e-8)


@pytest.mark.parametrize(("ratio", "k"), [(0.4, 1), (0.6, 2), (0.9, 3), (0.99, 4), (1.0, 4)])
def test_compactness_ratio(ratio, k):
    energies = np.diag(np.sqrt([50, 30, 15, 5, 0]))
    assert subspaces([energies], ratio).shape == (1, k, 5)


@given(rngs, sizes, sizes)
def test_angles_match_scipy(rng, k, l):
    a, b = rng.normal(size=(k, 15)), rng.normal(size=(l, 15))
    assert_allclose(canonical_angles(a, b), subspace_angles(a.T, b.T)[::-1], atol=1e-6)


@given(rngs, sizes, sizes, st.sampled_from([None, 1, 3]), st.sampled_from([9, 20, 45]))
def test_every_measure_matches_the_reference(rng, k, query_k, n_angles, n_directions):
    queries, references = rng.normal(size=(9, 8, 20)), rng.normal(size=(8, 8, 20))
    space = rng.normal(size=(20, n_directions))
    cosines = reference.cosines(
        reference.bases(queries, query_k), reference.bases(references, k), space
    )
    cosines = cosines[..., :n_angles].clip(0, 1)
    expected = {"cos2": cosines**2, "cos4": cosines**4, "angle": np.arcsin(cosines) / (np.pi / 2)}
    for measure, values in expected.items():
        options = {"n_components": k, "n_query_components": query_k, "n_angles": n_angles}
        found = similarity_matrix(queries, references, similarity=measure, space=space, **options)
        assert_allclose(found, values.mean(2), atol=1e-6)


@given(rngs, st.floats(0.05, 5))
def test_rest_is_the_complement_spelled_out(rng, rest):
    sets = rng.normal(size=(5, 4, 12))
    space = Space(np.linalg.qr(rng.normal(size=(12, 5))).Q, np.r_[0, rng.lognormal(size=4)], rest)
    assert space.matrix.shape == (12, 11)
    assert_allclose(
        similarity_matrix(sets, space=space), similarity_matrix(sets, space=space.matrix), atol=1e-9
    )


@given(rngs, st.sampled_from([1e-40, 1.0, 1e40]))
def test_similarity_is_symmetric_and_blind_to_scale_and_order(rng, scale):
    sets = rng.normal(size=(4, 5, 16))
    plain = similarity_matrix(sets)
    assert_allclose(plain, plain.T, atol=1e-12)
    assert_allclose(np.diag(plain), 1)
    assert_allclose(similarity_matrix(scale * sets[:, ::-1]), plain, atol=1e-9)


def test_lost_rank_is_dropped_not_invented():
    e = np.eye(4)
    planes = [[e[0] + e[3], e[0] - 2 * e[3]], [e[0] + e[1], e[2]], [e[3], 2 * e[3]]]
    model = MutualSubspaceClassifier(2, space=e[:, :3]).fit(planes, [0, 1, 2])
    assert_allclose(
        model.similarity_matrix(planes), [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 0]], atol=1e-6
    )


@given(rngs, st.sampled_from([None, 2]), st.sampled_from([20, 200]))
def test_msm_omsm_and_gds_match_the_reference(rng, n_angles, n_features):
    X, queries = rng.normal(size=(6, 7, n_features)), rng.normal(size=(5, 6, n_features))
    bases = reference.bases(X, 4)
    for seed, matrix in (
        (None, None),
        (OMSM(15), reference.omsm(bases, 15)),
        (GDS(2), reference.gds(bases, 2)),
    ):
        model = MutualSubspaceClassifier(4, n_angles=n_angles, space=seed).fit(X, np.arange(6))
        expected = reference.similarity(reference.bases(queries, 4), bases, matrix, n_angles)
        assert_allclose(model.class_scores(queries), expected, atol=2e-5)


def test_float32_holds_on_a_whitened_tail():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 5, 40)) * np.geomspace(1, 1e-4, 40)
    queries, bases = rng.normal(size=(6, 5, 40)) * np.geomspace(1, 1e-3, 40), reference.bases(X, 5)
    model = MutualSubspaceClassifier(5, space=OMSM(40)).fit(X, np.arange(12))
    expected = reference.similarity(reference.bases(queries, 5), bases, reference.omsm(bases, 40))
    assert_allclose(model.class_scores(queries), expected, atol=1e-3)


def test_tiles_change_nothing(data, monkeypatch):
    whole = similarity_matrix(data.test, data.X)
    monkeypatch.setattr(similarity, "LEAST_ROWS", 15)
    monkeypatch.setattr(similarity, "BLOCK", 15)
    assert_allclose(similarity_matrix(data.test, data.X), whole, atol=1e-12)
