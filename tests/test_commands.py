import io
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from typer.main import get_command

import krein
from krein.formats import labels
from krein_flows.cli import app
from support import STAR, invoke, real_data, refusal, succeed, waves, write_table

SERIES, NUMBERS = waves(90)
SERIES = SERIES.round(5)
LABELS = np.array(["oak", "=1+1", "ash"])[NUMBERS]
IDS = [f"s{at}" for at in range(90)]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "waves.csv", SERIES, LABELS)
    pd.DataFrame(STAR, list("hxyz"), list("hxyz")).to_csv("star.tsv", sep="\t")
    metadata = pd.DataFrame({"id": IDS, "tree": LABELS, "plot": np.arange(90) // 9})
    metadata[::-1].to_csv("metadata.csv", index=False)


@pytest.fixture
def store():
    return krein.write_matrix(krein.pairwise(SERIES, metric="dtw", ids=IDS), "waves.zarr")


LABELLED = "--labels", "metadata.csv", "--label-column", "tree"


def printed(*arguments):
    return pd.read_csv(io.StringIO(invoke(*arguments).out))


def test_diagnose_gives_the_figures_of_the_function():
    found = succeed("diagnose", "star.tsv")
    assert (found["n_objects"], found["signature"]) == (4, [2, 1])
    assert found["nef"] == pytest.approx(1 / 17)
    assert "2 positive and 1 negative" in invoke("diagnose", "star.tsv").out
    assert "name a measure with --metric" in refusal("diagnose", "waves.csv")


def test_embed_prints_or_writes_signed_coordinates():
    table = printed("embed", "star.tsv", "--components", "all").set_index("id")
    assert list(table) == ["positive_1", "positive_2", "negative_1"]
    gaps = table.loc["x"] - table.loc["h"]
    assert gaps**2 @ [1, 1, -1] == pytest.approx(1)
    facts = succeed(
        "embed", "star.tsv", "--components", "1,1", "--center", "h", "--out", "e.parquet"
    )
    assert facts["eigenvalues"] == pytest.approx([2, -0.25])
    assert not pd.read_parquet("e.parquet").set_index("id").loc["h"].any()
    assert "--overwrite" in refusal("embed", "star.tsv", "--out", "e.parquet")


def test_embed_draws_and_saves_its_fit(store, tmp_path):
    plots = "--plot", "a.png", "--plot-spectrum", "b.svg", "--plot-fit", "c.pdf"
    succeed("embed", "waves.zarr", *LABELLED, *plots, "--model", "e.zarr")
    starts = [(tmp_path / name).read_bytes()[:4] for name in plots[1::2]]
    assert starts == [b"\x89PNG", b"<?xm", b"%PDF"]
    fitted = krein.load_model("e.zarr")
    np.testing.assert_allclose(fitted.transform(SERIES), fitted.embedding_, atol=1e-3)


def test_prototypes_are_those_of_the_selector(store):
    table = printed("prototypes", "waves.zarr", *LABELLED, "--prototypes", 6, "--method", "forward")
    selector = krein.PrototypeSelector(6, "forward").fit(store, LABELS)
    assert table["id"].tolist() == store.ids[selector.indices_].tolist()
    assert table["error"].to_numpy() == pytest.approx(selector.errors_)
    assert "need labels" in refusal("prototypes", "waves.zarr", "--per-class")


def test_a_prototype_without_a_label_has_a_gap(tmp_path):
    write_table(tmp_path / "some.csv", SERIES[:4], ["oak", None, "ash", None])
    table = printed("prototypes", "some.csv", "--metric", "dtw", "--prototypes", 4)
    assert table.sort_values("index")["label"].fillna("").tolist() == ["oak", "", "ash", ""]


@pytest.mark.parametrize(
    "options",
    [
        ("waves.zarr", *LABELLED),
        ("waves.zarr", *LABELLED, "--loss", "logistic", "--method", "kcenters", "--prototypes", 20),
        ("waves.csv", "--metric", "dtw", "--regularizer", "sparse", "--loss", "hinge"),
        ("waves.csv", "--metric", "dtw", "--prototypes", 30, "--test", "waves.csv"),
        ("landmarks.zarr", *LABELLED),
    ],
)
def test_a_trained_model_predicts_from_objects_and_from_a_store(options, store):
    krein.write_matrix(store[:, :30], "landmarks.zarr")
    assert succeed("train", *options, "--out", "model.zarr")["test_error"] < 0.2
    from_objects = succeed("predict", "model.zarr", "waves.csv")["prediction"]
    assert np.mean(from_objects == LABELS) > 0.9
    assert succeed("predict", "model.zarr", "waves.zarr")["prediction"] == from_objects


def test_regression_goes_through_train_and_predict(tmp_path):
    write_table(tmp_path / "sums.csv", SERIES, SERIES.sum(axis=1))
    facts = succeed("train", "sums.csv", "--metric", "euclidean", "--out", "model.zarr")
    assert facts["task"] == "regression"
    predicted = printed("predict", "model.zarr", "sums.csv")["prediction"]
    np.testing.assert_allclose(predicted, SERIES.sum(axis=1), atol=0.01)


def test_predictions_keep_text_as_text_and_replace_only_predictions(tmp_path):
    succeed("train", "waves.csv", "--metric", "cityblock", "--out", "model.zarr")
    pd.read_csv("waves.csv").iloc[:, ::-1].to_csv("reversed.csv", index=False)
    for name in ("waves.csv", "reversed.csv"):
        succeed("predict", "model.zarr", name, "--probabilities", "--out", "p.csv")
        table = pd.read_csv("p.csv")
        assert table["prediction"][:2].tolist() == ["oak", "'=1+1"]
        assert table.filter(like="probability_").sum(axis=1).to_numpy() == pytest.approx(1)
    assert "--overwrite" in refusal("predict", "model.zarr", "waves.csv", "--out", "metadata.csv")
    assert "not a Krein store" in refusal("train", "waves.csv", "--out", tmp_path)


def test_a_store_remembers_the_names_of_its_columns():
    succeed("matrix", "waves.csv", "--out", "points.zarr")
    succeed("train", "points.zarr", *LABELLED, "--out", "model.zarr")
    turned = pd.read_csv("waves.csv").iloc[:, ::-1]
    turned.to_csv("turned.csv", index=False)
    for command in (("predict", "model.zarr"), ("neighbors", "points.zarr", "--queries")):
        assert succeed(*command, "turned.csv") == succeed(*command, "waves.csv")
    with pytest.raises(krein.InputError, match="name or order"):
        krein.nearest(krein.open_matrix("points.zarr"), queries=turned.iloc[:, 1:-1])
    with pytest.raises(ValueError, match="same order"):
        krein.load_model("model.zarr").predict(turned.iloc[:, 1:-1])


def test_a_model_of_a_partly_labelled_matrix_takes_rows_against_all_objects(store):
    np.savez("matrix.npz", D=np.asarray(store), y=np.where(np.arange(90) < 5, np.nan, NUMBERS))
    succeed("train", "matrix.npz", "--out", "model.zarr")
    assert np.mean(succeed("predict", "model.zarr", "matrix.npz")["prediction"] == NUMBERS) > 0.9


def test_labels_that_two_files_may_spell_differently_are_refused(tmp_path):
    write_table(tmp_path / "in" / "a.csv", SERIES[:2], ["1.10", "x"], "a")
    write_table(tmp_path / "in" / "b.csv", SERIES[:2], ["1.10", "1.2"], "b")
    assert "in one table" in refusal("matrix", "in", "--out", "m.zarr")
    (tmp_path / "all.csv").write_text("id,label\na0,p\na1,q\nb0,p\nb1,r\n")
    assert krein.read_objects("in", labels="all.csv").labels.tolist() == list("pqpr")


def test_the_test_objects_are_joined_to_the_label_table_once(tmp_path):
    write_table(tmp_path / "test.csv", SERIES[:11], prefix="s")
    tests = pd.read_csv("test.csv").replace({"id": {"s10": "stranger"}})
    tests.to_csv("test.csv", index=False)
    options = "--metric", "dtw", "--test", "test.csv", "--out", "model.zarr"
    with mock.patch.object(labels, "_table", wraps=labels._table) as reads:
        assert succeed("train", "waves.csv", *LABELLED, *options)["n_test"] == 10
    assert [len(call.args[1]) for call in reads.mock_calls] == [90, 11]


def test_neighbors_of_stored_and_of_new_objects(tmp_path):
    succeed("matrix", "waves.csv", "--out", "points.zarr", "--landmarks", 10)
    order = cdist(SERIES, SERIES).argsort(axis=1)
    table = printed("neighbors", "points.zarr", "--id", "s7", "--id", "s3", "-k", 2)
    assert table["id"].tolist() == ["s7", "s7", "s3", "s3"]
    assert table["neighbor"].tolist() == [IDS[at] for at in order[[7, 3], 1:3].ravel()]
    write_table(tmp_path / "new.csv", SERIES[:3] + 0.01, prefix="new")
    table = printed("neighbors", "points.zarr", *LABELLED, "--queries", "new.csv", "-k", 1)
    assert table[["id", "neighbor", "label"]].iloc[2].tolist() == ["new2", "s2", "ash"]
    assert "no object with id 'nobody'" in refusal("neighbors", "points.zarr", "--id", "nobody")


@pytest.mark.parametrize("names", [["1.0", "2.0", "x"], ["1", "2.50", "x"]])
def test_a_test_file_of_numbers_alone_has_the_classes_of_the_input(tmp_path, names):
    points, named = SERIES + 9 * NUMBERS[:, None], np.array(names)[NUMBERS]
    write_table(tmp_path / "known.csv", points, named)
    write_table(tmp_path / "new.csv", points[NUMBERS < 2], named[NUMBERS < 2])
    facts = succeed(
        "train", "known.csv", "--metric", "cityblock", "--test", "new.csv", "--out", "m"
    )
    assert (facts["test_error"], facts["baseline_error"]) == (0, 0)


def test_a_store_to_test_on_must_have_the_columns_of_the_input():
    table = pd.read_csv("waves.csv")
    table[table.columns[::-1]].to_csv("reversed.csv", index=False)
    succeed("matrix", "reversed.csv", "--metric", "cityblock", "--out", "reversed.zarr")
    options = "--metric", "cityblock", *LABELLED, "--test", "reversed.zarr", "--out", "m"
    assert "differ in name or order" in refusal("train", "waves.csv", *options)


def test_codes_of_many_classes_are_not_taken_for_a_regression(tmp_path):
    codes = 100 + 7 * (np.arange(90) % 22)
    write_table(tmp_path / "coded.csv", SERIES, codes)
    source = "coded.csv", "--metric", "euclidean"
    for command in "train", "run":
        assert "--task classification" in refusal(command, *source, "--out", "result")
    assert not (tmp_path / "result").exists()
    for task in "classification", "regression":
        assert succeed("train", *source, "--task", task, "--out", task)["task"] == task
    assert "verdict" in succeed("compare", *source, "--folds", 2, "--max-objects", 90)


def test_compare_gives_the_table_of_the_function(store):
    options = "--groups", "plot", "--folds", 2, "--max-objects", 45
    found = succeed("compare", "waves.zarr", *LABELLED, *options, "--out", "table.csv")
    expected = krein.compare(store, LABELS, groups=np.arange(90) // 9, cv=2, max_objects=45)
    assert found["verdict"] == expected.attrs["verdict"]
    np.testing.assert_allclose(pd.read_csv("table.csv", index_col=0), expected)
    assert "needs labels" in refusal("compare", "waves.zarr")


@pytest.mark.parametrize("name", get_command(app).commands)
def test_help_has_an_example(name):
    assert f"  krein {name} " in invoke(name, "--help").out


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pandas", "dask", "numba", "prefect", "pydantic"}),
        (["matrix", "star.tsv", "--out", "star.zarr"], {"prefect", "zarr", "sklearn"}),
        (["diagnose", "star.tsv"], {"prefect", "distributed", "zarr", "matplotlib", "sklearn"}),
        (["train", "waves.csv", "--metric", "cosine", "--out", "m"], {"prefect", "distributed"}),
    ],
)
def test_a_command_loads_only_the_libraries_that_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "krein_flows", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "krein" in loaded
    assert not loaded & unwanted


@pytest.mark.parametrize(
    ("name", "nef"), [("eurodist", 0.1315328), ("vegan_dune_bray", 0.06032578)]
)
def test_the_embedding_is_that_of_cmdscale_in_r(name, nef):
    path = real_data(f"formats/R/{name}.csv")
    values, points = (
        pd.read_csv(path.with_suffix(f".cmdscale_{part}.csv"), index_col=0)
        for part in ("eig", "points")
    )
    found = succeed("embed", path, "--components", "all")
    expected = values.to_numpy().ravel()
    expected = expected[np.abs(expected) > 1e-9 * expected.max()]
    assert sorted(found["eigenvalues"], reverse=True) == pytest.approx(expected, rel=1e-6)
    ours = pd.DataFrame(found["coordinates"]).iloc[:, 1 : points.shape[1] + 1]
    np.testing.assert_allclose(ours.abs(), points.abs(), atol=1e-6 * points.abs().max().max())
    assert succeed("diagnose", path)["nef"] == pytest.approx(nef, rel=1e-6)


def test_the_embedding_is_that_of_scikit_bio():
    found = succeed("embed", real_data("formats/skbio/PCoA_sample_data_3"), "--components", "all")
    assert found["eigenvalues"][:3] == pytest.approx([0.51236726, 0.30071909, 0.26791207])
    expected = np.loadtxt(real_data("formats/skbio/exp_PCoAEigenResults_site"))
    ours = pd.DataFrame(found["coordinates"]).iloc[:, 1:]
    np.testing.assert_allclose(ours.abs(), np.abs(expected[:, : ours.shape[1]]), atol=1e-6)
