"""Which columns of a table name the sets, hold the labels and hold the features."""

from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

from evosub.files.columns import LABEL_NAMES, SET_NAMES, find, fold
from evosub.files.errors import listing
from evosub.files.options import Options, flag


def column_roles(
    header: list[str], index: list[str], grouping: list[str], options: Options
) -> tuple[list[str], list[str], list[str]]:
    """Return the columns with the set names, the labels and the features."""
    globs = [fold(glob) for glob in options.ignore]
    names = [n for n in header if n and not any(fnmatchcase(fold(n), glob) for glob in globs)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"has several columns named {listing(repeated)}")
    features = _named_features([name for name in names if name not in grouping], options)
    rest = [name for name in names if name not in features]
    labels = find(rest, options.label_key, LABEL_NAMES, "label_key")
    if not labels and "x" not in map(fold, names):  # beside an x, a y is a coordinate
        labels = find(rest, (), ["y"], "label_key")
    ids = find(rest, options.set_key, SET_NAMES, "set_key")
    rest = [name for name in rest if name not in ids + labels + grouping + index]
    is_expected = options.query and not features and len(rest) == options.vector_length
    is_divided = (rest and not is_expected) or (
        labels and not options.unlabelled and not options.query
    )
    if is_divided and not ids and not options.set_size:
        raise ValueError(
            f"none of the columns {listing(rest + labels)} is known to name the sets; give "
            f"{flag('set_key')}, which may be the label column, or {flag('set_size')}"
        )
    if not (features or rest):
        raise ValueError("has no feature columns")
    return ids, labels, list(features) or rest


def _named_features(names: list[str], options: Options) -> dict[str, None]:
    """Return the columns that the option ``features`` selects, in its order."""
    spellings = {fold(name): name for name in names} | {name: name for name in names}
    features: dict[str, None] = {}
    for wanted in options.features:
        exact = spellings.get(wanted) or spellings.get(fold(wanted))
        found = [exact] if exact else [n for n in names if fnmatchcase(fold(n), fold(wanted))]
        if not found:
            raise ValueError(
                f"has no column {wanted!r} of the {flag('features')}, only {listing(names)}"
            )
        features |= dict.fromkeys(found)
    return features


def remembered(
    ids: list[str], labels: list[str], features: list[str], grouping: list[str]
) -> dict[str, Any]:
    """Return the options that give another table's columns the same roles."""
    roles = {"features": features, "set_key": ["/".join(ids)] if ids else [], "label_key": labels}
    return roles | ({"groups": ["/".join(grouping)]} if grouping else {})
