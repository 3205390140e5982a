"""The methods in straightforward batched float64 NumPy.

This is the baseline of the speed benchmarks, and what the tests compare evosub with.
"""

from collections.abc import Sequence

import numpy as np


def bases(sets: Sequence[np.ndarray], k: int) -> np.ndarray:
    """(n_sets, n_features, k): the leading left singular vectors of each set's columns."""
    columns = (np.reshape(values, (len(values), -1)).T.astype(float) for values in sets)
    return np.stack([np.linalg.svd(matrix, full_matrices=False).U[:, :k] for matrix in columns])


def eigenspace(subspaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors and non-zero eigenvalues of G, largest first."""
    svd = np.linalg.svd(np.concatenate(subspaces, axis=1), full_matrices=False)
    rank = np.count_nonzero(1e-8 * svd.S[0] < svd.S)
    return svd.U[:, :rank], svd.S[:rank] ** 2


def omsm(subspaces: np.ndarray, n_directions: int) -> np.ndarray:
    vectors, values = eigenspace(subspaces)
    return (vectors * values**-0.5)[:, :n_directions]


def gds(subspaces: np.ndarray, n_discarded: int) -> np.ndarray:
    return eigenspace(subspaces)[0][:, n_discarded:]


def products(queries: np.ndarray, references: np.ndarray, space: np.ndarray | None) -> np.ndarray:
    """(n_queries, n_references, k, l), after projecting and orthonormalising both sides."""
    if space is not None:
        queries = np.linalg.qr(space.T @ queries).Q
        references = np.linalg.qr(space.T @ references).Q
    return np.tensordot(queries, references, axes=(1, 1)).swapaxes(1, 2)


def cosines(queries: np.ndarray, references: np.ndarray, space: np.ndarray | None) -> np.ndarray:
    return np.linalg.svdvals(products(queries, references, space))


def similarity(
    queries: np.ndarray,
    references: np.ndarray,
    space: np.ndarray | None = None,
    n_angles: int | None = None,
) -> np.ndarray:
    """Mean cos² of the smallest canonical angles, (n_queries, n_references)."""
    if n_angles:
        return np.mean(cosines(queries, references, space)[..., :n_angles] ** 2, axis=2)
    blocks = products(queries, references, space)
    return np.sum(blocks**2, axis=(2, 3)) / min(blocks.shape[2:])


def class_scores(similarities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.column_stack([similarities[:, labels == label].max(1) for label in np.unique(labels)])


def fisher(scores: np.ndarray, labels: np.ndarray) -> float:
    """Equation 6 on rows of class scores, with ε the mean eigenvalue of Sw."""
    centres = np.empty_like(scores)
    for label in np.unique(labels):
        centres[labels == label] = scores[labels == label].mean(0)
    within, between = scores - centres, centres - scores.mean(0)
    sw, sb = within.T @ within, between.T @ between
    return float(np.trace(sb @ np.linalg.inv(sw + np.mean(np.diag(sw)) * np.eye(len(sw)))))
