import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.svm import SVC

import krein
from krein.storage.segments import same_objects
from support import ROOT, Counting, dtw_problem, waves

SERIES, NUMBERS = waves(60)
LABELS = np.array(["oak", "=1+1", "żółw"])[NUMBERS]
DTW = {"metric": "dtw", "metric_params": {"window": 3}}


def outputs(model, X):
    methods = ("transform", "predict", "predict_proba", "decision_function", "misfit")
    return [getattr(model, name)(X).tolist() for name in methods if hasattr(model, name)]


@pytest.mark.parametrize(
    "model",
    [
        krein.PseudoEuclideanEmbedding((3, 1), **DTW),
        krein.PseudoEuclideanEmbedding(3, "nystrom", "corrected", 30, center=2, tol=9, **DTW),
        krein.PrototypeSelector(5, "forward", **DTW),
        krein.DipoleClassifier(
            prototypes=krein.PrototypeSelector(9), class_weight={"oak": 2}, **DTW
        ),
        krein.DipoleClassifier("logistic", C=1.0),
        krein.DipoleRegressor(**DTW),
        krein.NearestNeighborClassifier(3, signature=(20, 4)),
        krein.ParzenClassifier(**DTW),
        krein.NearestMeanClassifier(**DTW),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_answers_alike_and_can_be_fitted_again(model, tmp_path):
    y = NUMBERS / 3 if isinstance(model, krein.DipoleRegressor) else LABELS
    krein.save_model(model.fit(SERIES[:45], y[:45]), tmp_path / "model.zarr")
    loaded = krein.load_model(tmp_path / "model.zarr")
    assert outputs(loaded, SERIES) == outputs(model, SERIES)
    assert outputs(clone(loaded).fit(SERIES[:45], y[:45]), SERIES) == outputs(model, SERIES)


COUNTS = csr_array(np.random.default_rng(0).poisson(0.1, (60, 80)) + np.eye(60, 80))
FORMS = {
    "sparse": (COUNTS, "braycurtis"),
    "sparse with one entry each": (csr_array(np.eye(100)[7 * NUMBERS + 50]), "euclidean"),
    "ragged": ([series[: 10 + at % 9] for at, series in enumerate(SERIES)], "dtw"),
    "channels": (SERIES.reshape(60, -1, 2), "dtw"),
    "text": ([f"{label}{at}" for at, label in enumerate(LABELS)], "levenshtein"),
    "booleans": (SERIES > 0, "jaccard"),
    "dense": (SERIES, "euclidean"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "kind", [krein.DipoleClassifier, krein.NearestMeanClassifier, krein.PseudoEuclideanEmbedding]
)
def test_prototypes_of_every_form_come_back_whole(tmp_path, kind, form):
    objects, metric = FORMS[form]
    model = kind(metric=metric).fit(objects, LABELS)
    krein.save_model(model, tmp_path / "model.zarr")
    loaded = krein.load_model(tmp_path / "model.zarr")
    assert same_objects(loaded.anchors_.objects, model.anchors_.objects).all()
    assert (loaded.anchors_.indices == model.anchors_.indices).all()
    assert outputs(loaded, objects) == outputs(model, objects)


def test_a_sparse_model_of_the_first_release_never_uses_its_broken_prototypes():
    objects = FORMS["sparse with one entry each"][0]
    with pytest.warns(krein.KreinWarning, match="Fit and save it again"):
        model = krein.load_model(ROOT / "tests/fixtures/v1-sparse-model.zarr")
    with pytest.raises(krein.InputError, match="does not have its prototypes' objects"):
        model.predict(objects)
    values = krein.pairwise(np.asarray(krein.pairwise(objects)), metric="precomputed")
    assert (model.predict(values) == LABELS).all()


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("seuclidean", {"V": pd.DataFrame(SERIES).var()}),
        ("seuclidean", {"V": list(SERIES.var(axis=0, dtype=np.float32))}),
        ("mahalanobis", {"VI": pd.DataFrame(np.eye(24))}),
        ("mahalanobis", {"VI": list(np.eye(24))}),
        ("cityblock", {"dtype": np.float32}),
    ],
)
def test_parameters_of_any_container_and_the_kind_of_output_are_saved(tmp_path, metric, params):
    model = krein.PrototypeSelector(4, metric=metric, metric_params=params)
    krein.save_model(model.set_output(transform="pandas").fit(SERIES), tmp_path / "model.zarr")
    loaded = krein.load_model(tmp_path / "model.zarr")
    stored = krein.write_matrix(krein.pairwise(SERIES, metric=metric, **params), tmp_path / "D")
    pd.testing.assert_frame_equal(loaded.transform(SERIES), model.transform(SERIES))
    pd.testing.assert_frame_equal(clone(loaded).fit_transform(SERIES), model.transform(SERIES))
    np.testing.assert_allclose(loaded.transform(stored), model.transform(SERIES), rtol=1e-5)


def test_a_model_needs_no_store_and_keeps_the_repairs_of_its_matrix(tmp_path):
    matrix = krein.write_matrix(krein.pairwise(SERIES, metric="dtw"), tmp_path / "m.zarr").saturate(
        0.2
    )
    model = krein.DipoleClassifier().fit(matrix, LABELS)
    expected = model.decision_function(matrix)
    krein.save_model(model, tmp_path / "model.zarr")
    (tmp_path / "m.zarr").rename(tmp_path / "elsewhere")
    loaded = krein.load_model(tmp_path / "model.zarr")
    np.testing.assert_allclose(loaded.decision_function(SERIES), expected, atol=1e-4)
    with pytest.raises(krein.InputError, match=r"fitted under dtw.saturate\(0.2\)"):
        loaded.predict(krein.pairwise(SERIES[:3], metric="dtw"))


def test_a_precomputed_model_takes_all_training_columns_or_its_prototypes_by_id(tmp_path):
    ids = [f"s{at}" for at in range(60)]
    frame = pd.DataFrame(dtw_problem(60)[0], ids, ids)
    model = krein.DipoleClassifier(n_prototypes=10, metric="precomputed").fit(frame, LABELS)
    krein.save_model(model, tmp_path / "model.zarr")
    loaded, expected = krein.load_model(tmp_path / "model.zarr"), model.predict(frame)
    assert (loaded.predict(frame.to_numpy()) == expected).all()
    assert (loaded.predict(frame.iloc[:, np.sort(model.prototype_indices_)]) == expected).all()
    with pytest.raises(krein.InputError, match="no column for training objects"):
        loaded.predict(frame.drop(columns=ids[model.prototype_indices_[0]]))


def test_a_custom_measure_is_supplied_by_the_caller_and_checked(tmp_path):
    model = krein.DipoleClassifier(n_prototypes=8, metric=Counting()).fit(SERIES, LABELS)
    krein.save_model(model, tmp_path / "model.zarr")
    assert outputs(krein.load_model(tmp_path / "model.zarr", metric=Counting()), SERIES) == outputs(
        model, SERIES
    )
    with pytest.raises(krein.InputError, match="hold no code"):
        krein.load_model(tmp_path / "model.zarr").predict(SERIES)
    with pytest.raises(krein.InputError, match="not the one"):
        krein.load_model(tmp_path / "model.zarr", metric=lambda a, b: np.abs(a - b).max())


def test_saving_again_adds_a_version(tmp_path):
    for count in (3, 4):
        krein.save_model(krein.PrototypeSelector(count).fit(SERIES), tmp_path / "model.zarr")
    assert len(krein.load_model(tmp_path / "model.zarr").indices_) == 4
    assert len(krein.load_model(tmp_path / "model.zarr", version=1).indices_) == 3


def test_what_is_no_model_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(krein.StoreError, match="not a Krein store"):
        krein.save_model(krein.PrototypeSelector().fit(SERIES), tmp_path)
    with pytest.raises(krein.InputError, match="not SVC"):
        krein.save_model(SVC().fit(SERIES, LABELS), tmp_path / "svc.zarr")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_damaged_model_is_an_error(tmp_path):
    krein.save_model(krein.DipoleClassifier().fit(SERIES, LABELS), tmp_path / "model.zarr")
    chunk = max(
        (tmp_path / "model.zarr" / "arrays").rglob("c/*/*"), key=lambda path: path.stat().st_size
    )
    chunk.write_bytes(b"\1" + chunk.read_bytes()[1:-1] + b"\0")
    with pytest.raises(krein.DamagedStoreError, match="checksum"):
        krein.load_model(tmp_path / "model.zarr")


@pytest.mark.parametrize("name", ["v1-model", "v1-embedding"])
def test_models_of_format_version_1_still_answer_as_they_did(name):
    recorded = json.loads((ROOT / "tests" / "fixtures" / "v1-answers.json").read_text())
    model = krein.load_model(ROOT / "tests" / "fixtures" / f"{name}.zarr")
    answer = model.transform if name == "v1-embedding" else model.predict_proba
    np.testing.assert_allclose(answer(recorded["objects"]), recorded[name], atol=1e-5)
