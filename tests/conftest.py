import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

import evosub
from evosub.search.election import Election

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with the public data and the yardstick, named by EVOSUB_SHARED."""
    folder = os.environ.get("EVOSUB_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EVOSUB_SHARED does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def data():
    """Twelve ragged sets of three classes to train on, and thirty short ones to test on."""
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(3, 24)), rng.normal(size=(3, 2, 24))

    def draw(label, n):
        patterns = np.vstack([2 * shared, own[label]])
        return rng.normal(size=(n, 5)) @ patterns + 0.5 * rng.normal(size=(n, 24))

    names = np.array(["ant", "bee", "cat"])
    return SimpleNamespace(
        X=[draw(i % 3, 6 + i % 4) for i in range(12)],
        y=names[np.arange(12) % 3],
        test=[draw(i % 3, 5) for i in range(30)],
        y_test=names[np.arange(30) % 3],
    )


@pytest.fixture(scope="session")
def small():
    """Makes a quick evolved classifier with the published operators."""
    settings = {"population_size": 12, "n_generations": 4, "survival_rate": 0.3, "random_state": 0}
    return lambda **more: evosub.EvolvedSubspaceClassifier.paper(**settings | more)


@pytest.fixture
def without_estimate(monkeypatch):
    """Leaves out the short searches that estimate the accuracy, for tests that count calls."""
    seat = Election.seat
    monkeypatch.setattr(Election, "seat", lambda *arguments: seat(*arguments[:4]))


@pytest.fixture(scope="session")
def nets(tmp_path_factory):
    """A folder with tiny networks of random weights."""
    torch = pytest.importorskip("torch", reason="needs the network extra")
    library = pytest.importorskip("transformers", reason="needs the network extra")
    torch.manual_seed(0)
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vit = small | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
    resnet = library.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    root = tmp_path_factory.mktemp("nets")
    for name, model in {
        "dinov2": library.Dinov2Model(library.Dinov2Config(**small, image_size=28, patch_size=7)),
        "vit": library.ViTForImageClassification(library.ViTConfig(**vit)),
        "resnet": library.ResNetModel(resnet),
    }.items():
        model.save_pretrained(root / name)
        library.BitImageProcessorPil().save_pretrained(root / name)
    return root


@pytest.fixture
def cluster():
    """A Dask cluster of two worker processes on this machine."""
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=options
    ) as cluster:
        yield cluster
