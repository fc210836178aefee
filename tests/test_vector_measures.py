"""Measures on vectors, against SciPy and against sums in extended precision."""

import json
import tracemalloc
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

from krein.errors import InputError
from krein.measures import binary_vectors, scaled_vectors, vectors
from support import assert_within_contract, real_data

MEASURES = {m.name: m for f in (vectors, binary_vectors, scaled_vectors) for m in f.MEASURES}
BINARY = [measure.name for measure in binary_vectors.MEASURES]
REAL = [measure.name for measure in vectors.MEASURES]
POWER_OF_UNIT = {"euclidean": 1, "cityblock": 1, "chebyshev": 1, "minkowski": 1, "sqeuclidean": 2}


def params_of(name):
    return {"p": 3} if name == "minkowski" else {}


def make(name, **params):
    return MEASURES[name](**{**params_of(name), **params})


def prepare(name, objects, **params):
    return make(name, **params).prepare(objects, lambda position: f"v{position}")


def dense(objects):
    return objects.toarray() if sparse.issparse(objects) else objects


def oracle(name, rows, columns):
    """SciPy's values, except where its own float64 formula cancels."""
    rows, columns = (dense(side).astype(float) for side in (rows, columns))
    if name in BINARY:
        rows, columns = rows != 0, columns != 0
    if name in ("cosine", "correlation"):
        values = cdist(unit_vectors(name, rows), unit_vectors(name, columns), "sqeuclidean") / 2
    elif name == "jensenshannon":
        values = np.array([jensen_shannon(row, columns) for row in rows])
    else:
        values = cdist(rows, columns, name, **params_of(name))
    return np.where(cdist(rows, columns, "hamming") == 0, 0, values)


def unit_vectors(name, objects):
    centred = objects - objects.mean(axis=1, keepdims=True) * (name == "correlation")
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def jensen_shannon(row, columns):
    p, q = row / row.sum(), columns / columns.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        t = (p - q) / (p + q)
        shares = np.where(np.abs(t) < 1, t * np.arctanh(t) + np.log1p(-t * t) / 2, np.log(2))
    return np.sqrt(((p + q) * shares).sum(axis=1) / 2)


def check(name, rows, columns):
    values = make(name).block(rows, columns)
    assert values.dtype == np.float32
    assert values.flags.c_contiguous
    assert values.min() >= 0
    assert_within_contract(values, oracle(name, rows, columns))


def counts(count, width, density, seed=0):
    """Sparse counts without a zero or constant vector, and with a duplicate."""
    rng = np.random.default_rng(seed)
    table = rng.integers(1, 50, (count, width)) * (rng.random((count, width)) < density)
    table[:, 0] = 0
    table[np.arange(count), rng.integers(1, width, count)] += 1
    table[-1] = table[0]
    return table


@pytest.mark.parametrize("name", REAL + BINARY)
@pytest.mark.parametrize("density", [0.03, 0.7])
def test_float64_values_are_scipys(name, density):
    table = counts(120, 150, density)
    rows, columns = table[1:46], table[46:]
    given_to_scipy = (rows != 0, columns != 0) if name in BINARY else (rows, columns)
    values = make(name, dtype="float64").block(rows, columns)
    assert values.dtype == np.float64
    expected = cdist(*given_to_scipy, name, **params_of(name))
    np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("name", sorted({*REAL, "jaccard"} - {"jensenshannon"}))
@pytest.mark.parametrize("density", [0.03, 1])
def test_negative_values_mean_what_they_do_in_scipy(name, density):
    table = counts(90, 80, density) * np.random.default_rng(1).normal(size=(90, 80))
    expected = cdist(table[:20], table[20:], name, **params_of(name))
    assert_within_contract(make(name).block(table[:20], table[20:]), expected)


@pytest.mark.parametrize("name", REAL + BINARY)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(*[st.sampled_from([1, 3, 5, 33, 64, 70, 131])] * 2),
    width=st.sampled_from([3, 31, 33, 129, 600]),
    density=st.sampled_from([0.01, 0.08, 0.5, 1]),
    layouts=st.tuples(*[st.sampled_from([np.array, np.asfortranarray, sparse.csr_array])] * 2),
    seed=st.integers(0, 99),
)
def test_any_shape_and_layout(name, shape, width, density, layouts, seed):
    table = counts(sum(shape), width, density, seed) + 0.0
    table[1:-1] *= np.random.default_rng(seed).uniform(0.5, 1, table[1:-1].shape)
    rows, columns = layouts[0](table[: shape[0]]), layouts[1](table[shape[0] :])
    values, expected = make(name).block(rows, columns), oracle(name, rows, columns)
    np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-14)
    assert values[0, -1] == 0


def hard_cases():
    rng = np.random.default_rng(2)
    cloud = rng.uniform(1, 2, (70, 40))
    tiny_among_plain = cloud * np.where(np.arange(70) < 64, 1e-25, 1)[:, None]
    one_close_pair = np.vstack([cloud, cloud[:1] + 1e-9 * cloud[1:2]])
    return {
        "shifted": cloud + 1e6,
        "clusters": cloud * 1e-4 + 1e3 * rng.random((2, 40))[(np.arange(70) < 8).astype(int)],
        "nearly identical": cloud[0] + 1e-6 * cloud,
        "nearly identical in float32": (cloud[0] + 1e-5 * cloud).astype(np.float32),
        "one close pair": one_close_pair,
        "sparse and nearly identical": counts(1, 900, 0.03) * (1 + 1e-6 * rng.random((70, 900))),
        "duplicates": cloud[rng.integers(0, 3, 70)],
        "duplicates and a close pair": one_close_pair[np.r_[70, 0, rng.integers(1, 4, 200)]],
        "tiny among plain": tiny_among_plain,
        "5,000 dimensions": rng.random((66, 5000)),
        "20,000 dimensions": rng.random((66, 20_000)),
        "long equal runs": np.repeat(rng.random((66, 3)), [4000, 990, 10], axis=1),
    }


HARD_CASES = hard_cases()


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("case", HARD_CASES)
def test_accuracy_contract(name, case):
    table = HARD_CASES[case]
    if (name, case) != ("sqeuclidean", "tiny among plain"):  # 1e-50 is no float32
        check(name, table[: 6 if table.shape[1] > 1000 else 16], table)


@pytest.mark.parametrize("name", sorted(set(REAL) - {"cosine", "correlation", "jensenshannon"}))
@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_thousand_equal_small_gaps(name, copies, dtype):
    table = np.repeat([[1.0] * 1000, [1.001] * 1000], copies, axis=0).astype(dtype)
    check(name, table, table)


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("density", [0.03, 1])
@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(1e-25, "float32"), (1e25, "float32"), (1e-200, "float64"), (1e200, "float64")],
)
def test_scale_only_changes_the_unit(name, density, scale, dtype):
    table = counts(70, 60, density) + 0.0
    if name == "sqeuclidean":
        with pytest.raises(InputError, match=f"Object 'v.*out of the range of {dtype}"):
            prepare(name, table * scale, dtype=dtype)
        scale **= 0.5
    scaled = prepare(name, table * scale, dtype=dtype)
    expected = oracle(name, table[:9], table) * scale ** POWER_OF_UNIT.get(name, 0)
    values = make(name, dtype=dtype).block(scaled[:9], scaled)
    np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-14 * expected.max())
    assert values[0, -1] == 0


@pytest.mark.parametrize("name", REAL)
def test_many_duplicates(name):
    table = HARD_CASES["duplicates and a close pair"]
    check(name, table, table)


def test_overflow_between_two_fit_batches_is_refused():
    with pytest.raises(InputError, match="dtype='float64'"):
        make("cityblock").block(np.full((1, 4), 1e38), np.full((1, 4), -1e38))


@pytest.mark.parametrize("p", [0.3, 1, 1.5, 2, 7, np.inf])
@pytest.mark.parametrize("density", [0.03, 1])
def test_minkowski_for_any_p(p, density):
    table = counts(70, 60, density) / 7
    measure = make("minkowski", p=p)
    assert_within_contract(measure.block(table, table), cdist(table, table, "minkowski", p=p))
    saved = json.loads(json.dumps(measure.describe(), allow_nan=False))
    assert make("minkowski", **saved["params"]) == measure


@pytest.mark.parametrize("density", [0.03, 1])
def test_minkowski_where_powers_leave_float64(density):
    table = counts(12, 40, density) * np.logspace(0, -9, 12)[:, None]
    with localcontext(prec=30):
        sums = [[sum(Decimal(gap) ** 500 for gap in x - y) for y in table] for x in table]
        expected = np.array([[float(each ** Decimal("0.002")) for each in row] for row in sums])
    np.testing.assert_allclose(make("minkowski", p=500).block(table, table), expected, rtol=1e-6)


@pytest.mark.parametrize("p", [0, -1, np.nan, "3", None, True])
def test_minkowski_refuses_other_p(p):
    with pytest.raises(InputError, match="p must be"):
        make("minkowski", p=p)


@pytest.mark.parametrize("shape", [(50, 20), (500, 20), (1000, 200)])
def test_rounding_adds_no_axes_to_euclidean_data(shape):
    points = np.random.default_rng(0).normal(size=shape)
    squared = make("euclidean").square(points).astype(float) ** 2
    centred = squared - squared.mean(axis=0)
    eigenvalues = np.linalg.eigvalsh((centred.mean(axis=1, keepdims=True) - centred) / 2)
    floor = 2 * np.finfo(np.float32).eps * np.linalg.norm(squared, axis=1).max()
    assert np.abs(eigenvalues[: -shape[1]]).max() < floor


@pytest.mark.parametrize("name", REAL + BINARY)
def test_square_equals_block(name):
    table, measure = counts(140, 10, 0.6), make(name)
    np.testing.assert_allclose(measure.square(table), measure.block(table, table), 1e-5, 1e-14)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", ">i4", "uint64", "float16", "float64"])
@pytest.mark.parametrize("name", ["cityblock", "correlation", "braycurtis", "jaccard"])
def test_inputs_of_any_dtype_are_left_alone(name, dtype):
    table = counts(70, 40, 0.5).astype(dtype)[::-1, ::-1]
    table.flags.writeable = False
    assert prepare(name, table) is table
    check(name, table, table)


@pytest.mark.parametrize("flip", [False, True])
def test_long_thin_blocks(flip):
    table = counts(700, 600, 0.5)
    check("cityblock", *((table, table[:2]) if flip else (table[:2], table)))


def test_empty_batches():
    table = counts(3, 4, 1)
    assert make("cosine").block(prepare("cosine", table[:0]), table).shape == (0, 3)


@pytest.mark.parametrize("name", sorted({*REAL, "jaccard"} - {"correlation", "hamming"}))
@pytest.mark.parametrize("width", [10**6, 10**10])
def test_wide_sparse_vectors_stay_sparse(name, width):
    narrow = sparse.csr_array(counts(100, 200, 0.05))
    axes = narrow.indices.astype(np.int64) * (width // 200)
    wide = sparse.csr_array((narrow.data, axes, narrow.indptr), shape=(100, width))
    check(name, narrow, narrow)
    tracemalloc.start()
    values = make(name).block(prepare(name, wide), wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
    assert_within_contract(values, oracle(name, narrow, narrow))


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("shape", [(90, 110), (3, 197), (197, 3)])
def test_word_counts_with_common_and_rare_axes_and_tied_peaks(name, shape):
    words = np.random.default_rng(0).zipf(1.3, (200, 40)) % 2000
    table = sparse.csr_array((np.ones(words.size), (np.arange(200).repeat(40), words.ravel())))
    table.data = table.data.clip(max=4)
    if name != "jensenshannon":
        table.data[::3] *= -1
    check(name, table[: shape[0]], table[shape[0] :])


def test_correlation_of_a_full_shifted_vector_among_sparse_ones():
    table = counts(60, 300, 0.02) + 0.0
    table[1:3] = np.random.default_rng(0).random((2, 300)) + 1e7
    check("correlation", sparse.csr_array(table), sparse.csr_array(table))


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "unfit", "message"),
    [
        ("euclidean", [[1, np.nan, 0]], "'v1' contains NaN"),
        ("jaccard", [[1, np.inf, 0]], "'v1' contains infinity"),
        ("braycurtis", [[0, 0, 0], [0, 0, 0]], "all zeros: 'v1', 'v2'"),
        ("braycurtis", [[0.1, -2, 0], [-0.1, 2, 0]], "its negative: 'v1', 'v2'"),
        ("dice", [[0, 0, 0], [0, 0, 0]], "all zeros: 'v1', 'v2'"),
        ("sokalsneath", [[0, 0, 0], [0, 0, 0]], "all zeros: 'v1', 'v2'"),
        ("cosine", [[0, 0, 0]], "zeros: 'v1'"),
        ("cosine", [[0, 0, 0]] * 8, "'v5' and 3 more"),
        ("correlation", [[0.1, 0.1, 0.1], [0, 0, 0]], "constant vector: 'v1', 'v2'"),
        ("jensenshannon", [[3, -1, 0]], "negative values: 'v1'"),
        ("jensenshannon", [[0, 0, 0]], "zeros: 'v1'"),
    ],
)
def test_unfit_objects_are_named(layout, name, unfit, message):
    with pytest.raises(InputError, match=message):
        prepare(name, layout(np.array([[1, 1, 0], *unfit, [4, 0, 6]])))


@pytest.mark.parametrize("other", [[1, 2], [-1, 2]])
def test_bray_curtis_takes_one_zero_vector(other):
    table = prepare("braycurtis", np.array([[0, 0], other]))
    assert make("braycurtis").block(table, table).tolist() == [[0, 1], [1, 0]]


def test_bray_curtis_refuses_opposites_from_two_batches():
    with pytest.raises(InputError, match="its negative"):
        make("braycurtis").block(np.array([[1, -2]]), np.array([[-1, 2]]))


@pytest.mark.parametrize("name", ["euclidean", "minkowski", "canberra", "jaccard", "yule"])
def test_sparse_batches_without_entries(name):
    nothing = sparse.csr_array((3, 100))
    assert not make(name).block(prepare(name, nothing), nothing).any()


@pytest.mark.parametrize("objects", [np.ones(3), np.ones((3, 0)), np.array([["a"]], object)])
def test_only_tables_of_numbers_are_vectors(objects):
    with pytest.raises(InputError, match="table of numbers"):
        prepare("cityblock", objects)


def test_vectors_of_two_lengths_are_refused():
    with pytest.raises(InputError, match="3 values .* with 4"):
        make("cityblock").block(np.ones((2, 3)), np.ones((2, 4)))


@pytest.mark.parametrize("density", [0.03, 1])
@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
def test_given_variances_equal_scipys_estimates(name, density):
    table = counts(400, 41, density)[:, 1:]
    variances = {"V": table.var(axis=0, ddof=1).tolist()}
    inverse = {"VI": np.linalg.inv(np.cov(table.T)).tolist()}
    measure = make(name, **(variances if name == "seuclidean" else inverse))
    values = measure.square(measure.prepare(sparse.csr_array(table), str))
    assert_within_contract(values, squareform(pdist(table, name)))


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("seuclidean", {}, "needs the parameter V,"),
        ("seuclidean", {"V": [1, 0]}, r"V\[1\] is 0"),
        ("seuclidean", {"V": "wide"}, "1-D array"),
        ("seuclidean", {"V": [1, 1, 1]}, "3 values, but these have 2"),
        ("mahalanobis", {}, "needs the parameter VI,"),
        ("mahalanobis", {"VI": [[1, 0]]}, "square"),
        ("mahalanobis", {"VI": [[1, 0], [0, -1]]}, "negative eigenvalue"),
        ("mahalanobis", {"VI": [[1]]}, "1 values, but these have 2"),
    ],
)
def test_variances_must_be_given_and_fit(name, params, message):
    with pytest.raises(InputError, match=message):
        prepare(name, np.eye(2), **params)


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("file", ["ravel_microbiome", "ucr_Crop"])
def test_real_data(name, file):
    table = np.load(real_data(f"objects/{file}.npz"))["X"][:300]
    table = np.abs(table) if name == "jensenshannon" else table
    check(name, table[:30], table)
