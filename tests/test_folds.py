from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

from evosub.search.copies import find_copies
from evosub.search.folds import splits

LABELS = np.arange(30) % 3


def noise(lengths):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, 6)) for n in lengths]


def held_out(made):
    return [[i if rows is None else (i, *rows) for i, rows in split.queries] for split in made]


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(1, 9), st.integers(0, 5)), min_size=2, max_size=14
    )
)
def test_folds_never_share_a_vector_or_split_a_group(sets):
    labels, lengths, groups = map(np.array, zip(*sets))
    labels = np.unique(labels, return_inverse=True)[1]
    several = [k for k in set(labels) if len(set(groups[labels == k])) > 1]
    for split in splits(noise(lengths), labels, None, groups):
        seen, held = (
            {(i, row) for i, rows in side for row in (range(lengths[i]) if rows is None else rows)}
            for side in split
        )
        assert not seen & held
        assert len(seen | held) == sum(lengths)
        sides = [
            {groups[i] for i, _ in side if len(several) > 1 or labels[i] in several}
            for side in split
        ]
        assert not sides[0] & sides[1]
        assert all(
            b == a + 1 for _, rows in split.queries if rows is not None for a, b in pairwise(rows)
        )


def test_the_folds_that_stored_checkpoints_depend_on():
    made = splits(noise([3] * 6), np.array([2, 0, 1, 0, 2, 0]), None, None)
    assert held_out(made) == [[1, (2, 0)], [0, (2, 1), 3], [(2, 2), 4, 5]]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [("abcdee", [[0, 2], [1, 3]]), ("abcdbb", [[0, 2], [1, 3, 4, 5]])],
)
def test_a_class_with_one_group_is_never_cut(groups, expected):
    assert held_out(splits(noise([4] * 6), np.arange(6) // 2, None, [*groups])) == expected


def test_copies_join_groups_and_stay_in_one_fold():
    sets, groups = noise([5] * 30), np.arange(30) // 2
    sets[29] = sets[2]
    assert any({2, 29} <= set(held) for held in held_out(splits(sets, LABELS, 4, None)))
    assert any({2, 3, 28, 29} <= set(held) for held in held_out(splits(sets, LABELS, 4, groups)))
    with pytest.raises(ValueError, match="set 2 is a copy of set 29"):
        splits(sets, LABELS, KFold(2), None)


def test_parts_of_a_lone_set_are_not_found_in_its_copy():
    a, b = noise([6, 6])
    for split in splits([a, a[::-1], b], np.array([0, 0, 1]), None, None):
        assert [[piece.owner for piece in side] for side in split] == [[0, 2], [0, 2]]


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        np.float16,
        lambda s: s.astype(np.float32).astype(float),
        lambda s: s[::-1].reshape(-1, 2, 3),
        lambda s: s[3:6],
        lambda s: np.r_[s[:7], s[7:] + 1],
        lambda s: np.r_[s, s, np.zeros((30, 6))],
    ],
)
def test_copies_are_found(change):
    sets = noise([10] * 29)
    assert find_copies([*sets, change(sets[4])], LABELS).tolist() == [*range(29), 4]


def test_overlapping_windows_are_one_group():
    windows = [whole[i : i + 10] for whole in noise([19] * 3) for i in range(10)]
    assert find_copies(windows, LABELS).tolist() == [0] * 10 + [10] * 10 + [20] * 10


SHARED = np.random.default_rng(1).normal(size=(20, 6))
HONEST = {
    "blank frames": lambda rng, k: np.r_[rng.normal(size=(1, 6)), np.zeros((9, 6))],
    "a long title": lambda rng, k: np.r_[SHARED, rng.normal(size=(5, 6))],
    "one-hot": lambda rng, k: np.eye(60)[rng.choice(40, 20, replace=False) + 10 * k],
    "words": lambda rng, k: SHARED[rng.integers(0, 6, 900) + 6 * k],
    "bits": lambda rng, k: rng.integers(0, 2, (20, 5), np.uint8),
    "a large offset": lambda rng, k: 1e12 + rng.normal(size=(10, 6)),
    "huge values": lambda rng, k: 1e60 * rng.normal(size=(10, 6)),
    "tiny values": lambda rng, k: 1e-60 * rng.normal(size=(10, 6)),
}


@pytest.mark.parametrize("kind", HONEST)
def test_among_honest_sets_only_the_copy_is_found(kind):
    rng = np.random.default_rng(0)
    sets = [HONEST[kind](rng, k) for k in LABELS[:29]]
    assert find_copies([*sets, sets[2][::-1]], LABELS).tolist() == [*range(29), 2]


def test_sets_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    sets = [np.eye(4)[rng.integers(0, 2, 3) + k] for k in LABELS]
    assert find_copies(sets, LABELS).tolist() == [*range(30)]
    assert find_copies([np.zeros((2, 3))] * 30, LABELS).tolist() == [*range(30)]
