"""Small example data that needs no download."""

import numpy as np
from sklearn.datasets import load_digits

from evosub.files.data import SetData


def load_digit_sets(
    n_sets: int = 4, train_size: int = 5, test_size: int = 2
) -> tuple[SetData, SetData]:
    """scikit-learn's handwritten digits (Alpaydin and Kaynak 1998), as training and test sets.

    Each digit's first images make `n_sets` training sets, and its later ones the test sets.
    """
    digits, n = load_digits(), n_sets * train_size
    train, test = [], []
    for label in range(10):
        images = digits.images[digits.target == label]
        if n + test_size > len(images):
            raise ValueError(f"digit {label} has only {len(images)} images")
        train += [(label, images[i : i + train_size]) for i in range(0, n, train_size)]
        test += [
            (label, images[i : i + test_size])
            for i in range(n, len(images) - test_size + 1, test_size)
        ]
    return _as_data(train), _as_data(test)


def _as_data(pairs: list[tuple[int, np.ndarray]]) -> SetData:
    labels, sets = zip(*pairs)
    return SetData(list(sets), np.array(labels), [f"set {i}" for i in range(len(sets))])
