"""Rerun the experiments of Gatto et al. (2024)."""

import argparse
import sys
import textwrap

from evosub.cli import common
from evosub.files import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="NAME[=PATH]",
        help="eth80, coil20, coil100, aloi or doubutsu; without a path, it is downloaded",
    )
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="(default: 10)")
    parser.add_argument("--size", type=options.shape, metavar="HxW", help="(default: the paper's)")
    parser.add_argument(
        "--n-objects", type=int, default=500, metavar="N", help="of ALOI (default: 500)"
    )
    parser.add_argument(
        "--shuffle-views", action="store_true", help="make COIL's and ALOI's sets of random views"
    )
    parser.add_argument(
        "--test-as-validation",
        action="store_true",
        help="add a row for the published GA with accuracy on the test sets as its fitness",
    )
    parser.add_argument(
        "--html", "--report", metavar="FILE", help="write a report with figures here"
    )
    parser.add_argument("--checkpoint", metavar="FILE", help="keep runs in FILE.NAME, and resume")
    group = parser.add_argument_group("the published GA", argument_default=argparse.SUPPRESS)
    group.add_argument("--population-size", type=int, metavar="N", help="(default: 200)")
    group.add_argument("--n-generations", type=int, metavar="N", help="(default: 200)")
    common.add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from evosub.comparison.report import write_report
    from evosub.comparison.reproduce import PROTOCOLS, Experiment

    sources = [text.partition("=")[::2] for text in arguments.data]
    for name, path in sources:
        if name not in PROTOCOLS:
            raise ValueError(
                f"unknown data set {name!r}; use NAME or NAME=PATH of {', '.join(PROTOCOLS)}"
            )
        if name == "doubutsu" and not path:
            raise ValueError("doubutsu has no download; give the authors' file as doubutsu=PATH")
    if arguments.runs < 1:
        raise ValueError(f"--runs must be 1 or more; got {arguments.runs}")
    published = common.search_settings(arguments)
    checkpoint = published.pop("checkpoint")
    for output in arguments.html, checkpoint:
        common.check_output(output, *(path for _, path in sources))
    experiments = []
    for name, path in sources:  # all of them first, so that a bad file costs no hours
        settings = {"size": arguments.size} if arguments.size else {}
        settings |= {"n_objects": arguments.n_objects} if name == "aloi" else {}
        data = PROTOCOLS[name].load(path or None, **settings)
        experiments.append(Experiment(name, data, arguments.shuffle_views, arguments.random_state))
    sections = []
    for experiment in experiments:
        with common.cluster(arguments.scheduler):
            section = experiment.run(
                experiment.methods(arguments.test_as_validation, **published),
                arguments.runs,
                n_jobs=arguments.n_jobs,
                checkpoint=checkpoint and f"{checkpoint}.{experiment.name}",
                verbose=sys.stderr.isatty(),
            )
        text = textwrap.fill(section.text, 100)
        print(f"{section.title}\n{text}\n\n{section.comparison}\n", flush=True)
        sections.append(section)
    if arguments.html:
        write_report(arguments.html, "The experiments of Gatto et al. (2024), rerun", sections)
