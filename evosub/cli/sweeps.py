"""The methods of `evosub compare`: each one with each combination of the listed parts."""

import argparse
from itertools import product
from typing import Any

from evosub.cli import common

FIXED = ("msm", "omsm", "gds")  # the methods that search nothing


def estimators(arguments: argparse.Namespace, lists: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The estimators, named by what sets each apart. `lists` holds the listed parts."""
    settings = common.search_settings(arguments)
    del settings["checkpoint"]
    methods = arguments.method or (["evolved"] if lists else [*FIXED, "evolved", "auto"])
    if unknown := [method for method in methods if method not in common.METHODS]:
        raise ValueError(f"unknown method {unknown[0]!r}; choose from {', '.join(common.METHODS)}")
    for_auto = {"network": settings.pop("network")} if "network" in settings else {}
    if for_auto and "auto" not in methods:
        raise ValueError("--network applies only to auto; add that to --method")
    if set(methods) <= set(FIXED):  # with no search, `build` objects to the search's settings
        return {method: common.build(method, settings | lists) for method in methods}
    settings.pop("max_evaluations", None)  # `compare` gives it to every search
    found = {}
    for method in methods:
        if method in FIXED:
            known = settings.keys() & common.build(method, {}).get_params()
            found[method] = common.build(method, {name: settings[name] for name in known})
            continue
        own = for_auto if method == "auto" else {}
        for choice in (dict(zip(lists, texts)) for texts in product(*lists.values())):
            words = [f"{part}={text}" for part, text in choice.items() if len(lists[part]) > 1]
            name = " ".join([method] * (len(methods) > 1 or not words) + words)
            parts = {part: lists[part][text] for part, text in choice.items()}
            found[name] = common.build(method, settings | parts | own)
    return found


def budget(
    arguments: argparse.Namespace, lists: dict[str, dict[str, Any]], methods: dict[str, Any]
) -> int | None:
    """The user's budget; or in a sweep or beside controls, the smallest search's full size."""
    if "max_evaluations" in arguments:
        if arguments.own_budgets:
            raise ValueError("give either --max-evaluations or --own-budgets")
        return int(arguments.max_evaluations)
    is_sweep = arguments.controls or any(len(parts) > 1 for parts in lists.values())
    if arguments.own_budgets or not is_sweep:
        return None
    searches = [getattr(method, "search", method) for method in methods.values()]
    sized = [search for search in searches if hasattr(search, "population_size")]
    return min((one.population_size * (one.n_generations + 1) for one in sized), default=None)
