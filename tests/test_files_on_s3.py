"""Input and output files at s3:// URLs."""

import gzip

import numpy as np
import pytest

import krein

pytestmark = pytest.mark.slow


def test_a_prefix_a_glob_and_one_file_are_read(s3):
    files = {"a.txt": b"oak\n", "b/c.txt.gz": gzip.compress(b"ash\n"), "d.txt.tmp": b"", "_OK": b""}
    for name, content in files.items():
        s3.client().put(f"in/{name}", content)
    s3.client().put("y.csv", b"id,y\nb/c.txt.gz:0,2\na.txt:0,1\n")
    prefix = s3.url("in")
    assert krein.list_files(prefix) == [f"{prefix}/a.txt", f"{prefix}/b/c.txt.gz"]
    assert krein.list_files(f"{prefix}/?.t*") == [f"{prefix}/a.txt"]
    found = krein.read_objects(prefix, labels=s3.url("y.csv"))
    assert (found.data.tolist(), found.labels.tolist()) == (["oak", "ash"], [1, 2])
    assert krein.read_objects(f"{prefix}/b/c.txt.gz", within=prefix).ids[0] == "b/c.txt.gz:0"
    with pytest.raises(krein.InputError, match="No such file"):
        krein.read_objects(f"{prefix}/absent.txt")


@pytest.mark.parametrize("name", ["out/a.tsv", "out/a.zarr"])
def test_an_exported_matrix_opens_again(s3, name):
    matrix = krein.pairwise([[0], [1], [3]], ids=["a", "b", "c"], dtype="float64")
    krein.export_matrix(matrix[:2, :2], url := s3.url(name))
    with pytest.raises(krein.InputError, match="exists"):
        krein.export_matrix(matrix, url)
    krein.export_matrix(matrix, url, overwrite=True)
    opened = krein.open_matrix(url)
    assert opened.ids.tolist() == ["a", "b", "c"]
    assert np.asarray(opened).tolist() == [[0, 1, 3], [1, 0, 2], [3, 2, 0]]
