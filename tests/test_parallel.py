import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import evosub
from evosub.cli import main
from evosub.search import parallel


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        yield client


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_the_result_is_the_same_on_every_backend(data, backend, monkeypatch):
    monkeypatch.setattr(parallel, "SMALL_ITEM", 0)
    monkeypatch.setattr(parallel, "SMALL_BATCH", 0)
    model = evosub.EvolvedSubspaceClassifier(
        fitness=lambda outcome: outcome.margins.mean(),
        mutation="mix",
        n_generations=2,
        random_state=0,
    )
    history, scores = model.fit(data.X, data.y).history_, model.class_scores(data.test)
    with parallel_config(backend=backend, n_jobs=2):
        assert model.fit(data.X, data.y).history_ == history
    assert_array_equal(model.class_scores(data.test), scores)


def test_kernels_compile_where_numba_can_write_no_cache():
    script = (
        "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []\n"
        "import numpy as np; from evosub.geometry.loops import bisect\n"
        "print(bisect(np.full((1, 1, 1, 64), 0.25), 1, 4)[0, 0, 0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0.25\n"


def test_the_users_parallel_config_is_followed():
    with parallel_config(n_jobs=3), parallel.Workers(None, None) as workers:
        assert workers.n_workers == 3
    with parallel_config("loky", n_jobs=2), parallel.Workers(None, None) as workers:
        assert os.getpid() not in workers.map(lambda data, item: os.getpid(), [0, 1])


def blas_threads():
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads(data, small):
    """Gives BLAS two threads, so that there is a limit to set and to lift."""
    small().fit(data.X, data.y)  # loads the libraries
    limit = threadpool_limits(2, user_api="blas")
    # threadpoolctl ignores other threads until the one that set a limit has left a `with` block.
    with threadpool_limits():
        pass
    yield
    with limit:
        pass


def test_blas_keeps_one_thread_until_the_last_user_leaves(two_blas_threads):
    first, second = parallel.one_blas_thread(), parallel.one_blas_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        while_in_use = one.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
        assert (while_in_use, blas_threads()) == ({1}, {2})


def test_overlapping_fits_agree_and_restore_the_blas_threads(data, small, two_blas_threads):
    with ThreadPoolExecutor(3) as threads:
        histories = list(threads.map(lambda _: small().fit(data.X, data.y).history_, range(6)))
    assert all(history == histories[0] for history in histories)
    assert blas_threads() == {2}


@pytest.mark.usefixtures("without_estimate")
def test_dask_gives_the_local_results_even_when_a_worker_dies(data, small, client, tmp_path):
    class Fitness:
        """Notes each arrival on a worker, and kills the first worker to see a third space."""

        def __init__(self):
            self.folder, self.home, self.calls = tmp_path, os.getpid(), 0

        def __setstate__(self, state):
            vars(self).update(state, calls=0)
            with (self.folder / "arrivals").open("a") as log:
                print(os.getpid(), file=log)

        def __call__(self, outcome):
            self.calls += 1
            if (
                os.getpid() != self.home
                and self.calls == 3
                and not (self.folder / "killed").exists()
            ):
                (self.folder / "killed").touch()
                os._exit(1)
            return outcome.separation

    model = small(fitness=Fitness(), mutation="mix", n_generations=6)
    local = model.fit(data.X, data.y).history_
    with parallel_config(backend="dask"):
        assert model.fit(data.X, data.y).history_ == local
    assert (tmp_path / "killed").exists()
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) >= 2


def test_the_command_line_on_dask(data, client, tmp_path, capsys):
    np.savez(tmp_path / "sets.npz", X=[values[:6] for values in data.X], y=data.y)
    common = [str(tmp_path / "sets.npz"), "--method", "evolved", "--n-generations", "1"]
    scores, tables = [], []
    for extra in [], ["--scheduler", client.scheduler.address]:
        assert main(["fit", *common, "--model", str(tmp_path / "m"), *extra]) == 0
        scores.append(evosub.load_model(tmp_path / "m").class_scores(data.test))
        assert (
            main(
                [
                    "compare",
                    *common,
                    "--mutation",
                    "none,drop",
                    "--csv",
                    str(tmp_path / "c"),
                    *extra,
                ]
            )
            == 0
        )
        tables.append(pd.read_csv(tmp_path / "c").drop(columns="seconds").to_dict())
    assert_array_equal(*scores)
    assert tables[0] == tables[1]
    assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


def test_compare_on_dask_survives_a_dying_worker(data, small, client, tmp_path):
    home = os.getpid()

    def fitness(outcome):
        if os.getpid() != home and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return outcome.margins.mean()

    methods = {name: small(fitness=fitness, mutation=name) for name in ("drop", "rescale")}
    local = evosub.compare(methods, data.X, data.y, n_repeats=1)
    with parallel_config(backend="dask"):
        remote = evosub.compare(methods, data.X, data.y, n_repeats=1)
    assert (tmp_path / "killed").exists()
    assert remote.curves == local.curves
    assert remote.runs.drop(columns="seconds").equals(local.runs.drop(columns="seconds"))
