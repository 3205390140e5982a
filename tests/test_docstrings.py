"""Every public name is documented with its parameters and an example."""

import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import evosub
import evosub.datasets
import evosub.testing
import evosub_plugins

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (evosub, evosub.datasets, evosub.plots, evosub_plugins)
    for name in module.__all__
    if callable(getattr(module, name))
} | {name: one for name, one in vars(evosub.testing).items() if name.startswith("check_")}
METHODS = {
    method.__qualname__: method
    for name, owner in PUBLIC.items()
    if name.startswith("evosub.") and inspect.isclass(owner) and issubclass(owner, BaseEstimator)
    for attribute, method in inspect.getmembers(owner, inspect.isroutine)
    if not attribute.startswith("_") and method.__module__.startswith("evosub.")
}


def undocumented(thing):
    """The parameters that have no entry under Parameters, or for a record under Attributes."""
    sections = dict(
        re.findall(r"^(\w+)\n-+\n(.*?)(?:\n\n|\Z)", inspect.cleandoc(thing.__doc__), re.S | re.M)
    )
    entries = sections.get("Parameters", "") + "\n" + sections.get("Attributes", "")
    listed = re.findall(r"\w+", " ".join(re.findall(r"^[*\w][^:\n]*", entries, re.M)))
    function = thing.__init__ if thing is evosub.SetError else thing
    names = [name for name in inspect.signature(function).parameters if not name.startswith("_")]
    return set(names) - {*listed, "self", "kwargs"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_parameters_and_an_example(name):
    assert re.search(r"Examples\n *-+\n *>>> ", PUBLIC[name].__doc__ or "")
    assert undocumented(PUBLIC[name]) == set()


@pytest.mark.parametrize("name", METHODS)
def test_a_method_of_an_estimator_has_its_parameters_and_its_result(name):
    assert re.search(r"Returns\n *-+\n", METHODS[name].__doc__ or "")
    assert undocumented(METHODS[name]) == set()
