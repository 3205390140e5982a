"""Finding sets that are copies of each other, so that no split separates them."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln

from evosub.geometry.dealing import firsts
from evosub.geometry.sets import Array, flatten

# Sets count as copies only if unrelated sets would be so alike with less than this probability.
CHANCE = 0.01
# A vector that occurs in more sets than this is ignored, which keeps the work linear in the data.
MAX_HOLDERS = 100
SAMPLE = 200  # this many vectors tell whether the data is discrete


def find_copies(sets: list[Array], labels: Array) -> Array:
    """Return, for each set, the position of the first set that it is a copy of, or else its own.

    Two sets are copies if they hold the same vectors in any order and dtype, or if one has most of
    its distinct vectors in the other. Vectors that unrelated sets share too, such as blank frames,
    do not count as evidence.
    """
    sets, origins = flatten(sets), np.arange(len(sets))
    for dtype in _precisions(sets):
        counts, examples = _count_vectors(sets, dtype)
        # If all vectors differ at this precision, they also differ at the finer ones.
        if counts.shape[1] == sum(map(len, sets)):
            break
        origins = joined(origins, _copies(counts, labels, _is_discrete(examples, counts.shape[1])))
    return origins


def joined(*partitions: Any) -> Array:
    """Merge several groupings of the sets, each given as an array with a value for each set.

    Sets that share a value in any of them end in one group, numbered by its first set.
    """
    starts = [firsts(partition) for partition in partitions]
    n = len(starts[0])
    return _linked(n, np.tile(np.arange(n), len(starts)), np.concatenate(starts))


def _linked(n: int, left: Array, right: Array) -> Array:
    """Group n sets by the links from `left` to `right`, and number each group by its first set."""
    links = sparse.coo_matrix((np.ones(len(left)), (left, right)), (n, n))
    return firsts(connected_components(links, directed=False)[1])


def _precisions(sets: list[Array]) -> list[np.dtype]:
    """The dtypes to compare in, coarsest first. A float64 copy may once have been float32."""
    dtypes = {values.dtype for values in sets}
    exact = np.result_type(*dtypes)
    dtypes |= {np.dtype(np.float32)} if exact.kind == "f" else set()
    coarser = [dtype for dtype in dtypes if dtype.kind == "f" and dtype.itemsize < exact.itemsize]
    return [*sorted(coarser), exact]


def _count_vectors(sets: list[Array], dtype: np.dtype) -> tuple[Any, Array]:
    """Count how often each set holds each distinct vector, apart from the zero vector.

    Return the counts as a sparse (n_sets, n_vectors) matrix, and a sample of the distinct vectors.
    """
    hashes: list[int] = []
    for values in sets:
        with np.errstate(over="ignore"):
            rows = values.astype(dtype, order="C")
        rows += dtype.type(0)  # makes -0.0 the same as 0.0
        hashes += map(hash, rows.view(f"V{rows[0].nbytes}").ravel().tolist())
    lengths = [*map(len, sets)]
    owners, starts = np.repeat(np.arange(len(sets)), lengths), np.cumsum([0, *lengths])
    kept = np.flatnonzero(np.array(hashes) != hash(bytes(rows[0].nbytes)))
    _, first, numbers = np.unique(np.array(hashes)[kept], return_index=True, return_inverse=True)
    counts = sparse.csr_matrix(
        (np.ones(len(kept), int), (owners[kept], numbers)), (len(sets), len(first))
    )
    chosen = np.sort(kept[first])[:: 1 + len(first) // SAMPLE]
    with np.errstate(over="ignore"):
        return counts, np.array([sets[owners[i]][i - starts[owners[i]]] for i in chosen], dtype)


def _is_discrete(examples: Array, n_vectors: int) -> bool:
    """Whether the features take so few values that unrelated vectors turn out equal."""
    if (n := len(examples)) < 2:
        return True
    agreeing = sum((examples[:i] == examples[i]).sum(0) for i in range(1, n)) / (n * (n - 1) / 2)
    return bool(n_vectors * np.prod(agreeing) > CHANCE)


def _copies(counts: Any, labels: Array, discrete: bool) -> Array:
    """What `find_copies` returns, from the counts of `_count_vectors`."""
    n = len(labels)
    seen: dict[bytes, int] = {}
    contents = zip(*(np.split(part, counts.indptr[1:-1]) for part in (counts.indices, counts.data)))
    # For each set, this finds the first set that holds exactly the same vectors.
    same = np.array(
        [seen.setdefault(a.tobytes() + b.tobytes(), i) for i, (a, b) in enumerate(contents)]
    )
    originals = np.unique(same)
    different = counts[originals]
    # For each vector, count the different sets that hold it, and those that hold it more than once.
    holders, repeaters = ((different > least).getnnz(0) for least in (0, 1))
    # Unrelated sets can share vectors, such as a title frame or the words of a vocabulary. Only the
    # other vectors, the telling ones, are evidence of a copy.
    common = (holders > np.clip(len(originals) / 2, 3, MAX_HOLDERS)) | (repeaters > 2) | discrete
    telling = (different[:, ~common] > 0).astype(int)
    sizes, shared = different.getnnz(1), (telling @ telling.T).tocoo()
    most = 2 * shared.data > np.minimum(sizes[shared.row], sizes[shared.col])
    # Equal sets are copies if they hold a telling vector, or are unlikely to be equal by chance.
    sure = np.isin(same, originals[telling.getnnz(1) > 0])
    sure |= _log_chances(counts, labels) < np.log(CHANCE / n**2)
    return _linked(
        n,
        np.r_[np.flatnonzero(sure), originals[shared.row[most]]],
        np.r_[same[sure], originals[shared.col[most]]],
    )


def _log_chances(counts: Any, labels: Array) -> Array:
    """Return the log probability that random draws from a set's class give exactly that set."""
    entries, lengths = counts.tocoo(), np.ravel(counts.sum(1))
    classes = labels[entries.row].astype(np.int64)
    pairs = firsts(classes * counts.shape[1] + entries.col)
    shares = np.bincount(pairs, entries.data)[pairs] / np.bincount(labels, lengths)[classes]
    terms = entries.data * np.log(shares) - gammaln(entries.data + 1)
    return gammaln(lengths + 1) + np.bincount(entries.row, terms, len(labels))
