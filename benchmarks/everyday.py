"""Seconds for the other things that users call: python benchmarks/everyday.py."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from speed import seconds
from synthetic import make_sets

import evosub

SIZES = {"100 images": (5, 2, 10, 16), "10,000 images": (100, 10, 10, 32)}


def timings(folder: Path, shape: tuple[int, int, int, int]) -> Iterator[tuple[str, float]]:
    X, y = make_sets(*shape)
    photos, saved = folder / "photos", folder / "model"
    for i, (images, label) in enumerate(zip(X, y)):
        (where := photos / f"class{label}" / f"set{i}").mkdir(parents=True)
        for j, image in enumerate(images):
            Image.fromarray(image).save(where / f"{j}.png")
    yield "`load_sets`", seconds(partial(evosub.load_sets, photos), 2)
    for model in evosub.EvolvedSubspaceClassifier(), evosub.AutoSubspaceClassifier():
        name = type(model).__name__.removesuffix("SubspaceClassifier")
        model.set_params(random_state=0, n_jobs=-1)
        yield f"{name}: fit", seconds(partial(model.fit, X, y), 1)
        yield f"{name}: one query", seconds(partial(model.predict, X[:1]))
        yield f"{name}: save", seconds(partial(evosub.save_model, model, saved), 2)
        yield f"{name}: load", seconds(partial(evosub.load_model, saved), 2)
    command = [sys.executable, "-m", "evosub", "predict", saved, photos / "class0/set0"]
    yield (
        "`evosub predict`, one set",
        seconds(partial(subprocess.run, command, check=True, capture_output=True), 2),
    )
    pool, rng = evosub.Evaluator(X, y).pool, np.random.default_rng(0)
    genes = pool.genes("omsm") + pool.genes("gds")
    for name in "drop", "insert", "swap", "rescale", "rotate", "rewhiten", "bend":
        mutate = evosub.Part("mutation", name)
        yield (
            f"Mutation `{name}`",
            seconds(lambda mutate=mutate: mutate(pool.individual(genes), rng)),
        )
    methods = {str(space): evosub.MutualSubspaceClassifier(space=space) for space in (None, "gds")}
    result = evosub.compare(methods, X, y, n_repeats=1)
    yield "HTML report", seconds(partial(result.to_html, folder / "report.html"), 2)


if __name__ == "__main__":
    evosub.EvolvedSubspaceClassifier().fit(*make_sets(3, 3, 5, 6))  # loads the compiled loops
    columns = []
    for shape in SIZES.values():
        with TemporaryDirectory() as folder:
            columns.append(dict(timings(Path(folder), shape)))
    print(f"| Seconds | {' | '.join(SIZES)} |\n|---|---|---|")
    for name in columns[0]:
        cells = (
            np.format_float_positional(c[name], 2, fractional=False, trim="-") for c in columns
        )
        print(f"| {name} | {' | '.join(cells)} |")
