"""Compare methods and operators on the same splits of labelled sets."""

import argparse
import sys
from itertools import product
from typing import Any

import evosub
from evosub.cli import common
from evosub.files import options

FIXED = ("msm", "omsm", "gds")  # the methods that search nothing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder, archive, array file or table")
    parser.add_argument(
        "--method",
        type=options.names,
        metavar="A,B",
        help=f"of {', '.join(common.METHODS)} (default: evolved; and msm, omsm and gds unless "
        "operators are listed)",
    )
    parser.add_argument("--baseline", metavar="NAME", help="test against this row only")
    parser.add_argument("--folds", type=int, metavar="N", help="(default: up to 5)")
    parser.add_argument("--repeats", type=int, metavar="N", help="(default: 3)")
    parser.add_argument("--scoring", metavar="NAME", help="scikit-learn's (default: accuracy)")
    parser.add_argument("--csv", metavar="FILE", help="write a row per run here")
    parser.add_argument("--html", "--report", metavar="FILE", help="write a report here")
    parser.add_argument("--checkpoint", metavar="FILE", help="keep finished runs here, and resume")
    group = common.add_search_arguments(parser)
    for part in common.PARTS:
        group.add_argument(
            f"--{part}", type=options.names, metavar="A,B", help="every combination is run"
        )
    common.add_running_arguments(parser)
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    paths = [arguments.data, arguments.checkpoint, arguments.csv, arguments.html]
    for i, path in enumerate(paths[1:], 1):
        common.check_output(path, *paths[:i])
    estimators = _estimators(arguments)
    data, views = common.load_labelled(arguments, for_auto=False), {}
    if autos := [name for name, one in estimators.items() if "network" in one.get_params()]:
        coloured = common.load_labelled(arguments, for_auto=True).sets
        if coloured[0].shape != data.sets[0].shape:
            views = dict.fromkeys(autos, coloured)
    with common.cluster(arguments.scheduler), common.naming_sets(arguments.data, data):
        result = evosub.compare(
            estimators,
            data.sets,
            data.labels,
            groups=common.groups(data, arguments.folds),
            views=views,
            cv=arguments.folds,
            n_repeats=arguments.repeats,
            scoring=arguments.scoring,
            baseline=arguments.baseline,
            random_state=arguments.random_state,
            n_jobs=arguments.n_jobs,
            checkpoint=arguments.checkpoint,
            verbose=sys.stderr.isatty(),
        )
    if arguments.csv:
        result.to_csv(arguments.csv)
    if arguments.html:
        result.to_html(arguments.html, f"Comparison on {arguments.data}")
    print(result)


def _estimators(arguments: argparse.Namespace) -> dict[str, Any]:
    """Each method with each combination of parts, named by what sets it apart."""
    from evosub.estimators.base import PART_KINDS
    from evosub.search.parts import resolve

    settings = common.search_settings(arguments)
    del settings["checkpoint"]
    lists = {part: settings[part] for part in common.PARTS if part in settings}
    for part in "seeds", *lists:
        for name in settings.get(part, ()):
            if name != "none" or part not in ("crossover", "mutation"):
                resolve(PART_KINDS[part], name)
    methods = arguments.method or (["evolved"] if lists else [*FIXED, "evolved"])
    if unknown := [method for method in methods if method not in common.METHODS]:
        raise ValueError(f"unknown method {unknown[0]!r}; choose from {', '.join(common.METHODS)}")
    for_auto = {"network": settings.pop("network")} if "network" in settings else {}
    if for_auto and "auto" not in methods:
        raise ValueError("--network applies only to auto; add that to --method")
    estimators = {}
    for method in methods:
        if method in FIXED:
            # With no search in the comparison, `build` objects to the search's settings.
            known = (
                settings if set(methods) <= set(FIXED) else common.build(method, {}).get_params()
            )
            estimators[method] = common.build(
                method, {k: settings[k] for k in settings if k in known}
            )
            continue
        own = for_auto if method == "auto" else {}
        for choice in (dict(zip(lists, names)) for names in product(*lists.values())):
            words = [f"{part}={name}" for part, name in choice.items() if len(lists[part]) > 1]
            name = " ".join([method] * (len(methods) > 1 or not words) + words)
            estimators[name] = common.build(method, settings | choice | own)
    return estimators
