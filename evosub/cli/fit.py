"""Train a classifier on labelled sets and save it.

A set is several observations of one thing, such as the photos in one folder,
the frames of a video or the rows of a log. The command prints what it read, and
estimates the accuracy on new sets.

Examples:
  evosub fit photos --model photos.model
  evosub fit photos --model quick.model --max-evaluations 12 --false-rejection 0.05
  evosub fit logs --model logs.model --ignore time --groups 'p[0-9]+'
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import evosub
from evosub.cli import common, summaries
from evosub.files import options
from evosub.files.errors import listing
from evosub.files.output import printable

if TYPE_CHECKING:
    from evosub.files.data import SetData


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --model FILE [options]"
    parser.add_argument("data", metavar="DATA", help=common.DATA_HELP)
    parser.add_argument("--model", required=True, metavar="FILE", help="where to save the model")
    parser.add_argument(
        "--method",
        choices=common.METHODS,
        default="auto",
        metavar="NAME",
        help=f"the classifier to train (default: auto). {common.METHODS_HELP}",
    )
    common.add_false_rejection(parser, "reject nothing")
    common.add_search_arguments(parser, "PART").add_argument(
        "--checkpoint",
        metavar="FILE",
        help="save the search's progress in FILE, and resume from it if it exists",
    )
    common.add_running_arguments(parser)
    options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from evosub.predicting.recordings import file_names

    settings = common.search_settings(arguments)
    for name, listed in common.listed_parts(arguments).items():
        if len(listed) > 1:
            raise ValueError(f"fit takes one --{name}; `evosub compare` sweeps a list")
        (settings[name],) = listed.values()
    common.check_output(arguments.model, arguments.data, settings.get("checkpoint"))
    common.check_output(settings.get("checkpoint"), arguments.data)
    model = common.build(arguments.method, settings)
    if arguments.false_rejection is not None:
        if "false_rejection" not in model.get_params():
            raise ValueError(
                f"--false-rejection needs a method that searches, such as auto; "
                f"with {arguments.method}, give --threshold to predict"
            )
        model.set_params(false_rejection=arguments.false_rejection)
    data = common.load_labelled(arguments.data, arguments, for_auto=arguments.method == "auto")
    path = Path(arguments.data).expanduser()
    names = dict(zip(data.names, file_names(path, data, options.chosen(arguments))))
    data, extra = common.without_blanks(data), {}
    summaries.say(_what_was_read(data, path, arguments))
    searches = "n_jobs" in model.get_params()
    if searches:
        model.set_params(
            random_state=arguments.random_state,
            n_jobs=arguments.n_jobs,
            verbose=sys.stderr.isatty(),
        )
        extra["groups"] = groups = common.groups(data)
        lone = common.lone_classes(data.labels, groups) if groups else []
        if lone:
            common.note("Classes with one group, which the search cannot test on another", lone)
    named = replace(data, names=[names[name] for name in data.names])
    with common.cluster(arguments.scheduler), common.naming_sets(arguments.data, named):
        model.fit(data.sets, data.labels, names=named.names, **extra)
    if not searches:
        _validate(model, data)
    evosub.save_model(model, arguments.model, preprocessing=data.preprocessing)
    summaries.say(summaries.choices(model))
    summaries.say(summaries.validation(model.validation_))
    summaries.say(summaries.rejection(model))
    if getattr(model, "stop_reason_", None) == "ran out of new candidates":
        print(
            f"The search ran out of new candidates after {model.n_evaluations_} of "
            f"{model.max_evaluations} evaluations; try another --mutation or --strategy",
            file=sys.stderr,
        )
    saved = printable(arguments.model)
    print(f"Fitted {len(data.sets)} sets of {len(model.classes_)} classes; saved {saved}")


def _what_was_read(data: "SetData", path: Path, arguments: argparse.Namespace) -> Iterator[str]:
    from evosub.files.folders import left_out
    from evosub.files.loading import is_tree

    assert data.labels is not None
    lengths, shape = sorted(map(len, data.sets)), data.sets[0].shape[1:]
    each = summaries.counted(lengths[-1], "image" if len(shape) > 1 else "vector")
    each = each if lengths[0] == lengths[-1] else f"{lengths[0]} to {each}"
    kinds = summaries.counted(len(set(data.labels)), "class")
    yield f"Read {summaries.counted(len(lengths), 'set')} of {kinds}, each with {each}"
    yield summaries.classes(data.labels)
    yield from summaries.inputs(shape, data.preprocessing)
    if data.groups is not None:
        yield f"Groups, each held out whole: {listing(dict.fromkeys(data.groups.tolist()))}"
    how = options.Options(**options.chosen(arguments))
    if is_tree(path) and (files := left_out(path, how)):
        yield f"Files left out: {listing(files)}"
    if how.ignore:
        yield f"Left out by --ignore: {listing(how.ignore)}"


def _validate(model: Any, data: "SetData") -> None:
    """Give a method that does not search a held-out accuracy too, if the sets allow it."""
    from evosub.search.validation import cross_validated

    # A fold may leave the method too few sets to fit. The accuracy then stays unmeasured.
    with suppress(ValueError):
        model.model_.validation = cross_validated(model, data.sets, common.groups(data))
