"""The twelve real tasks, and the grid search and the rivals that evosub is measured against.

They come with public data that is not ours to distribute, in the folder that EVOSUB_SHARED names.
"""

import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ.get("EVOSUB_SHARED", "")) / "yardstick"


def load() -> tuple[dict[str, list[Any]], Callable[[Any], Any]]:
    """Each task's splits (train, y_train, test, y_test, groups), and the grid search to run."""
    if not (FOLDER / "tasks.py").exists():
        raise FileNotFoundError("EVOSUB_SHARED does not name the folder of public data")
    sys.path.insert(0, str(FOLDER))
    tasks = {name: list(task()) for name, task in import_module("tasks").TASKS.items()}
    return tasks, import_module("plain").tuned_predict


def rival_errors() -> dict[str, dict[str, int]]:
    """Each rival's test errors on each task. The grid search is called "tuned"."""
    return json.loads((FOLDER / "rivals.json").read_text())
