import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

import evosub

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
