"""Keeping a comparison's finished runs, and resuming from them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evosub.comparison.result import Run
from evosub.comparison.study import Job, Study, prepared
from evosub.comparison.user_code import user_state
from evosub.model.archive import read_archive, up_to_date, write_archive
from evosub.model.atomic import PathLike, check_writable
from evosub.search.fingerprints import (
    check_same,
    describe,
    digest,
    goes_without_saying,
    is_described,
)

VERSION = 2
ONLY = ""  # This stands for the name of the data set if `compare` is given just one.


class Store:
    """The content of a checkpoint file, which has an entry for each data set."""

    def __init__(self, path: PathLike, update: Callable[[Any], None]) -> None:
        self.path, self.update = path, update
        self.entries: dict[str, Any] = {}
        if Path(path).exists():
            self.entries = read_archive(path, "comparison", VERSION, {1: lambda one: {ONLY: one}})


@contextmanager
def opened(path: PathLike | None) -> Iterator[Store | None]:
    """Open the checkpoint at `path`, if there is one. It is saved now and then, and on exit."""
    if path is None:
        yield None
        return
    with up_to_date(partial(write_archive, path, "comparison", VERSION)) as update:
        yield Store(path, update)


def resume(
    done: dict[Job, Run], store: Store | None, entry: str, study: Study, random_state: Any
) -> Callable[[], None]:
    """Put a data set's stored runs into `done`, and return a function that saves `done` again.

    `entry` is the data set's name in the file. The stored runs are refused if the data, the splits
    or a method's settings have changed. Settings do not show what the user's own code does, so a
    method with such code must also repeat stored runs and get the same results.
    """
    if store is None:
        return lambda: None
    path = store.path
    settings = {
        "the data X": digest(study.sets),
        "the data y": digest([study.y]),
        "the data groups": digest([study.groups]),
        "random_state": describe(random_state),
        "scoring": describe(study.scorer),
    } | {f"the view of {name}": digest(sets) for name, sets in study.views.items()}
    trials = [f"{trial.fingerprint}/{trial.random_state}" for trial in study.trials]
    stored = store.entries.get(entry, {"settings": {}, "trials": [], "runs": []})
    check_same(path, stored["settings"], settings)
    for i, (was, now) in enumerate(zip(stored["trials"], trials)):
        check_same(path, {f"cv's split {i}": was}, {f"cv's split {i}": now})
    settings, trials = stored["settings"] | settings, max(stored["trials"], trials, key=len)
    done |= {(run.method, run.trial): run for run in (Run(*row) for row in stored["runs"])}
    models = {name: prepared(estimator, 0) for name, estimator in study.estimators.items()}
    for name, model in models.items():
        _check_settings(path, name, model, settings)
    # For each method, `states` has a hash of its user code, or None if it has no such code.
    states = stored.get("states", {})
    incomplete = [job for job, run in done.items() if _is_incomplete(run, study)]
    for name, model in models.items():
        runs = [done[name, i] for i in range(len(study.trials)) if (name, i) in done]
        state, former = user_state([model, study.scorer]), states.get(name)
        complete = len(runs) == len(study.trials) and all(job[0] != name for job in incomplete)
        if complete and former is None:
            continue  # No new runs will be mixed with the stored ones, so nothing needs checking.
        if not complete:
            check_writable(path)
        # Repeating one run reveals most changes, including changes to evosub itself. If the user's
        # code or the values that it reads have changed, every run is repeated.
        changed = former not in (None, state)
        for run in runs if changed else runs[:1]:
            _check_repeats(path, run, study)
        if changed:
            # Stored runs of more repeats than this call has cannot be checked, and are dropped.
            for i in range(len(study.trials), len(trials)):
                done.pop((name, i), None)
        states[name] = state
        settings[f"the class of {name}"] = type(model).__name__
        settings |= {f"{k} of {name}": describe(v) for k, v in model.get_params(False).items()}
    content = {"settings": settings, "states": states, "trials": trials}
    # A run that must be repeated stays in the file until its replacement is finished.
    superseded = {job: done.pop(job) for job in incomplete if job in done}

    def save() -> None:
        store.entries[entry] = content | {"runs": [*(superseded | done).values()]}
        store.update(store.entries)

    return save


def _is_incomplete(run: Run, study: Study) -> bool:
    """Tell whether a stored run must be repeated, because it lacks something that is now needed."""
    if run.method not in study.estimators or run.trial >= len(study.trials):
        return False
    if study.scorer and not study.design.resampled and run.influence is None:
        return True
    return study.curves and bool(run.curve or run.births) and not run.progress


def _check_settings(path: PathLike, name: str, model: Any, stored: dict[str, str]) -> None:
    """Refuse a method whose settings differ from the stored ones.

    A file from an earlier release lacks the settings that were added since. Such a setting passes
    if it has a value that keeps the earlier behaviour.
    """
    if f"the class of {name}" not in stored:
        return
    check_same(path, stored, {f"the class of {name}": type(model).__name__})
    was, now = {}, {}
    for setting, value in model.get_params(False).items():
        text = stored.get(key := f"{setting} of {name}")
        if not (is_described(value, text) if text else goes_without_saying(model, setting, value)):
            was[key], now[key] = text or "not set", describe(value)
    check_same(path, was, now)


def _check_repeats(path: PathLike, stored: Run, study: Study) -> None:
    """Refuse to resume unless the stored run comes out the same again."""
    again = study.run((stored.method, stored.trial))
    # Files of format 1 did not count the evaluations of a search inside another estimator.
    if not stored.evaluations:
        again = again._replace(evaluations=0)
    was, now = ([run.score, run.evaluations, *run.curve] for run in (stored, again))
    if (
        stored.predicted != again.predicted
        or len(was) != len(now)
        or not np.allclose(was, now, rtol=1e-5, atol=0)
    ):
        raise ValueError(
            f"{path} is from another run: {stored.method} now gives another result on split "
            f"{stored.split}. Either evosub has changed it since, or code of your own in it or in "
            "scoring, such as a fitness, has changed, reads other values, or draws unseeded "
            "random numbers. Give the method a new name, which runs it afresh and leaves the "
            "stored runs in the file, or use a new file"
        )
