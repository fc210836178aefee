"""Input and output files at s3:// URLs."""

import gzip

import numpy as np
import pytest

import krein
from s3_server import S3Server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


def test_a_prefix_a_glob_and_one_file_are_read(bucket):
    files = {"a.txt": b"oak\n", "b/c.txt.gz": gzip.compress(b"ash\n"), "d.txt.tmp": b"", "_OK": b""}
    for name, content in files.items():
        bucket.client().put(f"in/{name}", content)
    bucket.client().put("y.csv", b"id,y\nb/c.txt.gz:0,2\na.txt:0,1\n")
    prefix = bucket.url("in")
    assert krein.list_files(prefix) == [f"{prefix}/a.txt", f"{prefix}/b/c.txt.gz"]
    assert krein.list_files(f"{prefix}/?.t*") == [f"{prefix}/a.txt"]
    found = krein.read_objects(prefix, labels=bucket.url("y.csv"))
    assert (found.data.tolist(), found.labels.tolist()) == (["oak", "ash"], [1, 2])
    assert krein.read_objects(f"{prefix}/b/c.txt.gz", within=prefix).ids[0] == "b/c.txt.gz:0"
    with pytest.raises(krein.InputError, match="No such file"):
        krein.read_objects(f"{prefix}/absent.txt")


@pytest.mark.parametrize("name", ["out/a.tsv", "out/a.zarr"])
def test_an_exported_matrix_opens_again(bucket, name):
    matrix = krein.pairwise([[0], [1], [3]], ids=["a", "b", "c"], dtype="float64")
    krein.export_matrix(matrix[:2, :2], url := bucket.url(name))
    with pytest.raises(krein.InputError, match="exists"):
        krein.export_matrix(matrix, url)
    krein.export_matrix(matrix, url, overwrite=True)
    opened = krein.open_matrix(url)
    assert opened.ids.tolist() == ["a", "b", "c"]
    assert np.asarray(opened).tolist() == [[0, 1, 3], [1, 0, 2], [3, 2, 0]]
