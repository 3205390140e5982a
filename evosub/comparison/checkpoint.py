"""Keeping a comparison's finished runs, and resuming from them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from evosub.atomic import PathLike
from evosub.comparison.result import Run
from evosub.comparison.study import Job, Study, prepared
from evosub.fingerprints import check_same, describe, digest
from evosub.storage import read_archive, up_to_date, write_archive

VERSION = 1


@contextmanager
def keeping(
    done: dict[Job, Run], path: PathLike | None, study: Study, random_state: Any
) -> Iterator[Callable[[], None]]:
    """Fill `done` from the checkpoint, and give the function that saves it when that is due."""
    if path is None:
        yield lambda: None
        return
    settings = {
        "the data X": digest(study.sets),
        "the data y": digest([study.y]),
        "the data groups": digest([study.groups]),
        "random_state": describe(random_state),
        "scoring": describe(study.scorer),
    }
    for name, estimator in study.estimators.items():
        model = prepared(estimator, 0)
        settings[f"the class of {name}"] = type(model).__name__
        settings |= {f"{k} of {name}": describe(v) for k, v in model.get_params(False).items()}
    trials = [f"{trial.fingerprint}/{trial.random_state}" for trial in study.trials]
    if Path(path).exists():
        stored = read_archive(path, "comparison", VERSION)
        check_same(path, stored["settings"], settings)
        for i, (was, now) in enumerate(zip(stored["trials"], trials)):
            check_same(path, {f"cv's split {i}": was}, {f"cv's split {i}": now})
        settings, trials = stored["settings"] | settings, max(stored["trials"], trials, key=len)
        done |= {(run.method, run.trial): run for run in map(Run._make, stored["runs"])}
    with up_to_date(partial(write_archive, path, "comparison", VERSION)) as update:
        yield lambda: update({"settings": settings, "trials": trials, "runs": [*done.values()]})
