"""Tests and the examples in docstrings draw without a window, and leave no figure open."""

import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
