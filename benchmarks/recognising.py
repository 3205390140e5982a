"""A recogniser in use, on the real tasks: python benchmarks/recognising.py.

It prints the figures of docs/results.md on strangers, added classes and single images.
"""

import time
from typing import Any

import numpy as np
import yardstick
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from evosub import AutoSubspaceClassifier

WITH_STRANGERS = ("eth80", "eth80_identity", "coil20_arcs", "vowels", "natops")
ASKED = 0.05  # the share of known sets to reject


def fitted(split: Any, kept: Any) -> AutoSubspaceClassifier:
    groups = None if split.groups is None else split.groups[kept]
    model = AutoSubspaceClassifier(random_state=0)
    return model.fit(some(split.train, kept), split.y_train[kept], groups=groups)


def some(sets: list[Any], kept: Any) -> list[Any]:
    return [values for values, keep in zip(sets, kept) if keep]


def single_images(splits: dict[str, Any]) -> None:
    print("\n| Task | One image: right | Confidence |")
    for name, split in splits.items():
        if split.train[0].ndim > 2:
            model = fitted(split, np.ones(len(split.train), bool))
            single = model.predict_proba([values[[len(values) // 2]] for values in split.test])
            right = np.mean(model.classes_[single.argmax(1)] == split.y_test)
            print(f"| {name} | {right:.0%} | {single.max(1).mean():.2f} |", flush=True)


def strangers(splits: dict[str, Any]) -> None:
    print("\n| Task | AUROC | Of the probability | Known rejected | Unknown rejected |")
    for name in WITH_STRANGERS:
        split = splits[name]
        classes = np.unique(split.y_train)[::2]
        model, known = (
            fitted(split, np.isin(split.y_train, classes)),
            np.isin(split.y_test, classes),
        )
        scores, familiarity, _ = model.model_.assess(split.test)
        rejected = familiarity < model.model_.least_familiarity(ASKED)
        areas = [f"{roc_auc_score(known, values):.3f}" for values in (familiarity, scores.max(1))]
        shares = [f"{rejected[side].mean():.0%}" for side in (known, ~known)]
        print(f"| {name} | {' | '.join(areas + shares)} |", flush=True)


def adding(split: Any) -> None:
    old = split.y_train < 70
    model, start = fitted(split, old), time.process_time()
    model.add(some(split.train, ~old), split.y_train[~old])
    added = time.process_time()
    refit = fitted(split, old | True)
    seconds = time.process_time() - added
    print(f"\nAdding 10 classes to 70: {added - start:.2f} s; refit: {seconds:.1f} s")
    print("Accuracy:", *(f"{one.score(split.test, split.y_test):.1%}" for one in (model, refit)))


if __name__ == "__main__":
    first_splits = {name: splits[0] for name, splits in yardstick.load()[0].items()}
    with threadpool_limits(1):
        strangers(first_splits)
        adding(first_splits["eth80_identity"])
        single_images(first_splits)
