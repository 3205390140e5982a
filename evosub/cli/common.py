"""Options and steps that several commands share."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import evosub
from evosub.cli import parts
from evosub.files import options
from evosub.files.output import printable
from evosub.model.atomic import check_writable

if TYPE_CHECKING:
    from evosub.files.data import SetData

METHODS = {
    "auto": "a search that also chooses the features",
    "evolved": "a search on the features as given",
    "paper": "the search as it was published",
    "msm": "the mutual subspace method, which needs no search",
    "omsm": "its orthogonal variant",
    "gds": "its variant with a generalised difference subspace",
}
METHODS_HELP = "; ".join(f"{name}: {meaning}" for name, meaning in METHODS.items())
DATA_HELP = (
    "labelled sets: a folder with a subfolder per class, an archive, an array file or a table"
)
# Each part of a search: what it does, and its default. The help must not import the estimators.
PARTS = {
    "strategy": ("how the search proposes candidates", "ga"),
    "fitness": ("how a candidate is rated on held-out training sets", "margin"),
    "initializer": ("how the first population is made", "every-niche"),
    "selection": ("how the candidates that breed and live on are chosen", "niche"),
    "crossover": ("how two parents are combined, or none", "blend"),
    "mutation": ("how a child is changed at random, or none", "smooth"),
}
# The other options that are passed on to an estimator under the same name.
SETTINGS = (
    "max_evaluations",
    "seeds",
    "population_size",
    "n_generations",
    "n_components",
    "n_angles",
    "similarity",
    "checkpoint",
    "network",
)


def dimension(text: str) -> float:
    """Read a subspace's dimension: a count such as 5, or a share of the energy such as 0.95."""
    return int(text) if text.isdigit() else options.number(text)


class _Listed(argparse.Action):
    """An option that takes a list with commas. Giving it again adds to the list."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        setattr(namespace, self.dest, f"{earlier},{values}" if earlier else values)


def add_search_arguments(parser: argparse.ArgumentParser, metavar: str) -> argparse._ArgumentGroup:
    """Add the options of a search, and return their group. `metavar` is shown for the `PARTS`."""
    group = parser.add_argument_group(
        "the search",
        "A search tries many candidate classifiers and keeps the best. A PART is a name\n"
        "from `evosub plugins`, or module:name for your own code. It may have settings,\n"
        "as in 'rescale(rate=0.1)'. The defaults below are those of the method evolved.\n"
        "The method paper has the published ones, and auto has its own seeds, selection\n"
        "and dimension.",
        argument_default=argparse.SUPPRESS,
    )
    add = group.add_argument
    add(
        "--max-evaluations",
        type=int,
        metavar="N",
        help="score exactly N distinct candidates (default: stop after --n-generations)",
    )
    add(
        "--network",
        metavar="NAME_OR_FOLDER",
        help="let auto also use the embeddings of a pretrained image network, such as "
        "facebook/dinov2-small (default: no network)",
    )
    add(
        "--seeds",
        action=_Listed,
        metavar="PART,PART",
        help="the spaces, computed from the training sets, whose directions the search combines "
        "(default: ridge,ridge-leading,ridge-vectors,ridge-within)",
    )
    add(
        "--population-size",
        type=int,
        metavar="N",
        help="the number of candidates in a generation (default: 32)",
    )
    add(
        "--n-generations",
        type=int,
        metavar="N",
        help="the number of generations after the first population (default: 6)",
    )
    add(
        "--n-components",
        type=dimension,
        metavar="K",
        help="how many principal components describe a set: a count, or a share of the set's "
        "energy such as 0.95 (default: the search decides; paper, msm, omsm and gds take up "
        "to 10)",
    )
    add(
        "--n-angles",
        type=int,
        metavar="N",
        help="compare two sets by the N smallest angles between their subspaces (default: all)",
    )
    add(
        "--similarity",
        choices=("cos2", "cos4", "angle"),
        help="average the squares of those angles' cosines, their fourth powers, or the angles "
        "themselves (default: cos4; cos2 for paper, msm, omsm and gds)",
    )
    for part, (meaning, default) in PARTS.items():
        add(
            f"--{part}",
            action=_Listed if "," in metavar else "store",
            metavar=metavar,
            help=f"{meaning} (default: {default})",
        )
    return group


def add_false_rejection(parser: argparse.ArgumentParser, default: str) -> None:
    def share(text: str) -> float:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if not 0 <= value < 1:
            raise argparse.ArgumentTypeError(f"give a share such as 0.05 or 5%, not {text}")
        return value

    parser.add_argument(
        "--false-rejection",
        type=share,
        metavar="SHARE",
        help="reject sets that resemble no known class; SHARE, such as 0.05, is the part of the "
        f"known classes' sets that you are willing to lose with them (default: {default})",
    )


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument(
        "--random-state",
        type=int,
        default=0,
        metavar="N",
        help="decides all random choices, so the same N gives the same result (default: 0)",
    )
    group.add_argument(
        "--n-jobs",
        type=int,
        default=-1,
        metavar="N",
        help="how many cores to use, which never changes the result (default: all)",
    )
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster whose scheduler has this address (default: this machine)",
    )


def search_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Collect those of `SETTINGS` that the user gave, as keywords for an estimator."""
    settings = {name: getattr(arguments, name) for name in SETTINGS if name in arguments}
    if "seeds" in settings:
        seeds = parts.parse("seeds", settings["seeds"])
        by_name = all(isinstance(seed, str) for seed in seeds.values())
        settings["seeds"] = list(seeds) if by_name else seeds
    return settings


def listed_parts(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Parse those of `PARTS` that the user gave.

    ``--mutation none,drop`` gives ``{"mutation": {"none": None, "drop": "drop"}}``.
    """
    given = [name for name in PARTS if name in arguments]
    return {name: parts.parse(name, getattr(arguments, name)) for name in given}


def build(method: str, settings: dict[str, Any]) -> Any:
    """The estimator for one of `METHODS`."""
    settings = dict(settings)
    if method == "auto":
        own = {
            k: settings.pop(k) for k in ("strategy", "max_evaluations", "network") if k in settings
        }
        search = evosub.EvolvedSubspaceClassifier(**settings)
        return evosub.AutoSubspaceClassifier(search=search, **own)
    if "network" in settings:
        raise ValueError(f"--network applies only to auto, not to {method}")
    if method == "evolved":
        return evosub.EvolvedSubspaceClassifier(**settings)
    if method == "paper":
        return evosub.EvolvedSubspaceClassifier.paper(**settings)
    model = evosub.MutualSubspaceClassifier(space=None if method == "msm" else method)
    if unknown := sorted(settings.keys() - model.get_params()):
        raise ValueError(f"--{unknown[0].replace('_', '-')} does not apply to {method}")
    return model.set_params(**settings)


def load_labelled(path: str, arguments: argparse.Namespace, for_auto: bool) -> "SetData":
    """Read labelled data. Auto has feature maps for colour, so it keeps colour by default."""
    defaults: dict[str, Any] = {"channels": "auto"} if for_auto else {}
    data = evosub.load_sets(path, **defaults | options.chosen(arguments))
    if for_auto and "network" in arguments and data.sets[0].ndim == 2:
        hint = "if the vectors are flattened images, give --image-shape"
        print(f"--network is not used, as the data holds no images; {hint}", file=sys.stderr)
    data = labelled(path, data)
    if data.labels is not None and len(classes := set(data.labels.tolist())) == 1:
        raise ValueError(
            f"{path} holds only one class, {classes.pop()!r}, and at least two are needed. If the "
            "classes are its subfolders, name it with --key. If they are in the files' names, give "
            "--pattern, and if they are in a column, give --label-key"
        )
    return data


def labelled(path: str, data: "SetData") -> "SetData":
    """Return the data if it has labels, and otherwise say how to supply them.

    It keeps only the groups of --groups. The function `groups` forms those of --set-size later,
    once the blank sets are left out and the number of folds is known.
    """
    if data.labels is None:
        raise ValueError(
            f"{path} has no labels: use a folder per class, --pattern, --label-key or --label-file"
        )
    return replace(data, groups=None, groups_are_sources=False) if data.groups_are_sources else data


def without_blanks(data: "SetData") -> "SetData":
    """Leave out the sets that are all zeros, such as a video's black frames, and say so.

    A class that has no other sets keeps them, so that the fit stops and names one.
    """
    assert data.labels is not None
    filled = {label for label, values in zip(data.labels, data.sets) if values.any()}
    kept = [i for i, one in enumerate(data.sets) if one.any() or data.labels[i] not in filled]
    names = [data.names[i] for i in kept]
    if blank := sorted(set(data.names) - set(names)):
        note("Sets left out because they are all zeros", blank)
    return replace(
        data,
        sets=[data.sets[i] for i in kept],
        labels=data.labels[kept],
        names=names,
        groups=None if data.groups is None else data.groups[kept],
    )


def groups(data: "SetData", n_folds: int | None = None) -> Any:
    """Return each set's group, or None. A split keeps the sets of a group on one side.

    The groups are those of --groups. Without that option, the sets that --set-size cut from one
    source, such as one video, form a group, because they are too alike to test each other.
    """
    from evosub.files import pieces

    if data.groups is None and "set_size" in data.preprocessing and data.labels is not None:
        if divided := pieces.divided_classes(data):
            text = "Classes with one source, tested on parts of it and not on a new recording"
            note(text, divided)
        data = pieces.grouped_by_source(data, max(pieces.N_PARTS, n_folds or 0))
    return None if data.groups is None else data.groups.tolist()


def lone_classes(labels: Any, groups: list[str]) -> list[Any]:
    """The classes whose sets all belong to one group."""
    from evosub.files import pieces

    return pieces.lone_classes(labels, groups)


def note(text: str, classes: list[Any]) -> None:
    """Print a remark about some classes or sets, without stopping the command."""
    print(printable(f"{text}: {', '.join(map(str, classes))}"), file=sys.stderr)


def naming_sets(path: str, data: "SetData") -> AbstractContextManager[None]:
    """Turn the estimators' "set 3" into the name that the user knows."""
    return naming_sets_of({path: data.names})


@contextmanager
def naming_sets_of(names: dict[str, list[str]]) -> Iterator[None]:
    """Do as `naming_sets` for several data sets. `names` maps each path to its sets' names.

    With several data sets, `compare` starts an error with the path, which tells whose names to use.
    """
    from evosub.geometry.sets import SetError

    try:
        yield
    except SetError as error:
        several = len(names) > 1
        path = error.args[0].removesuffix(": ") if several else next(iter(names))
        message = error.naming(lambda number: f"set {names[path][number]}")
        raise ValueError(message if several else f"{path}: {message}") from error


def check_output(path: str | None, *inputs: str | None) -> None:
    """Refuse an output file that cannot be written or is also an input, before the work starts."""
    if path is None:
        return
    check_writable(path)
    if Path(path).resolve() in [Path(name).resolve() for name in inputs if name]:
        raise ValueError(f"{path} is also an input; choose another name")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: install evosub with its dask extra") from None
    with Client(address, timeout=10), parallel_config(backend="dask"):
        yield
