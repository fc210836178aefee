"""Files as their tools wrote them."""

import numpy as np
import pandas as pd
import pytest
import skbio
from numpy.testing import assert_allclose, assert_array_equal

from krein import InputError, KreinWarning, open_matrix, read_labels, read_matrix, read_objects
from support import real_data


def file(name):
    return real_data(f"formats/{name}")


def spectrum(name):
    """Classical scaling: the eigenvalues, falling, and the coordinates."""
    squares = np.asarray(open_matrix(file(name))) ** 2
    centring = np.eye(len(squares)) - 1 / len(squares)
    values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
    return values[::-1], (vectors * np.sqrt(np.abs(values)))[:, ::-1]


@pytest.mark.parametrize(
    ("name", "nef", "tolerance"),
    [
        ("R/eurodist.csv", 0.1315328, 1e-7),
        ("R/eurodist.write_table.txt", 0.1315328, 1e-7),
        ("R/vegan_dune_bray.csv", 0.06032578, 1e-8),
        ("R/vegan_dune_bray.csv2.csv", 0.06032578, 1e-8),
        ("matlab/worldcities.mat", 0.1885, 1e-4),
        ("matlab/nederland.mat", 0.0871, 1e-4),
    ],
)
def test_the_negative_eigenfraction_is_the_published_one(name, nef, tolerance):
    values = spectrum(name)[0]
    assert -values[values < 0].sum() / np.abs(values).sum() == pytest.approx(nef, abs=tolerance)


@pytest.mark.parametrize("name", ["R/eurodist", "R/vegan_dune_bray"])
def test_r_gives_the_same_scaling(name):
    values, points = spectrum(f"{name}.csv")
    expected = read_objects(file(f"{name}.cmdscale_points.csv"))
    assert_allclose(values, read_objects(file(f"{name}.cmdscale_eig.csv")).data[:, 0], atol=1e-6)
    assert_allclose(np.abs(points[:, :2]), np.abs(expected.data), atol=1e-6)
    assert_array_equal(expected.ids, open_matrix(file(f"{name}.csv")).ids)


def test_scikit_bio_gives_the_same_scaling():
    values, points = spectrum("skbio/PCoA_sample_data_3")
    assert_allclose(values[:3], [0.51236726, 0.30071909, 0.26791207], atol=1e-8)
    expected = read_objects(file("skbio/exp_PCoAEigenResults_site")).data
    assert_allclose(np.abs(points), np.abs(expected), atol=1e-6)
    bare = file("skbio/PCoA_sample_data")
    assert_array_equal(np.asarray(open_matrix(bare)), np.loadtxt(bare))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("skbio/moving_pictures_dm.tsv", {}),
        *((f"qiime2/distance-matrix-{size}.tsv", {}) for size in ("1x1", "2x2", "NxN")),
        *(
            (f"phylip/phylip_dm_{name}.dist", {"format": "phylip_dm"})
            for name in ("simple_lt", "simple_sq", "valid_lt", "valid_sq")
        ),
        (
            "phylip/phylip_dm_good_simple_strict_square.dist",
            {"format": "phylip_dm", "strict": True},
        ),
        ("mothur/HA25.phylip.dist", {"format": "phylip_dm"}),
        ("mash/HA25_triangle.txt", {"format": "phylip_dm"}),
    ],
)
def test_scikit_bio_reads_the_same(name, options):
    matrix = open_matrix(file(name))
    expected = skbio.DistanceMatrix.read(str(file(name)), **options)
    assert tuple(matrix.ids) == expected.ids
    assert_array_equal(np.asarray(matrix), expected.data)


def test_the_forms_of_one_alignment_agree():
    ids = read_objects(file("mothur/HA25.fasta")).ids
    triangle = np.asarray(open_matrix(file("mothur/HA25.phylip.dist"))[ids, ids])
    assert_allclose(
        np.asarray(open_matrix(file("mothur/HA25.dist"))[ids, ids]), triangle, atol=1e-6
    )
    with pytest.warns(KreinWarning, match="kept apart"):
        wrapped = open_matrix(file("phylip/dnadist_HA25_square.dist"))
    assert [name[:10] for name in wrapped.ids] == [name[:10] for name in ids]
    assert wrapped.symmetric
    assert (wrapped[0, 7], wrapped[0, 24]) == (0.005917, 0.004137)


@pytest.mark.parametrize(
    ("name", "labels", "twin"),
    [("matlab/catcortex.mat", None, "catcortex"), ("balls3d.npy", "balls3d-labels.npy", "balls3d")],
)
def test_a_matrix_and_its_classes_equal_their_npz(name, labels, twin):
    found = read_matrix(file(name), labels=labels and file(labels))
    expected = read_matrix(real_data(f"matrices/{twin}.npz"))
    assert_array_equal(np.asarray(found.matrix), np.asarray(expected.matrix))
    assert_array_equal(pd.factorize(found.labels)[0], pd.factorize(expected.labels)[0])


def test_similarities_and_ordinations_are_refused():
    with pytest.raises(InputError, match="similarities"):
        open_matrix(file("matlab/AuraSonar.mat"))
    found = read_matrix(file("matlab/AuraSonar.mat"), values="similarities", label_column="C")
    assert found.matrix[0, 1] == pytest.approx(np.sqrt(2 - 2 * 0.7))
    assert np.unique_counts(found.labels).counts.tolist() == [50, 50]
    with pytest.raises(InputError, match="results of an ordination"):
        open_matrix(file("skbio/ordination_PCoA_sample_data_3_scores"))


@pytest.mark.parametrize(
    ("matrix", "table", "column"),
    [
        ("skbio/moving_pictures_dm.tsv", "skbio/moving_pictures_mf.tsv", "BodySite"),
        ("R/vegan_dune_bray.csv", "R/dune_env.csv", "Management"),
        ("R/vegan_dune_bray.csv", "R/dune_env.csv", "A1"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*that no object has. .L3S242")
def test_metadata_is_joined_as_pandas_joins_it(matrix, table, column):
    ids = open_matrix(file(matrix)).ids
    frame = pd.read_csv(file(table), sep="\t" if "tsv" in table else ",", index_col=0)
    expected = frame[column].rename(str)[ids].tolist()
    assert read_labels(file(table), ids, column=column).tolist() == expected


def test_features_and_counts_are_objects():
    digits = read_objects(file("matlab/mfeat_mor.mat"))
    assert (digits.data.shape, digits.labels[::200].tolist()) == ((2000, 6), list(range(10)))
    counts = read_objects(file("R/dune_counts.csv"))
    assert_array_equal(counts.data, pd.read_csv(file("R/dune_counts.csv"), index_col=0))


def test_ts_files_equal_their_npz():
    both = read_objects(f"{file('series')}/GunPoint_*.ts")
    expected = read_objects(real_data("objects/ucr_GunPoint.npz"))
    assert_allclose(np.roll(both.data, 50, axis=0), expected.data, atol=1e-6)
    assert_array_equal(np.roll(both.labels, 50).astype(str), expected.labels.astype(str))
    vowels = read_objects(file("series/JapaneseVowels_TRAIN.ts")).data
    expected = read_objects(real_data("objects/japanese_vowels.npz")).data[:270]
    assert_array_equal(vowels.offsets, expected.offsets)
    assert_allclose(vowels.values, expected.values, atol=1e-6)


def test_proteins_and_surnames_are_text_with_labels():
    proteins = read_objects(real_data("objects/scop40.fasta.gz"), label_pattern="/(.*)")
    assert (len(proteins.data), proteins.labels[0]) == (11_206, "e.53.1.1")
    names = read_objects(real_data("objects/surnames.tsv.gz"))
    assert (len(names.data), names.data[0], names.labels[0]) == (20_050, "Khoury", "Arabic")
