"""Each form of object goes through every command that stores it and reads it back."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, save_npz

import krein
from krein_flows.updates import arrivals
from support import succeed, waves

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("prefect_server")]

SERIES, LABELS = waves(150)
_RNG = np.random.default_rng(0)
_COUNTS = _RNG.poisson(np.where(np.arange(300) % 30 == LABELS[:, None], 2, 0.02))


def write_counts(stem, rows):
    save_npz(path := f"{stem}.npz", csr_array(_COUNTS[rows]))
    return path


def write_channels(stem, rows):
    np.save(path := f"{stem}.npy", np.stack([SERIES[rows], SERIES[rows] ** 2], axis=2))
    return path


def write_ragged(stem, rows):
    frame = pd.DataFrame([pd.Series(SERIES[row, : 18 + row % 7]) for row in rows])
    frame.add_prefix("t").to_csv(path := f"{stem}.csv", index=False)
    return path


def write_text(stem, rows):
    words = ("".join(np.array(list("abcdef"))[(SERIES[row] * 2).astype(int)]) for row in rows)
    pd.Series(words).to_csv(path := f"{stem}.txt", index=False, header=False)
    return path


@pytest.fixture(
    params=[
        (write_counts, "braycurtis"),
        (write_channels, "dtw"),
        (write_ragged, "dtw"),
        (write_text, "levenshtein"),
    ],
    ids=lambda param: param[0].__name__.removeprefix("write_"),
)
def form(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def check_models(folder, metric, known, new):
    """They must answer for the file `new` as they do for its dissimilarities to `known`."""
    objects = krein.read_objects(new).data
    values = np.asarray(krein.pairwise(objects, krein.read_objects(known).data, metric))
    given = krein.pairwise(values, metric="precomputed")
    model, embedding = (
        krein.load_model(f"{folder}/{name}.zarr") for name in ("model", "embedding")
    )
    np.testing.assert_allclose(embedding.transform(objects), embedding.transform(given), atol=1e-3)
    predicted = succeed("predict", f"{folder}/model.zarr", new)["prediction"]
    assert predicted == model.predict(given).tolist()
    return np.array(predicted)


@pytest.mark.parametrize("mode", [(), ("--landmarks", 40)], ids=["full", "landmark"])
def test_a_run_answers_for_new_objects(form, mode):
    write, metric = form
    known, new = write("known", np.arange(120)), write("new", np.arange(120, 150))
    np.save("labels.npy", LABELS[:120])
    succeed("run", known, "--metric", metric, "--labels", "labels.npy", *mode, "--out", "out")
    assert (check_models("out", metric, known, new) == LABELS[120:]).mean() > 0.7
    found = succeed("neighbors", "out/matrix.zarr", "--queries", new, "-k", 1)
    objects = (krein.read_objects(path).data for path in (new, known))
    expected = np.asarray(krein.pairwise(*objects, metric)).min(axis=1)
    np.testing.assert_allclose(found["dissimilarity"], expected, rtol=1e-5)


def test_a_served_job_takes_in_new_objects(form, tmp_path, monkeypatch):
    write, metric = form
    monkeypatch.setattr(arrivals, "_STILL_SECONDS", 0)
    (tmp_path / "inbox").mkdir()
    job = f'input = "inbox"\nout = "out"\nmetric = "{metric}"\nlabels = "labels.csv"\n'
    (tmp_path / "job.toml").write_text(job)
    ids = []
    for stem, rows in ("a", np.arange(40)), ("b", np.arange(40, 150)):
        name = write(f"inbox/{stem}", rows).removeprefix("inbox/")
        ids += [f"{name}:{at}" for at in range(len(rows))]
        pd.DataFrame({"id": ids, "label": LABELS[: len(ids)]}).to_csv("labels.csv", index=False)
        outcome = succeed("serve", "job.toml", "--once")
        assert outcome["new_objects"] == len(rows)
    assert (pd.read_csv(outcome["predictions"])["prediction"] == LABELS[40:]).mean() > 0.7
    whole = krein.pairwise(krein.read_objects("inbox").data, metric=metric)
    np.testing.assert_allclose(krein.open_matrix("out/matrix.zarr"), whole, rtol=1e-5)
    model = krein.load_model("out/model.zarr")
    assert (model.predict(krein.read_objects("inbox").data) == LABELS).mean() > 0.7
