"""Compare methods and operators on the same splits of one or more data sets.

The command prints each method's test score, and says which differences are too
large to be chance. If options such as --mutation list several parts, every
combination of them is compared as a method of its own. This is called a sweep.

Examples:
  evosub compare photos
  evosub compare logs --test new_logs --ignore time --method msm,auto --html report.html
  evosub compare photos --mutation 'smooth,rescale(rate=0.1)' --controls
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import evosub
from evosub.cli import common, sweeps
from evosub.files import options
from evosub.files.errors import listing

if TYPE_CHECKING:
    from evosub.files.data import SetData

OUTPUTS = ("checkpoint", "csv", "html", "markdown", "latex")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA [DATA ...] [options]"
    parser.add_argument("data", nargs="+", metavar="DATA", help=common.DATA_HELP)
    parser.add_argument(
        "--method",
        type=options.names,
        action="extend",
        metavar="A,B",
        help="the methods to compare (default: all but paper, or only evolved if an option such as "
        f"--mutation names a part). {common.METHODS_HELP}",
    )
    _add_study_arguments(parser.add_argument_group("the study"))
    add = parser.add_argument_group("output").add_argument
    add("--csv", metavar="FILE", help="write a row for each run of a method on a split to FILE")
    add("--html", "--report", metavar="FILE", help="write a report with tables and figures to FILE")
    add("--markdown", metavar="FILE", help="write the printed tables to FILE, as Markdown")
    add("--latex", metavar="FILE", help="write the printed tables to FILE, as LaTeX")
    add(
        "--checkpoint",
        metavar="FILE",
        help="keep finished runs in FILE, so that a later command runs only the missing ones",
    )
    common.add_search_arguments(parser, "PART,PART")
    common.add_running_arguments(parser)
    options.add_arguments(parser)


def _add_study_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--test",
        action="append",
        metavar="TEST",
        help="train on all of DATA and test on the sets in TEST; give it once for each DATA "
        "(default: cross-validate)",
    )
    add(
        "--test-key",
        metavar="NAME",
        help="the variable, sheet or subfolder with the test sets, in TEST or else in DATA",
    )
    add(
        "--folds",
        type=int,
        metavar="N",
        help="the number of cross-validation folds (default: 5, or fewer if sets are scarce)",
    )
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="how often to repeat the cross-validation with new folds, or a fixed test with a new "
        "random state (default: 3)",
    )
    add(
        "--scoring",
        metavar="NAME",
        help="a scikit-learn scorer, such as f1_macro (default: accuracy)",
    )
    add(
        "--baseline",
        metavar="NAME",
        help="test the others only against this method, named as in the output "
        "(default: test all pairs)",
    )
    add(
        "--margin",
        type=options.number,
        metavar="D",
        help="call two methods equivalent if their scores are shown to differ by at most D "
        "(default: 0.01)",
    )
    add(
        "--controls",
        action="store_true",
        help="add two controls that show whether evolution helps: random search, and a search "
        "that stops after its first population",
    )
    add(
        "--curves",
        action="store_true",
        help="plot in the --html report how test accuracy changes as each search goes on",
    )
    add(
        "--own-budgets",
        action="store_true",
        help="let each search stop after its generations (default: in a sweep or with --controls, "
        "all searches may score the same number of candidates)",
    )


def run(arguments: argparse.Namespace) -> None:
    sources = _sources(arguments)
    paths = [*arguments.data, *(arguments.test or ())]
    for output in (getattr(arguments, name) for name in OUTPUTS):
        common.check_output(output, *paths)
        paths.append(output)
    if arguments.curves and not (arguments.html or arguments.checkpoint):
        raise ValueError("--curves are drawn in the report; add --html FILE")
    lists = common.listed_parts(arguments)
    estimators = sweeps.estimators(arguments, lists)
    budget = sweeps.budget(arguments, lists, estimators)
    # Only Auto is given images in colour. It gets them as a view: the same sets in another form.
    autos = [name for name, one in estimators.items() if "network" in one.get_params()]
    data_sets, views, names = {}, {}, {}
    for path, test in sources.items():
        parts = _load(path, test, arguments, for_auto=False)
        coloured = _load(path, test, arguments, for_auto=True) if autos else parts
        if coloured[0].sets[0].shape != parts[0].sets[0].shape:
            views[path] = dict.fromkeys(autos, coloured if test else coloured[0])
        train = replace(parts[0], groups=common.groups(parts[0], arguments.folds))
        data_sets[path] = (train, parts[1]) if test else train
        names[path] = train.names + [f"{n} of the test part" for p in parts[1:] for n in p.names]
    first, several = arguments.data[0], len(sources) > 1
    with common.cluster(arguments.scheduler), common.naming_sets_of(names):
        result = evosub.compare(
            estimators,
            data_sets if several else data_sets[first],
            views=views if several else views.get(first),
            cv=arguments.folds,
            n_repeats=3 if arguments.repeats is None else arguments.repeats,
            scoring=arguments.scoring,
            baseline=arguments.baseline,
            max_evaluations=budget,
            controls=arguments.controls,
            curves=arguments.curves,
            random_state=arguments.random_state,
            n_jobs=arguments.n_jobs,
            checkpoint=arguments.checkpoint,
            verbose=sys.stderr.isatty(),
            **{} if arguments.margin is None else {"margin": arguments.margin},
        )
    _write(result, arguments)


def _write(result: Any, arguments: argparse.Namespace) -> None:
    if arguments.csv:
        result.to_csv(arguments.csv)
    if arguments.markdown:
        result.to_markdown(arguments.markdown)
    if arguments.latex:
        result.to_latex(arguments.latex)
    if arguments.html:
        result.to_html(arguments.html, f"Comparison on {', '.join(arguments.data)}")
    print(result)


def _sources(arguments: argparse.Namespace) -> dict[str, str | None]:
    """Each DATA, with the path of its test part if it has one."""
    data = arguments.data
    if len({Path(path).resolve() for path in data}) < len(data):
        raise ValueError("a DATA is given twice, which would count its evidence twice")
    tests = arguments.test or (data if arguments.test_key else [""] * len(data))
    if len(tests) != len(data):
        raise ValueError(
            f"give --test once for each of the {len(data)} DATA, in their order; "
            "--test '' leaves one to the folds"
        )
    if all(tests) and arguments.folds is not None:
        raise ValueError("--folds does not apply to a fixed test part")
    return {path: test or None for path, test in zip(data, tests)}


def _load(
    path: str, test: str | None, arguments: argparse.Namespace, for_auto: bool
) -> list["SetData"]:
    """The data, and its test part if it has one, which is read as `predict` would read it."""
    data = common.load_labelled(path, arguments, for_auto)
    if test is None:
        return [data]
    given = options.chosen(arguments) | ({"key": arguments.test_key} if arguments.test_key else {})
    # The test part must have the channels that were chosen for the training part.
    reading = data.preprocessing | {k: v for k, v in given.items() if k != "channels"}
    part = common.labelled(test, evosub.load_sets(test, **reading))
    grouped = [{*one.groups} for one in (data, part) if one.groups is not None]
    if len(grouped) == 2 and (shared := grouped[0] & grouped[1]):
        raise ValueError(
            f"{path} and its test part share the groups {listing(sorted(shared))}; if that is "
            "meant, leave out --groups, and give a table's column of groups to --ignore"
        )
    return [data, part]
