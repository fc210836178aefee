"""Saves and loads fitted estimators, as arrays and JSON. Nothing is pickled."""

import warnings
from dataclasses import asdict, replace
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from krein.errors import InputError, KreinWarning, StoreError
from krein.matrix.anchors import Anchors
from krein.matrix.axis import as_text
from krein.matrix.probes import check_probes, take_probes
from krein.measures.custom import Custom
from krein.measures.objects import is_sparse
from krein.measures.registry import measure_from
from krein.measures.repaired import Repair
from krein.storage import commits
from krein.storage.arrays import StoredArray, fingerprint, write_arrays
from krein.storage.location import Location, PathLike, location_of
from krein.storage.segments import NewSegment, Segment, StoredAxis

# The only classes that a stored file can name.
_CLASSES = (
    "DipoleClassifier",
    "DipoleRegressor",
    "NearestMeanClassifier",
    "NearestNeighborClassifier",
    "ParzenClassifier",
    "PrototypeSelector",
    "PseudoEuclideanEmbedding",
)
# The anchors' indices among the training objects, where sparse rows have taken the name "indices".
_SPARSE_PLACES = "training_indices"


def save_model(model: Any, path: PathLike) -> None:
    """Publish a fitted estimator, with its prototypes, in a folder or under an s3:// URL.

    Saving where a model already is adds a version. Readers see the old one or the new, whole.
    """
    described = _describe(model)
    check_is_fitted(model)
    location = location_of(path)
    after = commits.head(location, "model")
    commits.begin(location, "model", "arrays", "objects")
    fitted = {key: value for key, value in vars(model).items() if _is_fitted_name(key)}
    anchors = fitted.pop("anchors_")
    content = {
        **described,
        "output": getattr(model, "_sklearn_output_config", {}),
        "fitted": _store_values(location, fitted),
        "anchors": _store_anchors(location, anchors),
    }
    while not commits.publish(location, "model", after, content):
        after = commits.head(location, "model")


def load_model(path: PathLike, *, metric: Any = None, version: int | None = None) -> Any:
    """The latest model saved at `path`, or the `version` given, counting from 1.

    `metric` supplies the function of a custom measure, which is checked against stored pairs.
    """
    location = location_of(path)
    commit = commits.committed_head(location, "model")
    content = (
        commit if version is None else commits.read_commit(location, "model", version)
    ).content
    model = _construct(content, location)
    if output := content.get("output"):
        model.set_output(**output)
    for key, value in content["fitted"].items():
        if _is_fitted_name(key):
            setattr(model, key, _load_value(location, value))
    model.anchors_ = _load_anchors(location, content["anchors"], metric)
    base = model.anchors_.measure and model.anchors_.measure.base
    if model.metric is None and isinstance(base, Custom):
        model.metric = base.function
    return model


def _describe(model: Any) -> dict[str, Any]:
    name = type(model).__name__
    if name not in _CLASSES or type(model) is not _class_named(name):
        raise InputError(f"Only {', '.join(_CLASSES)} can be saved, not {name}.")
    params = model.get_params(deep=False)
    nested = {key: _describe(value) for key, value in params.items() if hasattr(value, "fit")}
    # The keys of a class_weight need not be text, as those of JSON must be.
    pairs = {
        key: _plain([*value.items()]) for key, value in params.items() if isinstance(value, dict)
    }
    plain = {key: _plain(params[key]) for key in params if key not in nested | pairs}
    return {"class": name, "params": plain, "dict_params": pairs, "estimator_params": nested}


def _construct(described: dict[str, Any], location: Location) -> Any:
    if described["class"] not in _CLASSES:
        raise StoreError(f"{location} holds a {described['class']!r}, which this release lacks.")
    params = {key: _as_tuple(value) for key, value in described["params"].items()}
    params |= {key: dict(pairs) for key, pairs in described["dict_params"].items()}
    for key, nested in described["estimator_params"].items():
        params[key] = _construct(nested, location)
    return _class_named(described["class"])(**params)


def _class_named(name: str) -> Any:
    return getattr(import_module("krein"), name)


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _plain(value: Any) -> Any:
    """A parameter as JSON values. Functions and generators are left out."""
    float_type = isinstance(value, type) and issubclass(value, np.floating | float)
    if float_type or isinstance(value, np.dtype):
        return np.dtype(value).name
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float) else None


def _store_values(location: Location, fitted: dict[str, Any]) -> dict[str, Any]:
    described, contents = dict[str, Any](), {}
    for key, value in fitted.items():
        if not isinstance(value, np.ndarray):
            described[key] = {"value": _plain(value)}
            continue
        values = as_text(value) if value.dtype.kind in "OUT" else value
        array = StoredArray.holding(f"arrays/{fingerprint(values)}", values)
        contents[array] = values
        described[key] = {"array": asdict(array), "fixed_width_text": value.dtype.kind == "U"}
    write_arrays(location, contents)
    return described


def _load_value(location: Location, stored: dict[str, Any]) -> Any:
    if "array" not in stored:
        return _as_tuple(stored["value"])
    values = StoredArray.from_json(stored["array"]).read(location)
    return values.astype(str) if stored["fixed_width_text"] else values


def _store_anchors(location: Location, anchors: Anchors) -> dict[str, Any]:
    name = _SPARSE_PLACES if is_sparse(anchors.objects) else "indices"
    places = {name: anchors.indices, "positions": anchors.positions}
    new = NewSegment.of(anchors.ids, anchors.named, anchors.objects, **places)
    new.write(location)
    return {
        "segment": asdict(new.segment),
        "n_training": anchors.n_training,
        "token": anchors.token,
        "takes_rows": anchors.takes_rows,
        "repairs": [[repair.kind, repair.argument] for repair in anchors.repairs],
        "measure": None if anchors.measure is None else anchors.measure.describe(),
        "probes": take_probes(anchors.measure, anchors.axis),
    }


def _load_anchors(location: Location, stored: dict[str, Any], metric: Any) -> Anchors:
    segment = Segment.from_json(stored["segment"])
    if segment.form == "sparse" and _SPARSE_PLACES not in segment.arrays:
        segment = replace(segment, form=None)
        message = (
            f"{location} was saved by Krein 0.1.0, which lost part of its sparse prototypes. It "
            "takes only precomputed dissimilarities. Fit and save it again to use it on objects."
        )
        warnings.warn(message, KreinWarning, stacklevel=3)
    axis, everyone = StoredAxis(location, (segment,)), np.arange(segment.size)
    measure = None if stored["measure"] is None else measure_from(stored["measure"], metric)
    check_probes(measure, stored["probes"], axis, location)
    return Anchors(
        ids=axis.ids_at(everyone),
        named=segment.named,
        indices=segment.arrays.get(_SPARSE_PLACES, segment.arrays["indices"]).read(location),
        n_training=stored["n_training"],
        positions=segment.arrays["positions"].read(location),
        token=stored["token"],
        measure=measure,
        objects=axis.objects_at(everyone) if axis.has_objects else None,
        takes_rows=stored["takes_rows"],
        repairs=tuple(Repair(*repair) for repair in stored.get("repairs", [])),
    )
