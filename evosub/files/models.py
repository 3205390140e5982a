"""Saving and loading fitted models. docs/formats.md describes the file."""

from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from evosub.model.archive import read_archive, write_archive
from evosub.model.atomic import PathLike
from evosub.search.individual import Gene, Individual, Pool
from evosub.search.parts import name_of

VERSION = 1
# The only classes that a file can name, and where they are.
CLASSES = {
    name: module
    for module, names in {
        "evosub": "SubspaceClassifier MutualSubspaceClassifier EvolvedSubspaceClassifier "
        "DiscriminantSubspaceClassifier AutoSubspaceClassifier EachVector GaussianFeatures "
        "Gradients HOG Space",
        "evosub.estimators.auto": "Member",
        "evosub.geometry.gallery": "Gallery",
        "evosub.geometry.sets": "Layout",
        "evosub.geometry.similarity": "Matcher",
        "evosub.geometry.spaces": "Metric",
        "sklearn.decomposition": "PCA TruncatedSVD",
        "sklearn.kernel_approximation": "Nystroem RBFSampler",
        "sklearn.pipeline": "Pipeline",
        "sklearn.preprocessing": "MinMaxScaler Normalizer StandardScaler",
    }.items()
    for name in names.split()
}


def save_model(model: Any, path: PathLike, *, preprocessing: dict[str, Any] | None = None) -> None:
    """Write a fitted classifier, or a Pipeline that ends in one, to one file.

    An existing file is replaced only once the new one is complete. Settings that are code, such as
    your own operators, are stored as their names; prediction does not need them. Pass the
    `preprocessing` of `load_sets` for ``evosub predict`` to read new files in the same way.
    """
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    preprocessing = getattr(model, "preprocessing_", {}) if preprocessing is None else preprocessing
    write_archive(
        path, "model", VERSION, {"model": _encode(model), "preprocessing": _encode(preprocessing)}
    )


def load_model(path: PathLike) -> Any:
    """Read what `save_model` wrote, without running any code from the file.

    The model's ``preprocessing_`` holds the options for `load_sets` that were saved with it.
    """
    content = read_archive(path, "model", VERSION)
    try:
        model = _decode(content["model"])
        model.preprocessing_ = _decode(content["preprocessing"])
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None
    return model


def _encode(value: Any, setting: bool = False) -> Any:
    """`value` as JSON and arrays. A `setting` that cannot be stored becomes its name."""
    kind = type(value).__name__
    if value is None or isinstance(value, str | int | float | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return {"objects": _encode(value.tolist())} if value.dtype.hasobject else value
    if isinstance(value, Individual):
        genes = [[*gene[:3], gene.vector and np.frombuffer(gene.vector)] for gene in value]
        pool = _encode([value.pool.seeds, value.pool.n_components])
        return {"individual": [genes, pool, value.n_components, value.fitness.values]}
    if kind in CLASSES and type(value) is _class(kind):
        if isinstance(value, tuple):
            state = value._asdict()  # type: ignore[attr-defined]
        else:
            state = (
                {f.name: getattr(value, f.name) for f in fields(value)}
                if is_dataclass(value)
                else vars(value)
            )
        ours = CLASSES[kind] == "evosub" and hasattr(value, "get_params")
        settings = value.get_params(deep=False) if ours else ()
        return {
            "class": kind,
            "state": {k: _encode(v, setting or k in settings) for k, v in state.items()},
        }
    if isinstance(value, dict):
        return {"dict": [[_encode(k), _encode(v, setting)] for k, v in value.items()]}
    if isinstance(value, list | tuple | range):
        items = [_encode(item, setting) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if setting:
        return value.__fspath__() if hasattr(value, "__fspath__") else name_of(value)
    raise ValueError(f"cannot save {kind}: loading it would have to run its code")


def _decode(node: Any) -> Any:
    match node:
        case list():
            return [*map(_decode, node)]
        case {"tuple": items}:
            return tuple(_decode(items))
        case {"dict": pairs}:
            return dict(_decode(pairs))
        case {"objects": items}:
            return np.array(_decode(items), object)
        case {"individual": [genes, pool, n_components, fitness]}:
            genes = [Gene.restored(*row) for row in genes]
            individual = Individual(genes, Pool(*_decode(pool)), n_components)
            individual.fitness.wvalues = tuple(fitness)
            return individual
        case {"class": name, "state": state}:
            cls, state = _class(name), {key: _decode(item) for key, item in state.items()}
            if is_dataclass(cls) or issubclass(cls, tuple):
                return cls(**state)
            if name == "GaussianFeatures":
                state.setdefault("centre_", 0.0)
            elif "n_features_in_" in state and CLASSES[name] == "evosub" and "bases_" not in state:
                n = state.pop("n_features_in_")
                state["layout_"] = _class("Layout")(state.pop("shape_", (n,)))
            estimator = object.__new__(cls)
            vars(estimator).update(state)
            return estimator
    return node


def _class(name: str) -> Any:
    return getattr(import_module(CLASSES[name]), name)
