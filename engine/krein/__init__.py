"""Learning from dissimilarities that need not be Euclidean."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from krein.errors import DamagedStoreError, InputError, KreinError, KreinWarning, StoreError
from krein.version import __version__ as __version__

if TYPE_CHECKING:
    from krein import datasets as datasets
    from krein import plotting as plotting
    from krein.embedding.commonality import commonality as commonality
    from krein.embedding.diagnosis import diagnose as diagnose
    from krein.embedding.estimator import PseudoEuclideanEmbedding as PseudoEuclideanEmbedding
    from krein.evaluation.comparison import compare as compare
    from krein.evaluation.curves import learning_curve as learning_curve
    from krein.evaluation.curves import prototype_curve as prototype_curve
    from krein.execution.progress import watch_progress as watch_progress
    from krein.formats.export import write_coordinates as write_coordinates
    from krein.formats.labels import read_labels as read_labels
    from krein.formats.matrices import open_matrix as open_matrix
    from krein.formats.matrices import read_matrix as read_matrix
    from krein.formats.matrix_export import export_matrix as export_matrix
    from krein.formats.objects import read_objects as read_objects
    from krein.formats.paths import list_files as list_files
    from krein.learning.classifier import DipoleClassifier as DipoleClassifier
    from krein.learning.neighbors import NearestMeanClassifier as NearestMeanClassifier
    from krein.learning.neighbors import NearestNeighborClassifier as NearestNeighborClassifier
    from krein.learning.neighbors import ParzenClassifier as ParzenClassifier
    from krein.learning.regressor import DipoleRegressor as DipoleRegressor
    from krein.matrix.construct import pairwise as pairwise
    from krein.matrix.dissimilarity import Dissimilarity as Dissimilarity
    from krein.matrix.nearest import nearest as nearest
    from krein.models.files import load_model as load_model
    from krein.models.files import save_model as save_model
    from krein.prototypes.selector import PrototypeSelector as PrototypeSelector
    from krein.storage.grow import append_objects as append_objects
    from krein.storage.pruning import prune_store as prune_store
    from krein.storage.upkeep import verify_store as verify_store
    from krein.storage.write import write_matrix as write_matrix

# Imported on first use, so that a program pays only for the libraries behind what it calls.
_MODULES = {
    "DipoleClassifier": "learning.classifier",
    "DipoleRegressor": "learning.regressor",
    "NearestMeanClassifier": "learning.neighbors",
    "NearestNeighborClassifier": "learning.neighbors",
    "ParzenClassifier": "learning.neighbors",
    "Dissimilarity": "matrix.dissimilarity",
    "PrototypeSelector": "prototypes.selector",
    "PseudoEuclideanEmbedding": "embedding.estimator",
    "commonality": "embedding.commonality",
    "diagnose": "embedding.diagnosis",
    "compare": "evaluation.comparison",
    "learning_curve": "evaluation.curves",
    "prototype_curve": "evaluation.curves",
    "load_model": "models.files",
    "open_matrix": "formats.matrices",
    "pairwise": "matrix.construct",
    "read_objects": "formats.objects",
    "read_matrix": "formats.matrices",
    "read_labels": "formats.labels",
    "list_files": "formats.paths",
    "export_matrix": "formats.matrix_export",
    "write_coordinates": "formats.export",
    "save_model": "models.files",
    "write_matrix": "storage.write",
    "nearest": "matrix.nearest",
    "append_objects": "storage.grow",
    "verify_store": "storage.upkeep",
    "prune_store": "storage.pruning",
    "watch_progress": "execution.progress",
}
_PACKAGES = ("datasets", "plotting")

__all__ = ["DamagedStoreError", "InputError", "KreinError", "KreinWarning", "StoreError"]
__all__ += list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"krein.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'krein' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"krein.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_PACKAGES])
