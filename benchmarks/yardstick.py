"""The six real tasks and the grid search that evosub is measured against.

They come with public data that is not ours to distribute, in the folder that EVOSUB_SHARED names.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def load() -> tuple[dict[str, list[Any]], Callable[[Any], Any]]:
    """Each task's splits (train, y_train, test, y_test), and the grid search's predict(split)."""
    folder = Path(os.environ.get("EVOSUB_SHARED", "")) / "yardstick"
    if not (folder / "tasks.py").exists():
        raise FileNotFoundError("EVOSUB_SHARED does not name the folder of public data")
    sys.path.insert(0, str(folder))
    tasks = {name: list(task()) for name, task in import_module("tasks").TASKS.items()}
    return tasks, import_module("plain").tuned_predict
