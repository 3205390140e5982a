import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with the public data and the yardstick, named by EVOSUB_SHARED."""
    folder = os.environ.get("EVOSUB_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EVOSUB_SHARED does not name the folder of public data")
    return Path(folder).resolve()
