"""Train a classifier on labelled sets and save it."""

import argparse
import sys
import textwrap
from dataclasses import replace
from typing import TYPE_CHECKING

import evosub
from evosub.cli import common
from evosub.files import options
from evosub.files.output import printable, voting_choices

if TYPE_CHECKING:
    from evosub.files.data import SetData


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder, archive, array file or table")
    parser.add_argument("--model", required=True, metavar="FILE", help="where to save the model")
    parser.add_argument("--method", choices=common.METHODS, default="auto", help="(default: auto)")
    group = common.add_search_arguments(parser)
    for part in common.PARTS:
        group.add_argument(f"--{part}", metavar="PART")
    group.add_argument(
        "--checkpoint", metavar="FILE", help="save progress here, and resume from it"
    )
    common.add_running_arguments(parser)
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = common.search_settings(arguments)
    for name, listed in common.listed_parts(arguments).items():
        if len(listed) > 1:
            raise ValueError(f"fit takes one --{name}; `evosub compare` sweeps a list")
        (settings[name],) = listed.values()
    common.check_output(arguments.model, arguments.data, settings.get("checkpoint"))
    model = common.build(arguments.method, settings)
    data = common.load_labelled(arguments.data, arguments, for_auto=arguments.method == "auto")
    data, extra = _without_blanks(data), {}
    if "n_jobs" in model.get_params():
        model.set_params(
            random_state=arguments.random_state,
            n_jobs=arguments.n_jobs,
            verbose=sys.stderr.isatty(),
        )
        extra["groups"] = groups = common.groups(data)
        lone = common.lone_classes(data.labels, groups) if groups else []
        if lone:
            common.note("Classes with one group, which the search cannot test on another", lone)
    with common.cluster(arguments.scheduler), common.naming_sets(arguments.data, data):
        model.fit(data.sets, data.labels, **extra)
    evosub.save_model(model, arguments.model, preprocessing=data.preprocessing)
    if hasattr(model, "choices_"):
        print("What evolved, with its share of the votes:")
        for share, words in voting_choices(model.choices_):
            print(f"{share:5.0%} ", "\n       ".join(textwrap.wrap(printable(words), 90)))
    if getattr(model, "stop_reason_", None) == "ran out of new candidates":
        print(
            f"The search ran out of new candidates after {model.n_evaluations_} of "
            f"{model.max_evaluations} evaluations; try another --mutation or --strategy",
            file=sys.stderr,
        )
    saved = printable(arguments.model)
    print(f"Fitted {len(data.sets)} sets of {len(model.classes_)} classes; saved {saved}")


def _without_blanks(data: "SetData") -> "SetData":
    """Leave out the sets that are all zeros, such as a video's black frames, and say so.

    A class that has no other sets keeps them, so that the fit stops and names one.
    """
    assert data.labels is not None
    filled = {label for label, values in zip(data.labels, data.sets) if values.any()}
    kept = [i for i, one in enumerate(data.sets) if one.any() or data.labels[i] not in filled]
    names = [data.names[i] for i in kept]
    if blank := sorted(set(data.names) - set(names)):
        common.note("Sets left out because they are all zeros", blank)
    return replace(
        data,
        sets=[data.sets[i] for i in kept],
        labels=data.labels[kept],
        names=names,
        groups=None if data.groups is None else data.groups[kept],
    )
