"""The stored samples. Running this file writes them, in the formats of the evosub that runs it.

Run it once for each new format, as ``python samples.py NAME.zip``, and never again for an old one.
"""

import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import evosub
from evosub import AutoSubspaceClassifier as Auto
from evosub import DiscriminantSubspaceClassifier as Discriminant
from evosub import EachVector
from evosub import EvolvedSubspaceClassifier as Evolved
from evosub import MutualSubspaceClassifier as Mutual
from evosub_plugins import Drop

LABELS = np.array(["ant", "bee", "cat"] * 3)
SEARCH = {"population_size": 8, "n_generations": 3, "random_state": 0}


def draw(shape, seed):
    """Nine sets. The frozen RandomState gives the same numbers in every release of NumPy."""
    patterns = np.random.RandomState(0).normal(size=(3, 3, *shape))
    rng = np.random.RandomState(seed)
    noises = [rng.normal(size=(8, *shape)) for _ in LABELS]
    sets = [np.tensordot(rng.normal(size=(8, 3)), patterns[i % 3], 1) for i in range(9)]
    return [(values + 1.5 * noise).round(2) for values, noise in zip(sets, noises)]


def data(name, seed=1):
    sets = draw((6, 6) if "images" in name else (12,), seed)
    if name == "subspace":
        return np.concatenate(sets), LABELS.repeat(8)
    return sets, LABELS


def own_fitness(outcome):
    return outcome.margins.mean()


def models():
    def after(transformer):
        return make_pipeline(EachVector(transformer), Mutual(2))

    gaussian = evosub.GaussianFeatures(10)
    images = {"plain": None, "hog": evosub.HOG(2), "gradients": evosub.Gradients(2, 4)}
    vectors = {"plain": None, "gaussian": evosub.GaussianFeatures(12, standardise=True)}
    quick = Evolved(population_size=4, n_generations=1, committee=2, n_components=2)
    return {
        "subspace": evosub.SubspaceClassifier(2),
        "mutual": Mutual(2, n_query_components=3, threshold=0.4, reject_label="none"),
        "ratio": Mutual(0.8),
        "mutual-angles": Mutual(3, n_angles=2, similarity="angle", space="gds"),
        "mutual-space": Mutual(2, space=evosub.Space(np.eye(12)[:, :3], np.full(3, 0.2), 1.0)),
        "evolved": Evolved(**SEARCH),
        "rotated": Evolved.paper(mutation="rotate", fitness=own_fitness, **SEARCH),
        "discriminant": Discriminant(Evolved(**SEARCH), alpha=0.1),
        "auto": Auto(features=vectors, search=quick, random_state=0),
        "auto-images": Auto(features=images, search=quick, random_state=0),
        "gaussian": after(gaussian),
        "hog-images": after(images["hog"]),
        "gradients-images": after(images["gradients"]),
        "pca": after(PCA(8, whiten=True)),
        "truncated-svd": after(TruncatedSVD(8, random_state=0)),
        "nystroem": after(Nystroem(gamma=0.01, n_components=10, random_state=0)),
        "rbf-sampler": after(RBFSampler(gamma="scale", n_components=10, random_state=0)),
        "scalers": after(make_pipeline(StandardScaler(), MinMaxScaler(), Normalizer())),
    }


def searches():
    return {
        "default": Evolved(**SEARCH),
        "paper": Evolved.paper(survival_rate=0.4, **SEARCH),
        "rotated": Evolved.paper(mutation="rotate", **SEARCH),
        "objects": Evolved.paper(mutation=Drop(0.2), **SEARCH),
    }


def methods():
    return {
        "mutual": Mutual(2),
        "evolved": Evolved(**SEARCH),
        "paper": Evolved.paper(**SEARCH),
        "discriminant": Discriminant(Evolved(**SEARCH)),
        "pipeline": make_pipeline(EachVector(PCA(8)), Evolved(**SEARCH)),
        "auto": Auto(),
        "auto-search": Auto(search=Evolved(**SEARCH)),
    }


def write(folder):
    expected = {}
    for name, model in models().items():
        evosub.save_model(model.fit(*data(name)), folder / name, preprocessing={"size": (6, 6)})
        expected[name] = model.decision_function(data(name, 2)[0])
    for name, model in searches().items():
        model.set_params(checkpoint=folder / f"{name}.finished").fit(*data(name))
        expected[f"{name}.finished"] = model.decision_function(data(name, 2)[0])
        expected[f"{name}.best"] = [row["best"] for row in model.history_]
        model.set_params(checkpoint=folder / f"{name}.unfinished", n_generations=1).fit(*data(name))
    path = folder / "comparison"
    result = evosub.compare(methods(), *data(""), cv=3, n_repeats=1, checkpoint=path)
    expected["comparison"] = [run.score for run in result.records]
    np.savez(folder / "expected.npz", **expected)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        zipfile.ZipFile(sys.argv[1], "x", zipfile.ZIP_LZMA) as archive,
    ):
        write(Path(folder))
        for path in sorted(Path(folder).iterdir()):
            archive.write(path, path.name)
