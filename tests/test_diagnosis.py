import json
from itertools import permutations

import dask
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import krein
from support import STAR, centred_gram, delft, dtw_problem, waves


@pytest.mark.parametrize("scale", [1, 1e-5, 1e12])
def test_the_star(scale):
    found = krein.diagnose(STAR * scale)
    assert (found.signature, found.nef_error, found.estimated) == ((2, 1), 0, [])
    assert found.nef == pytest.approx(1 / 17)
    assert found.additive_constant == pytest.approx(scale**2 / 2)
    assert (found.non_metric_fraction, found.asymmetry, found.n_duplicates) == (0, 0, 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [50, 2100])
def test_euclidean_data_has_no_negative_part(dtype, count):
    points = np.random.default_rng(0).normal(size=(count, 20))
    found = krein.diagnose(cdist(points, points).astype(dtype))
    assert (found.nef, found.additive_constant, found.non_metric_fraction) == (0, 0, 0)
    assert found.signature == ((20, 0) if count == 50 else None)


def test_points_on_a_line_break_no_triangle_by_rounding():
    line = np.random.default_rng(0).random((200, 1))
    assert krein.diagnose(krein.pairwise(line)).non_metric_fraction == 0


@pytest.mark.parametrize("symmetric", [True, False])
def test_triangles_are_counted_and_the_worst_named(symmetric):
    values = np.random.default_rng(0).random((14, 14)) * (1 - np.eye(14))
    values = np.minimum(values, values.T) if symmetric else values
    excess = {
        (i, k, j): values[i, j] - values[i, k] - values[k, j]
        for i, k, j in permutations(range(14), 3)
    }
    found = krein.diagnose(krein.pairwise(values, metric="precomputed", ids=list("abcdefghijklmn")))
    assert found.non_metric_fraction == pytest.approx(np.mean(np.array([*excess.values()]) > 0))
    worst = found.worst_triangles[0]
    named = tuple(ord(name) - ord("a") for name in (worst.start, worst.via, worst.end))
    assert [worst.direct - worst.detour, excess[named]] == pytest.approx([max(excess.values())] * 2)


def test_an_asymmetric_matrix_gets_no_spectrum():
    values = np.array([[0, 0.42, 1], [0.57, 0, 1], [1, 1, 0]])
    found = krein.diagnose(krein.pairwise(values, metric="precomputed", ids=list("abc")))
    assert (found.nef, found.signature, found.most_asymmetric_pair) == (None, None, ("a", "b"))
    assert found.asymmetry == pytest.approx(0.15)
    assert "symmetrised" in repr(found)


def test_duplicates_are_named_and_stay_text():
    found = krein.diagnose(krein.pairwise([[0], [1], [0], [0]], ids=["<b>", "x", "y", "z"]))
    assert (found.n_duplicates, found.duplicates) == (2, [("<b>", "y"), ("<b>", "z")])
    assert "<b>" not in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["n_objects"] == 4


@pytest.mark.parametrize(
    "values", [[[0]], [[0, 2], [2, 0]], np.zeros((5, 5)), np.zeros((2100, 2100))]
)
def test_tiny_and_flat_input(values):
    found = krein.diagnose(values)
    assert (found.nef, found.non_metric_fraction, found.asymmetry) == (0, 0, 0)


def test_estimates_lie_within_their_error_bars(tmp_path):
    values, _ = dtw_problem(2100)
    spectrum = np.linalg.eigvalsh(centred_gram(values))
    nef = -spectrum[spectrum < 0].sum() / np.abs(spectrum).sum()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("krein.embedding.diagnosis._EXACT_UP_TO", 2100)
        share = krein.diagnose(values).non_metric_fraction
    for seed, matrix in enumerate([values, krein.write_matrix(values, tmp_path / "m.zarr")]):
        found = krein.diagnose(matrix, random_state=seed)
        assert abs(found.nef - nef) <= found.nef_error <= 0.01
        assert abs(found.non_metric_fraction - share) <= found.non_metric_error < share
        assert found.largest_eigenvalues[:3] == pytest.approx(spectrum[::-1][:3], rel=1e-3)
        assert found.additive_constant == pytest.approx(-2 * spectrum[0], rel=1e-3)
        assert found.signature is None
        assert {"nef", "non_metric_fraction"} <= set(found.estimated)


def test_a_sample_says_that_it_is_one():
    with dask.config.set({"krein.memory": "32MB"}):
        found = krein.diagnose(krein.pairwise(waves(100_000)[0], metric="dtw"))
    assert found.n_examined < found.n_objects == 100_000
    assert f"a sample of {found.n_examined:,}" in repr(found)


@pytest.mark.parametrize(
    ("name", "nef", "non_metric"),
    [
        ("balls3d", 0.0007, 3.2e-4),
        ("catcortex", 0.2082, 2.2e-3),
        ("protein", 0.0007, 0),
        ("newsgroups", 0.2015, 4.2e-5),
        ("woodyplants50", 0.2294, 4.7e-4),
    ],
)
def test_the_delft_matrices(name, nef, non_metric):
    found = krein.diagnose(delft(name)[0])
    assert (round(found.nef, 4), float(f"{found.non_metric_fraction:.2g}")) == (nef, non_metric)
