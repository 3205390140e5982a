"""Synthetic image sets of any size."""

import numpy as np


def make_sets(
    n_classes: int, n_sets: int, length: int, side: int, random_state: int = 0
) -> tuple[list[np.ndarray], np.ndarray]:
    """`n_sets` noisy 8-bit sets per class, from a subspace that all share and one of its own.

    The classes depend on `side` alone, so another `random_state` gives test sets.
    """
    model, rng = np.random.default_rng(side), np.random.default_rng([random_state, 1])
    shared = model.standard_normal((30, side * side), np.float32) / np.arange(1, 31)[:, None] ** 0.5
    sets = []
    for _ in range(n_classes):
        patterns = np.vstack(
            [shared, 0.1 * model.standard_normal((8, side * side))], dtype=np.float32
        )
        images = rng.standard_normal((n_sets, length, len(patterns)), np.float32) @ patterns
        images += 0.5 * rng.standard_normal(images.shape, np.float32)
        sets += list(
            (128 + 15 * images).clip(0, 255).astype(np.uint8).reshape(n_sets, length, side, side)
        )
    return sets, np.repeat(np.arange(n_classes), n_sets)
