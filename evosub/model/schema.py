"""Turning a Model into a record (a dict of JSON values and arrays) for a file, and back.

docs/formats.md describes the keys. They must not change, or existing files would no longer open.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from evosub.geometry.sets import Array, Layout
from evosub.geometry.similarity import Similarity, check_measure
from evosub.geometry.spaces import Metric
from evosub.geometry.subspaces import check_dimensions
from evosub.model.activity import Activity
from evosub.model.archive import read_archive, reading
from evosub.model.atomic import PathLike
from evosub.model.familiarity import Familiarity
from evosub.model.held_out import HeldOut
from evosub.model.model import Gallery, Member, Model
from evosub.model.plugin_records import plugin_record, read_plugin
from evosub.model.roster import check_names
from evosub.model.thirds import N_PARTS, Thirds
from evosub.model.values import array, decode, encode

VERSION = 3
Record = dict[str, Any]
# Format 2 differs only in that its models lack these keys.
SINCE_FORMAT_3 = dict.fromkeys(["groups", "tilt", "activity", "held_out", "thirds"])


def read_predictor(path: PathLike) -> tuple[Model, dict[str, Any], dict[str, Any]] | None:
    """Read a model file without importing scikit-learn, which is slow to import.

    Return the Model, the settings for rejection and the preprocessing options. Return None for a
    file that needs `load_model`: a Pipeline, a classifier of single vectors, a model with an
    `EachVector` map, or a file of format 1.
    """
    content = read_archive(path, "model", VERSION, {1: lambda old: None, 2: lambda old: old})
    if content is None:
        return None
    with reading(path):
        estimator = content["estimator"]
        record = estimator["fitted"].get("model")
        if record is None or any("kind" in (one["features"] or ()) for one in record["galleries"]):
            return None
        settings = {key: estimator["settings"].get(key) for key in ("threshold", "false_rejection")}
        model = read_model(record, partial(read_plugin, "features"))
        return model, settings, decode(content["preprocessing"])


def model_record(model: Model, write_features: Callable[[Any], Record]) -> Record:
    """Return the record of a Model. `write_features` makes the record of a feature map.

    Some galleries hold the training sets themselves. Each distinct list of sets is stored once, as
    a collection, and a gallery refers to it by its position.
    """
    galleries, scale = model.galleries, model.familiarity
    collections: list[list[Array]] = []

    def gallery_record(gallery: Gallery) -> Record:
        record = {
            "features": None if gallery.features is None else write_features(gallery.features),
            "directions": gallery.directions,
            "query_dimension": gallery.n_query_components,
            "dimension": gallery.n_components,
        }
        if gallery.bases is not None:
            return record | {"bases": gallery.bases, "energies": gallery.energies}
        return record | {"collection": _place(gallery.sets or [], collections)}

    return {
        "classes": encode(model.classes),
        "labels": model.labels,
        "layout": layout_record(model.layout),
        "sharpness": model.sharpness,
        "familiarity": scale and vars(scale),
        "validation": encode(model.validation, str),  # its labels may be dates or bytes
        "names": model.names,
        "pictures": model.pictures,
        "groups": model.groups,
        "tilt": model.tilt,
        "activity": model.activity and vars(model.activity),
        "held_out": model.held_out and vars(model.held_out),
        "thirds": model.thirds and vars(model.thirds),
        "members": [_member_record(one, galleries.index(one.gallery)) for one in model.members],
        "galleries": [*map(gallery_record, galleries)],
        "collections": [_collection_record(sets, model.layout) for sets in collections],
    }


def read_model(record: Record, read_features: Callable[[Record], Any]) -> Model:
    """Build the Model that a record describes. `read_features` builds a feature map.

    All shapes are checked here, because the compiled loops do not check bounds.
    """
    record = SINCE_FORMAT_3 | record
    classes = array(decode(record["classes"]), "classes", "biufmMOSU", None)
    labels, layout = array(record["labels"], "labels", "iu", None), read_layout(record["layout"])
    if not (labels.min() >= 0 and labels.max() < len(classes) and record["members"]):
        raise ValueError("it has no members, or a label that is no class")
    collections = [_read_collection(one, len(labels), layout) for one in record["collections"]]

    def read_gallery(one: Record) -> Gallery:
        features = one["features"] and read_features(one["features"])
        n_features = layout.n_features if features is None else None
        directions = array(one["directions"], "directions", "f", n_features, None)
        check_dimensions(one["dimension"], one["query_dimension"], 1)
        gallery = Gallery(
            features, directions, one["query_dimension"], n_components=one["dimension"]
        )
        if "collection" in one:
            gallery.sets = collections[one["collection"]]
            return gallery
        bases = array(one["bases"], "bases", "f", len(labels), None, len(directions))
        energies = array(one["energies"], "energies", "f", len(labels), max(1, bases.shape[1]))
        array(bases, "bases", "f", *energies.shape, None)
        gallery.bases = np.ascontiguousarray(bases, np.float32)
        gallery.energies = np.ascontiguousarray(energies, np.float32)
        return gallery

    galleries = [*map(read_gallery, record["galleries"])]
    members = [_read_member(one, galleries, len(labels)) for one in record["members"]]
    model = Model(members, classes, labels, layout, _number(record["sharpness"]))
    _read_measurements(record, model)
    if scale := record["familiarity"]:
        sizes = dict.fromkeys(["means", "deviations"], _n_signs(model)) | {"known": None}
        model.familiarity = Familiarity(*(array(scale[k], k, "f", n) for k, n in sizes.items()))
        model.familiarity.rise = float(scale.get("rise", 0))
        model.familiarity.length = _number(scale.get("length"))
    if (pictures := record["pictures"]) is not None:
        model.pictures = array(pictures, "pictures", "u", len(labels), *pictures.shape[1:])
    model.validation = decode(record["validation"])
    model.names = check_names(record["names"], len(labels))
    return model


def _read_measurements(record: Record, model: Model) -> None:
    """Give a model what it needs to calibrate itself, and to do so again after an update."""
    n_sets, n_levels = len(model.labels), 2 * model.layout.n_features
    model.tilt = _number(record["tilt"])
    if record["groups"] is not None:
        model.groups = array(record["groups"], "groups", "U", n_sets)
    if one := record["activity"]:
        levels = array(one["levels"], "levels", "f", n_sets, n_levels)
        floors = array(one["floors"], "floors", "f", n_levels)
        model.activity = Activity(floors, levels, float(one["reach"]))
    if one := record["held_out"]:
        model.held_out = held = HeldOut(**one)
        widths = {"votes": [len(model.classes)], "signs": [_n_signs(model)]}
        for name, values in held.arrays.items():
            array(values, name, "iuf", len(held.owners), *widths.get(name, []))
    if one := record["thirds"]:
        model.thirds = Thirds(**one)
        n_parts = N_PARTS * len(array(one["owners"], "owners", "iu", None))
        array(one["gradual"], "gradual", "b", len(one["owners"]))
        for rows, gallery in zip(one["rows"], model.galleries, strict=True):
            if rows is not None:
                array(rows, "rows", "f", n_parts, None, len(gallery.directions))


def _n_signs(model: Model) -> int:
    return 3 if model.activity is None else 4


def layout_record(layout: Layout) -> Record:
    return {"shape": layout.shape, "columns": layout.columns}


def read_layout(record: Record) -> Layout:
    return Layout(tuple(map(int, record["shape"])), record["columns"] and tuple(record["columns"]))


def _member_record(member: Member, gallery: int) -> Record:
    how, metric = member.similarity, member.similarity.metric
    return {
        "gallery": gallery,
        "weight": member.weight,
        "space": {"columns": metric.columns, "weights": metric.weights, "rest": metric.identity},
        "dimension": how.n_components,
        "query_dimension": how.n_query_components,
        "angles": how.n_angles,
        "measure": how.measure,
        "softness": how.softness,
        "rule": plugin_record("rules", member.rule),
        "learned": member.learned,
        "spread": member.spread,
    }


def _read_member(record: Record, galleries: list[Gallery], n_sets: int) -> Member:
    space, learned = record["space"], record["learned"]
    columns = array(space["columns"], "columns", "iu", None).astype(np.intp)
    weights = array(space["weights"], "weights", "f", len(columns))
    counts = [record[key] for key in ("dimension", "query_dimension", "angles")]
    if not all(count is None or (isinstance(count, int) and count > 0) for count in counts):
        raise ValueError("a member's dimensions and angles must be counts")
    if record["measure"] != "kernel":
        check_measure(None, record["measure"])
    if learned is not None:
        array(learned, "learned", "biuf", n_sets, *learned.shape[1:])
    metric, (k, query_k, n_angles) = Metric(columns, weights, float(space["rest"])), counts
    how = Similarity(metric, k, query_k, n_angles, record["measure"], _number(record["softness"]))
    rule = read_plugin("rules", record["rule"])
    weight, spread = float(record["weight"]), _number(record["spread"])
    return Member(galleries[record["gallery"]], how, rule, weight, learned, spread)


def _place(sets: list[Array], collections: list[list[Array]]) -> int:
    """Return the position of these sets in `collections`, after adding them if they are new."""
    for i, known in enumerate(collections):
        if known is sets or (len(known) == len(sets) and all(map(np.array_equal, known, sets))):
            return i
    collections.append(sets)
    return len(collections) - 1


def _collection_record(sets: list[Array], layout: Layout) -> Record:
    vectors = np.concatenate([values.reshape(-1, *layout.shape) for values in sets])
    return {"vectors": vectors, "lengths": np.array([*map(len, sets)])}


def _read_collection(record: Record, n_sets: int, layout: Layout) -> list[Array]:
    lengths = array(record["lengths"], "lengths", "iu", n_sets)
    if lengths.min() < 1:
        raise ValueError("a training set is empty")
    vectors = array(record["vectors"], "vectors", "biuf", lengths.sum(), *layout.shape)
    return np.split(vectors, lengths.cumsum()[:-1])


def _number(value: Any) -> float | None:
    return None if value is None else float(value)
