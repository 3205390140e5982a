"""Seconds for the other things that users call: python benchmarks/everyday.py.

With the argument "small", it leaves out the large size and the sizes of models.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image
from speed import seconds
from synthetic import make_sets

import evosub

SIZES = {"100 images": (5, 2, 10, 16), "10,000 images": (100, 10, 10, 32)}


def write_photos(folder: Path, X: list[np.ndarray], y: np.ndarray) -> None:
    for i, (images, label) in enumerate(zip(X, y)):
        (where := folder / f"class{label}" / f"set{i}").mkdir(parents=True)
        for j, image in enumerate(images):
            Image.fromarray(image).save(where / f"{j}.png")


def write_table(path: Path, n_sets: int, length: int, n_features: int = 12) -> None:
    """Sets of five classes, which differ in how much each feature varies."""
    rng = np.random.default_rng(0)
    scales = rng.uniform(0.5, 2, (5, n_features))
    with path.open("w") as file:
        print("set", "label", *(f"x{i}" for i in range(n_features)), sep=",", file=file)
        for i in range(n_sets):
            for row in scales[i % 5] * rng.normal(size=(length, n_features)):
                print(f"s{i}", f"c{i % 5}", *(f"{x:.4f}" for x in row), sep=",", file=file)


def write_video(path: Path, X: list[np.ndarray]) -> None:
    height, width = X[0].shape[1:]
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate=25, width=width, height=height)
        for image in np.concatenate(X):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        video.mux(stream.encode())


def python(folder: Path, *words: str) -> None:
    subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)


def command(folder: Path, line: str, repeats: int = 2) -> float:
    """The seconds of a command, from the start of Python."""
    return seconds(partial(python, folder, "-m", "evosub", *line.split()), repeats)


def commands(folder: Path, X: list[np.ndarray], y: np.ndarray) -> Iterator[tuple[str, float]]:
    """The video has a frame for each image, and the table as many rows."""
    run, one = partial(command, folder), "photos/class0/set0"
    write_video(folder / "video.mp4", X)
    turned = [np.rot90(images, axes=(1, 2)) for images, label in zip(X, y) if label == 0]
    write_photos(folder / "more", turned, y)
    write_table(folder / "table.csv", max(10, len(X) // 5), 50)
    write_table(folder / "set.csv", 1, 50)
    importing = partial(python, folder, "-c", "import sklearn.svm")
    yield "`import sklearn.svm`, to compare with", seconds(importing, 2)
    yield "`evosub fit`", run("fit photos --model m", 1)
    yield "`evosub info`", run("info m")
    yield "`evosub predict`, one set", run(f"predict m {one}")
    yield "The same with `--false-rejection`", run(f"predict m {one} --false-rejection 0.05")
    yield "The same with `--top 3`", run(f"predict m {one} --top 3")
    yield "The same with `--picture`", run(f"predict m {one} --picture near.png")
    yield "`evosub predict --window 10`, a video", run("predict m video.mp4 --window 10", 1)
    yield "`evosub add`, one class", run("add m more/class0 --label new", 1)
    yield "`evosub remove`, one class", run("remove m new", 1)
    run("fit table.csv --model t", 1)
    yield "`evosub predict`, one set in a table", run("predict t set.csv")
    yield "`evosub predict --window 20`, a log", run("predict t table.csv --window 20", 1)


def model_sizes(folder: Path) -> Iterator[tuple[str, float, float]]:
    """Megabytes of the data and of the default model."""
    write_photos(folder / "photos", *make_sets(4, 2, 17, 128))
    write_table(folder / "table.csv", 400, 104)
    for name, data in ("136 photos at 128×128", "photos"), ("A table of 41,600 rows", "table.csv"):
        command(folder, f"fit {data} --model m", 1)
        files = [path for path in [folder / data, *(folder / data).rglob("*")] if path.is_file()]
        yield name, sum(f.stat().st_size for f in files) / 1e6, (folder / "m").stat().st_size / 1e6


def timings(folder: Path, shape: tuple[int, int, int, int]) -> Iterator[tuple[str, float]]:
    X, y = make_sets(*shape)
    photos, saved = folder / "photos", folder / "model"
    write_photos(photos, X, y)
    yield "`load_sets`", seconds(partial(evosub.load_sets, photos), 2)
    for model in evosub.EvolvedSubspaceClassifier(), evosub.AutoSubspaceClassifier():
        name = type(model).__name__.removesuffix("SubspaceClassifier")
        model.set_params(random_state=0, n_jobs=-1)
        yield f"{name}: fit", seconds(partial(model.fit, X, y), 1)
        yield f"{name}: one query", seconds(partial(model.predict, X[:1]))
        yield f"{name}: save", seconds(partial(evosub.save_model, model, saved), 2)
        yield f"{name}: load", seconds(partial(evosub.load_model, saved), 2)
    yield from commands(folder, X, y)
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
    is_whole, columns = sys.argv[1:] != ["small"], []
    sizes = list(SIZES)[: None if is_whole else 1]
    for size in sizes:
        with TemporaryDirectory() as folder:
            columns.append(dict(timings(Path(folder), SIZES[size])))
    print(f"| Seconds | {' | '.join(sizes)} |\n|---|{'---|' * len(sizes)}")
    for name in columns[0]:
        cells = (
            np.format_float_positional(c[name], 2, fractional=False, trim="-") for c in columns
        )
        print(f"| {name} | {' | '.join(cells)} |")
    if is_whole:
        print("\n| Megabytes | Data | Model |\n|---|---|---|")
        with TemporaryDirectory() as folder:
            for name, data, model in model_sizes(Path(folder)):
                print(f"| {name} | {data:.1f} | {model:.1f} |")
