"""What Krein writes, other tools read, and users' text stays text."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import skbio
import zarr
from numpy.testing import assert_array_equal

import krein
from krein import InputError, KreinWarning, export_matrix, open_matrix, write_coordinates
from krein.formats import matrix_export
from krein.formats.export import csv_bytes
from support import invoke

AWKWARD = ["001", "1", "NA", "null", "=1+1", "<b>", "'=x", "-5", '@a,"b";\tc', "é"]
POINTS = np.random.default_rng(0).random((70, 3))
IDS = [f"s{at}" for at in range(70)]


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.setattr(matrix_export, "block_budget", lambda wanted: 8 * 70 * 16)
    monkeypatch.setattr(matrix_export, "_CHUNK_EDGE", 32)
    monkeypatch.setattr(matrix_export, "_CELLS_AT_ONCE", 500)
    return krein.pairwise(POINTS, ids=IDS, dtype="float64")


def by_skbio(format):
    return lambda path: skbio.DistanceMatrix.read(str(path), format=format).data


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.tsv", by_skbio("lsmat")),
        ("a.phy", by_skbio("phylip_dm")),
        ("a.csv", lambda path: pd.read_csv(path, index_col=0, dtype=str).map(float)),
        ("a.zarr", lambda path: zarr.open_array(path)[:]),
    ],
)
def test_other_tools_read_a_view_of_a_store_exactly(tmp_path, matrix, name, read):
    order = np.random.default_rng(1).permutation(70)
    view = krein.write_matrix(matrix, tmp_path / "store")[order, order]
    export_matrix(view, tmp_path / name)
    assert_array_equal(read(tmp_path / name), np.asarray(view))
    assert open_matrix(tmp_path / name).to_pandas().equals(view.to_pandas())


def test_npy_says_that_it_drops_ids(tmp_path, matrix):
    with pytest.warns(KreinWarning, match="no ids"):
        export_matrix(matrix[:, :9], tmp_path / "a.npy")
    assert_array_equal(np.load(tmp_path / "a.npy"), np.asarray(matrix[:, :9]))


@pytest.mark.parametrize("name", ["a.tsv", "a.zarr"])
def test_a_rectangle_keeps_both_sides_ids(tmp_path, matrix, name):
    export_matrix(matrix[:, [5, 2]], tmp_path / name)
    assert open_matrix(tmp_path / name).to_pandas().equals(matrix[:, [5, 2]].to_pandas())


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.zarr"])
def test_awkward_ids_come_back_as_they_were(tmp_path, name):
    export_matrix(krein.pairwise(POINTS[:10], ids=AWKWARD), tmp_path / name)
    assert open_matrix(tmp_path / name).ids.tolist() == AWKWARD


def test_a_spreadsheet_finds_no_formula():
    columns = {"=id": np.array(AWKWARD, object), "n": -np.arange(10), "y": [None] * 9 + [0.5]}
    header, *rows = csv.reader(io.StringIO(csv_bytes(columns).decode()))
    assert header == ["'=id", "n", "y"]
    assert [row[0] for row in rows] == [
        *("001", "1", "NA", "null", "'=1+1", "<b>", "''=x", "-5", '\'@a,"b";\tc', "é")
    ]
    assert [row[1:] for row in rows[-2:]] == [["-8", ""], ["-9", "0.5"]]


def test_phylip_names_lose_their_spaces_with_a_notice(tmp_path):
    with pytest.warns(KreinWarning, match="'a b'"):
        export_matrix(krein.pairwise(POINTS[:2], ids=["a b", "c"]), tmp_path / "a.phy")
    assert open_matrix(tmp_path / "a.phy").ids.tolist() == ["a_b", "c"]
    with pytest.raises(InputError, match="equal other ids"):
        export_matrix(krein.pairwise(POINTS[:2], ids=["a b", "a_b"]), tmp_path / "b.phy")


@pytest.mark.parametrize("name", ["a.tsv", "a.zarr"])
def test_a_file_is_replaced_only_on_request_and_only_by_a_whole_one(tmp_path, matrix, name):
    def fails(a, b):
        if a[0] == POINTS[-2, 0]:
            raise RuntimeError("broken")
        return abs(a[0] - b[0])

    export_matrix(matrix[:2, :2], path := tmp_path / name)
    with pytest.raises(InputError, match="exists.*--overwrite"):
        export_matrix(matrix, path)
    with pytest.raises(krein.KreinError, match="broken"):
        export_matrix(krein.pairwise(POINTS, metric=fails), path, overwrite=True)
    assert open_matrix(path).shape == (2, 2)
    export_matrix(matrix, path, overwrite=True)
    assert open_matrix(path).shape == (70, 70)
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_converts_and_never_replaces_a_store(tmp_path, matrix):
    krein.write_matrix(matrix, store := tmp_path / "m.zarr")
    outcome = invoke("export", store, "--out", tmp_path / "out", "--to", "tsv", "--json")
    assert json.loads(outcome.out)["shape"] == [70, 70]
    assert open_matrix(tmp_path / "out").ids.tolist() == IDS
    assert "never replaced" in invoke("export", store, "--out", store, "--overwrite").err
    assert "must end in one of" in invoke("export", store, "--out", tmp_path / "a.xlsx").err


def test_coordinates_keep_the_sign_of_each_axis(tmp_path):
    ids, values, eigenvalues = AWKWARD[:6], POINTS[:6], [3, 1, -2.5]
    names = ["PC1", "PC2", "PC3"]
    for name in "a.csv", "a.parquet":
        write_coordinates(tmp_path / name, ids, values, eigenvalues, names=names)
        found = krein.read_objects(tmp_path / name)
        assert (found.ids.tolist(), found.columns.tolist()) == (ids, ["PC1", "PC2", "PC3_negative"])
        assert_array_equal(found.data, values)
    metadata = pyarrow.parquet.read_schema(tmp_path / "a.parquet").metadata
    assert json.loads(metadata[b"eigenvalues"]) == eigenvalues


@pytest.mark.parametrize("shares", [None, [0.3, 0.1, 0.25]])
def test_scikit_bio_reads_the_ordination(tmp_path, shares):
    path, ids = tmp_path / "a.txt", AWKWARD[:6]
    with pytest.warns(KreinWarning, match="negative eigenvalues"):
        write_coordinates(path, ids, POINTS[:6], [3, 1, -2.5], names="abc", shares=shares)
    found = skbio.OrdinationResults.read(str(path))
    assert (found.eigvals.tolist(), found.samples.index.tolist()) == ([3, 1, -2.5], ids)
    assert_array_equal(found.samples, POINTS[:6])
    explained = found.proportion_explained
    assert shares == (None if explained is None else explained.tolist())
