"""Whether the figures that a model states hold on new data: python benchmarks/promises.py [PART].

The parts are noise, photos, tasks and updates, and give the tables of docs/results.md. A row is
the mean over several random draws of the training sets. Its truth is measured on other sets.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import yardstick
from recognising import some
from threadpoolctl import threadpool_limits

from evosub import AutoSubspaceClassifier, EvolvedSubspaceClassifier

ASKED = 0.05  # the share of known sets to reject
FIRST_STATE = 100  # The constants of the method were chosen on the draws from 0 to 9.


class Draw(NamedTuple):
    train: list[Any]
    y_train: Any
    test: list[Any]
    y_test: Any
    groups: Any = None


@cache
def tasks() -> dict[str, list[Any]]:
    return yardstick.load()[0]


def noise(n_sets: int, rng: Any) -> Draw:
    train, test = (list(rng.normal(size=(n, 20, 6))) for n in (n_sets, 600))
    return Draw(train, np.arange(n_sets) % 3, test, np.arange(600) % 3)


def people(rng: Any) -> Draw:
    """Recordings that show who made them and nothing else, with a label for each person."""
    who = np.r_[np.repeat(range(12), 10), 12:612]
    means, mixes = 2 * rng.normal(size=(612, 3)), rng.normal(size=(612, 3, 3))
    sets = [means[i] + rng.normal(size=(30, 3)) @ mixes[i] for i in who]
    return Draw(sets[:120], who[:120] % 2, sets[120:], who[120:] % 2, who[:120])


def photos(n_parts: int, n_sets: int, size: int, rng: Any) -> Draw:
    """Some of ETH-80's objects, each with a few small sets of random views."""
    split = tasks()["eth80"][0]
    objects, used = split.train + split.test, n_sets * size
    parts = [rng.permutation(objects[i]) for i in rng.permutation(80)[:n_parts]]
    train = [views for part in parts for views in np.split(part[:used], n_sets)]
    test = [rng.permutation(part[used:])[:size] for part in parts for _ in range(12)]
    return Draw(train, np.repeat(range(n_parts), n_sets), test, np.repeat(range(n_parts), 12))


def resplit(name: str, rng: Any) -> Draw:
    """A task's sets, divided anew at random, with as many of each class to train on as before."""
    split = tasks()[name][0]
    sets, y = split.train + split.test, np.r_[split.y_train, split.y_test]
    trains = np.zeros(len(y), bool)
    for label, count in zip(*np.unique(split.y_train, return_counts=True)):
        trains[rng.permutation(np.flatnonzero(y == label))[:count]] = True
    return Draw(some(sets, trains), y[trains], some(sets, ~trains), y[~trains])


def fitted(draw: Draw, state: int, kind: Any = AutoSubspaceClassifier) -> Any:
    return kind(random_state=state).fit(draw.train, draw.y_train, groups=draw.groups)


def grown(n_first: int, draw: Draw, state: int) -> Any:
    """Fit the first classes, and add the others five at a time."""
    classes, y = np.unique(draw.y_train), draw.y_train
    masks = [np.isin(y, part) for part in np.split(classes, range(n_first, len(classes), 5))]
    model = AutoSubspaceClassifier(random_state=state).fit(some(draw.train, masks[0]), y[masks[0]])
    for mask in masks[1:]:
        model.add(some(draw.train, mask), y[mask])
    return model


def halved(draw: Draw, state: int) -> Any:
    model = fitted(draw, state)
    return model.remove(model.classes_[1::2])


def row(name: str, make: Callable[[Any], Draw], n_draws: int, fit: Any = fitted) -> str:
    results = []
    for state in range(FIRST_STATE, FIRST_STATE + n_draws):
        draw = make(np.random.default_rng(state))
        model = fit(draw, state)
        known, found = np.isin(draw.y_test, model.classes_), model.validation_
        scores, familiarity, _ = model.model_.assess(some(draw.test, known), mixed=True)
        truth = np.mean(model.classes_[scores.argmax(1)] == draw.y_test[known])
        rejected = np.mean(familiarity < model.model_.least_familiarity(ASKED))
        confidence = scores.max(1).mean() if model.model_.sharpness else np.nan
        # The interval is printed to a tenth of a point.
        covered = found["low"] <= truth <= found["high"] + 0.0005
        width = found["high"] - found["low"]
        results.append([truth, found["accuracy"], width, confidence, rejected, covered])
    *means, covered = np.mean(results, 0)
    cells = ["" if np.isnan(value) else f"{100 * value:.1f}" for value in means]
    return f"| {name} | {' | '.join(cells)} | {round(covered * n_draws)} of {n_draws} |"


def on_noise() -> Iterator[str]:
    for n_sets in 12, 24, 90:
        yield row(f"{n_sets} sets of noise", partial(noise, n_sets), 40)
    yield row("12 people, a label for each", people, 40)
    for name, kind in ("Evolved", EvolvedSubspaceClassifier), ("paper", quick_paper):
        yield row(f"24 sets of noise, {name}", partial(noise, 24), 40, partial(fitted, kind=kind))


def quick_paper(random_state: int) -> Any:
    settings = {"mutation": "rescale", "population_size": 20, "max_evaluations": 300}
    return EvolvedSubspaceClassifier.paper(random_state=random_state, **settings)


def on_photos() -> Iterator[str]:
    for shape in (20, 2, 5), (20, 3, 3), (20, 1, 10), (60, 2, 5):
        yield row("{} objects, {} × {} photos".format(*shape), partial(photos, *shape), 20)


def on_tasks() -> Iterator[str]:
    return (row(name, partial(resplit, name), 10) for name in tasks())


def on_updates() -> Iterator[str]:
    yield row("5 objects grown to 60", partial(photos, 60, 2, 5), 20, partial(grown, 5))
    for name, n_first in ("epilepsy", 2), ("vowels", 3), ("handwriting", 6):
        make = partial(resplit, name)
        yield row(f"{name}, grown from {n_first} classes", make, 10, partial(grown, n_first))
    yield row("20 objects, half removed", partial(photos, 20, 2, 5), 20, halved)


PARTS = {"noise": on_noise, "photos": on_photos, "tasks": on_tasks, "updates": on_updates}

if __name__ == "__main__":
    print("| Data | Truth | Estimate | Width | Probability | Rejected | Covered |")
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            for line in PARTS[part]():
                print(line, flush=True)
