"""Adding training sets to a model, and removing classes, without the old data or a new search.

The feature maps and the spaces stay as they are. The rules learn again, and the model is measured
and calibrated anew.
"""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count, filterfalse, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from evosub.geometry.dealing import count_groups, firsts
from evosub.geometry.sets import Array, SetError, check_sets
from evosub.geometry.subspaces import stacked
from evosub.model.calibration import calibrate
from evosub.model.held_out import HeldOut
from evosub.model.learning import learn
from evosub.model.retesting import retested
from evosub.model.roster import check_groups, check_names, pictures_of
from evosub.model.thirds import Thirds

if TYPE_CHECKING:
    from evosub.model.model import Gallery, Model

# Two sets are the same to a model if their basis vectors differ by less than this mean square.
SAME = 1e-6


def added(model: "Model", X: Iterable[Array], y: Any, names: Any, groups: Any) -> "Model":
    sets = [np.array(values) for values in check_sets(X, model.layout)]
    labels, names = _labels(y, len(sets), model.classes), check_names(names, len(sets))
    groups, n = check_groups(groups, len(sets)), len(model.labels)
    y = np.concatenate([model.classes[model.labels], labels])
    new = _changed(model, lambda gallery: _extended(gallery, sets), y)
    if names is not None or model.names is not None:
        numbers = [str(i) for i in range(n + len(sets))]
        new.names = (model.names or numbers[:n]) + (names or numbers[n:])
    if model.pictures is not None:
        new.pictures = np.concatenate([model.pictures, np.asarray(pictures_of(sets))])
    if activity := model.activity:
        new.activity = replace(activity, levels=np.r_[activity.levels, activity.measure(sets)])
    new.groups = _groups(new, n, groups)
    results = None
    if model.familiarity is not None:
        together = firsts(new.groups)
        lone = (count_groups(new.labels, together)[new.labels] == 1)[n:]
        cut = np.flatnonzero(lone & (np.bincount(together)[together] == 1)[n:])
        more = Thirds.of(new, n + cut, [sets[i] for i in cut])
        new.thirds = model.thirds.joined(more) if model.thirds and more else model.thirds or more
        results = retested(new, new, np.arange(len(y)) < n, np.ones(len(y), bool))
    return _finished(new, results)


def removed(model: "Model", label: Any) -> "Model":
    known = model.classes.tolist()
    gone = list(label) if isinstance(label, list | tuple | set | np.ndarray) else [label]
    if unknown := [one for one in gone if one not in known]:
        listed = ", ".join(map(repr, known[:10])) + ", ..." * (len(known) > 10)
        raise ValueError(f"{unknown[0]!r} is not one of the classes: {listed}")
    stays = ~np.isin(model.labels, [*map(known.index, gone)])
    kept = np.flatnonzero(stays)
    if len(np.unique(model.labels[kept])) < 2:
        raise ValueError("a model needs two classes, so add another before you remove this one")

    def smaller(gallery: "Gallery") -> "Gallery":
        if gallery.bases is None or gallery.energies is None:
            return replace(gallery, sets=[(gallery.sets or [])[i] for i in kept])
        return replace(gallery, bases=gallery.bases[kept], energies=gallery.energies[kept])

    new = _changed(model, smaller, model.classes[model.labels[kept]])
    new.names = None if model.names is None else [model.names[i] for i in kept]
    new.groups = None if model.groups is None else model.groups[kept]
    new.pictures = None if model.pictures is None else model.pictures[kept]
    new.activity = model.activity and replace(model.activity, levels=model.activity.levels[kept])
    new.thirds = model.thirds and model.thirds.among(kept)
    results = retested(model, new, np.ones(len(stays), bool), stays) if model.familiarity else None
    for one in new.thirds, results:
        if one is not None:
            one.owners = np.searchsorted(kept, one.owners)
    return _finished(new, results)


def _labels(y: Any, n_sets: int, classes: Array) -> Array:
    """A label for each new set, of the same kind as the classes. One label may stand for all."""
    labels = np.full(n_sets, y) if np.ndim(y) == 0 else np.asarray(y)
    if labels.shape != (n_sets,):
        raise ValueError(f"there are {n_sets} sets, but {len(labels)} labels")
    textual, given = isinstance(classes.tolist()[0], str), labels.tolist()
    for one in given:
        if one is None or isinstance(one, str) != textual or not (textual or one % 1 == 0):
            kind = "text" if textual else "whole numbers"
            raise ValueError(f"the classes are {kind}, so {one!r} cannot be a label")
    if not textual:
        return np.array([*map(int, given)]) if classes.dtype.kind in "iu" else labels
    spellings = {unicodedata.normalize("NFC", one): one for one in classes.tolist()}
    return np.array([spellings.get(unicodedata.normalize("NFC", one), one) for one in given])


def _groups(model: "Model", n: int, given: Array | None) -> Array:
    """Name the group of each set of a model, whose sets after the first n are new.

    A new set that the model already holds joins the group of that one. If their labels differ, it
    is refused.
    """
    old = [] if model.groups is None else model.groups.tolist()
    unused = filterfalse(set(old).__contains__, map("#{}".format, count()))
    groups = old or [*islice(unused, n)]
    groups += [*islice(unused, len(model.labels) - n)] if given is None else [*map(str, given)]
    for i in range(n, len(groups)):
        if (twin := _twin(model, i)) is None:
            continue
        groups[i], label = groups[twin], model.classes.tolist()[model.labels[twin]]
        if model.labels[twin] != model.labels[i]:
            other = twin - n if twin >= n else f"the training set {model.name(twin)!r}"
            problem = f", whose label is {label!r}; a set cannot have two labels"
            raise SetError(i - n, " is, to this model, the same as ", other, problem)
    return np.array(groups)


def _twin(model: "Model", number: int) -> int | None:
    """The first earlier set that has the same subspaces as this one, if there is any."""
    leading = model.galleries[0].references.bases[:, 0]
    twins = np.flatnonzero(np.abs(leading[:number] @ leading[number]) > 0.9999)
    for gallery in model.galleries:
        bases = gallery.references.bases
        signs = np.sign(np.vecdot(bases[twins], bases[number]))[..., None]
        gaps = bases[twins] * np.where(signs, signs, 1) - bases[number]
        twins = twins[np.vecdot(gaps, gaps).mean(1) < SAME]
    return int(twins[0]) if len(twins) else None


def _extended(gallery: "Gallery", sets: list[Array]) -> "Gallery":
    """Return a copy of the gallery that also holds these sets."""
    if gallery.bases is None or gallery.energies is None:
        return replace(gallery, sets=[*(gallery.sets or []), *sets])
    bases, energies = gallery.decomposed(sets)
    bases, energies = stacked([gallery.bases, bases]), stacked([gallery.energies, energies])
    return replace(gallery, bases=bases, energies=energies)


def _changed(model: "Model", change: Callable[["Gallery"], "Gallery"], y: Array) -> "Model":
    """Return a copy of the model with `change` applied to each gallery, and these labels."""
    galleries = {gallery: change(gallery) for gallery in model.galleries}
    members = [replace(member, gallery=galleries[member.gallery]) for member in model.members]
    classes, labels = np.unique(y, return_inverse=True)
    return replace(model, members=members, classes=classes, labels=labels)


def _finished(model: "Model", results: HeldOut | None) -> "Model":
    """Train the rules of a changed model again, and calibrate it on its new results."""
    # Members whose `learned` arrays are equal were trained together by `learn`, on the mean
    # of their kernels, so they are trained together again.
    waiting, teams = [member for member in model.members if member.learned is not None], []
    while waiting:
        first = np.asarray(waiting[0].learned)
        team = [one for one in waiting if np.array_equal(np.asarray(one.learned), first)]
        waiting = [one for one in waiting if one not in team]
        teams.append(team)
    learn(model, teams)
    model.held_out = model.validation = None
    if results is not None and model.familiarity is not None:
        calibrate(model, results, model.sharpness is not None, model.familiarity.length)
        model.thirds = model.thirds and model.thirds.among(results.owners[results.size < 1])
    return model
