"""Elastic measures against their definitions, outside libraries and the accuracy contract."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from krein.errors import InputError
from krein.measures.objects import as_objects
from krein.measures.series import MEASURES, Dtw, Erp, Msm, Twe
from support import assert_within_contract, real_data, waves

every_measure = pytest.mark.parametrize("kind", MEASURES)


@numba.njit
def slow_dtw(x, y, window):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i in range(len(x)):
        for j in range(max(0, i - window), min(len(y), i + window + 1)):
            cost = 0.0
            for channel in range(x.shape[1]):
                cost += (x[i, channel] - y[j, channel]) ** 2
            table[i + 1, j + 1] = cost + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return np.sqrt(table[-1, -1])


@numba.njit
def apart(a, b):
    squared = 0.0
    for channel in range(len(a)):
        squared += (a[channel] - b[channel]) ** 2
    return np.sqrt(squared)


@numba.njit
def slow_erp(x, y, window, g):
    gap = np.full(x.shape[1], g)
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i in range(len(x)):
        table[i + 1, 0] = table[i, 0] + apart(x[i], gap)
    for j in range(len(y)):
        table[0, j + 1] = table[0, j] + apart(y[j], gap)
    for i in range(len(x)):
        for j in range(max(0, i - window), min(len(y), i + window + 1)):
            table[i + 1, j + 1] = min(
                table[i, j] + apart(x[i], y[j]),
                table[i, j + 1] + apart(x[i], gap),
                table[i + 1, j] + apart(y[j], gap),
            )
    return table[-1, -1]


@numba.njit
def split_or_merge(new, a, b, c):
    return c if min(a, b) <= new <= max(a, b) else c + min(abs(new - a), abs(new - b))


@numba.njit
def slow_msm(xs, ys, window, c):
    total = 0.0
    for channel in range(xs.shape[1]):
        x, y = xs[:, channel], ys[:, channel]
        table = np.full((len(x) + 1, len(y) + 1), np.inf)
        table[0, 0] = 0
        for i in range(len(x)):
            for j in range(max(0, i - window), min(len(y), i + window + 1)):
                table[i + 1, j + 1] = min(
                    table[i, j] + abs(x[i] - y[j]),
                    table[i, j + 1] + split_or_merge(x[i], x[i - 1], y[j], c),
                    table[i + 1, j] + split_or_merge(y[j], x[i], y[j - 1], c),
                )
        total += table[-1, -1]
    return total


@numba.njit
def slow_twe(x, y, window, nu, lmbda):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for i in range(len(x)):
        for j in range(max(0, i - window), min(len(y), i + window + 1)):
            before = apart(x[i - 1], y[j - 1]) if i and j else 0.0
            table[i + 1, j + 1] = min(
                table[i, j] + apart(x[i], y[j]) + before + 2 * nu * abs(i - j),
                table[i, j + 1] + apart(x[i], x[i - 1]) + nu + lmbda,
                table[i + 1, j] + apart(y[j], y[j - 1]) + nu + lmbda,
            )
    return table[-1, -1]


TWINS = {"dtw": slow_dtw, "erp": slow_erp, "msm": slow_msm, "twe": slow_twe}
TUNED = [
    Erp(g=0.7),
    Erp(g=-1e6),
    Msm(c=0.1),
    Msm(c=0.0),
    Twe(nu=0.3, lmbda=0.1),
    Twe(nu=0.0, lmbda=0.0),
]


def slow(measure, rows, columns):
    params = measure.describe()["params"]
    window = params.pop("window")
    del params["dtype"]

    def pair(x, y):
        x, y = (np.array(side, float, order="C").reshape(len(side), -1) for side in (x, y))
        band = len(x) + len(y) if window is None else max(window, abs(len(x) - len(y)))
        return TWINS[measure.name](x, y, band, **params)

    return np.array([[pair(x, y) for y in columns] for x in rows])


def prepared(measure, series):
    return measure.prepare(as_objects(series), lambda position: f"s{position}")


def fast(measure, rows, columns):
    values = measure.block(prepared(measure, rows), prepared(measure, columns))
    assert values.dtype == measure.dtype
    assert values.flags.c_contiguous
    return values


def check(measure, rows, columns):
    values, reference = fast(measure, rows, columns), slow(measure, rows, columns)
    if measure.dtype == "float64":
        np.testing.assert_allclose(values, reference, rtol=1e-11)
    assert_within_contract(values, reference)


def walks(count, shortest, longest, channels=1, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]


def test_dtw_by_hand():
    assert fast(Dtw(), [[0, 0, 3]], [[0, 3, 3], [4]]).tolist() == [[0, np.float32(33**0.5)]]
    assert fast(Dtw(window=0), [[0, 0, 3]], [[0, 3, 3]]) == 3


@every_measure
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("window", [None, 0, 1, 7, 60])
@pytest.mark.parametrize(
    ("shortest", "longest", "channels"), [(1, 1, 1), (100, 100, 1), (1, 110, 1), (5, 30, 12)]
)
def test_equals_the_definition(kind, dtype, window, shortest, longest, channels):
    series = walks(70, shortest, longest, channels)
    check(kind(window=window, dtype=dtype), series[:4], series)


@every_measure
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_shape_of_block_equals_the_definition(kind, data):
    measure = kind(window=data.draw(st.none() | st.integers(0, 60)))
    channels, seed = data.draw(st.integers(1, 3)), data.draw(st.integers(0, 999))
    shortest = data.draw(st.integers(1, 100))
    longest = shortest + data.draw(st.sampled_from([0, 2, 50]))
    series = walks(data.draw(st.integers(2, 40)), shortest, longest, channels, seed)
    split = data.draw(st.sampled_from([1, len(series) - 1]))
    check(measure, series[:split], series[split:])


@pytest.mark.parametrize("measure", TUNED, ids=str)
@pytest.mark.parametrize("channels", [1, 3])
def test_parameters_follow_the_definition(measure, channels):
    series = walks(20, 1, 40, channels)
    check(measure, series, series)


@pytest.mark.parametrize(
    "measure",
    [Erp(window=1), Msm(c=1e-3, window=1), Msm(c=1e6), Twe(lmbda=0.0, window=1), Twe(nu=1e4)],
    ids=str,
)
def test_opposite_extremes_do_not_overflow(measure):
    zigzag = np.tile([1.0, -1.0], 40)
    series = [zigzag, -zigzag, np.ones(80), -np.ones(80), zigzag[:3], -np.ones(1), np.zeros(60)]
    check(measure, series, series)
    check(measure, series[2:3], series[3:4])


@pytest.mark.parametrize("kind", [Erp, Msm, Twe])
def test_edit_measures_are_metrics(kind):
    series = walks(30, 1, 15, channels=2)
    values = fast(kind(dtype="float64"), series, series)
    assert (values[:, None, :] <= values[:, :, None] + values[None, :, :] + 1e-9).all()


@every_measure
def test_square_is_symmetric_and_zero_for_duplicates(kind):
    measure = kind(window=3)
    objects = prepared(measure, walks(75, 5, 12) * 2)
    values = measure.square(objects)
    assert (values == values.T).all()
    assert_within_contract(values, kind(window=3, dtype="float64").block(objects, objects))
    assert not measure.block(objects[:75], objects[75:]).diagonal().any()


@every_measure
@pytest.mark.parametrize("channels", [1, 2])
def test_trailing_nan_is_padding(kind, channels):
    series = walks(9, 3, 20, channels)
    padded = np.full((9, 22, channels), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[: len(values)] = values
    assert (fast(kind(), padded, padded) == fast(kind(), series, series)).all()


@every_measure
@pytest.mark.parametrize("dtype", [bool, "uint8", "int64", "float16", "float32", ">f8"])
def test_takes_any_numeric_array_and_leaves_it_alone(kind, dtype):
    series = np.asfortranarray(np.random.default_rng(0).integers(0, 200, (6, 9, 2)).astype(dtype))
    series.flags.writeable = False
    check(kind(), series[::2], series)


@every_measure
def test_empty_batches_give_empty_blocks(kind):
    series = waves(3)[0]
    assert fast(kind(), series[:0], series).shape == (0, 3)
    assert fast(kind(), series, series[:0]).shape == (3, 0)


@every_measure
@pytest.mark.parametrize("length", [20, 127, 256, 1000])
def test_contract_on_nearly_equal_constants(kind, length):
    series = [np.full(length, 1.0), np.full(length, 1.001), np.array([1.001])]
    check(kind(), series[:1], series[1:2])
    check(kind(), series[:1], series[2:])


@every_measure
@pytest.mark.parametrize("length", [127, 256, 400, 1500])
def test_contract_on_piecewise_constant_series(kind, length):
    rng = np.random.default_rng(length)
    count = 30 if length < 1000 else 4
    series = [
        np.repeat(rng.normal(size=3), rng.multinomial(length, rng.dirichlet([1, 1, 1])))
        for _ in range(count)
    ]
    check(kind(), series[: count // 3], series)


@every_measure
@pytest.mark.parametrize("length", [127, 256, 400])
def test_contract_when_small_costs_follow_a_large_one(kind, length):
    levels = np.geomspace(1e-8, 1e-3, 150, dtype="float32")
    series = np.repeat(levels[:, None], length, axis=1)
    series[:, 0] = 1
    check(kind(window=2), np.zeros((1, length)), series)


@every_measure
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (1, 100), (1e-25, 0), (1e25, 0)])
def test_contract_far_from_unit_scale(kind, channels, scale, shift):
    series = [values * scale + shift for values in walks(12, 20, 24, channels)]
    check(kind(), series, series)


@every_measure
def test_contract_for_a_few_close_pairs_among_many(kind):
    series = walks(90, 10, 20)
    close = [values + 1e-9 for values in series[:5]] + [series[0] + 1e-5]
    values = fast(kind(window=4), close, series + close)
    np.testing.assert_allclose(values, slow(kind(window=4), close, series + close), rtol=1e-5)


@pytest.mark.parametrize("measure", [Dtw(), Erp(g=0.7), Msm(), Twe()], ids=str)
def test_agrees_with_aeon(measure):
    oracle = getattr(pytest.importorskip("aeon.distances"), f"{measure.name}_distance")
    params = {"g": measure.g} if measure.name == "erp" else {}
    series = walks(6, 5, 20, channels=2)
    turned = [np.ascontiguousarray(values.T) for values in series]
    expected = np.array([[oracle(x, y, **params) for y in turned] for x in turned])
    expected = np.sqrt(expected) if measure.name == "dtw" else expected
    assert_within_contract(fast(measure, series, series), expected)


@pytest.mark.parametrize("window", [None, 4])
def test_dtw_agrees_with_dtaidistance(window):
    dtw = pytest.importorskip("dtaidistance.dtw")
    series = waves(8)[0]
    band = None if window is None else window + 1  # its band excludes the bound
    expected = [[dtw.distance(x, y, window=band) for y in series] for x in series]
    assert_within_contract(fast(Dtw(window=window), series, series), np.array(expected))


@pytest.mark.parametrize(
    ("name", "window", "error"), [("GunPoint", None, 0.0933), ("FacesUCR", 16, 0.0878)]
)
def test_dtw_reproduces_published_errors(name, window, error):
    with np.load(real_data(f"objects/ucr_{name}.npz")) as data:
        series, labels, train = data["X"], data["y"], data["is_train"]
    nearest = fast(Dtw(window=window), series[~train], series[train]).argmin(axis=1)
    assert (labels[train][nearest] != labels[~train]).mean() == pytest.approx(error, abs=5e-5)


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ([[1, 2, 3], [1, np.nan, 3]], "'s1' contains NaN"),
        ([[1, 2], [1, 2, np.inf]], "'s1' contains infinity"),
        ([[1, 2], [np.nan, np.nan]], "'s1' is empty"),
        ([[1, 2], []], "'s1' is empty"),
        ([[1, 2], [1, -1e35]], "'s1' has a value beyond"),
        (["ab", "c"], "numeric series"),
        ([np.ones((3, 2)), np.ones((3, 4))], "same channels"),
    ],
)
def test_unfit_series_are_named(series, message):
    with pytest.raises(InputError, match=message):
        prepared(Dtw(), series)


def test_channels_must_agree():
    Dtw().check_comparable(np.ones((2, 5)), np.ones((2, 7, 1)))
    with pytest.raises(InputError, match="2 channels"):
        Dtw().check_comparable(np.ones((2, 5, 2)), np.ones((2, 5)))


@every_measure
@pytest.mark.parametrize("window", [-1, 0.1, True, "5"])
def test_window_must_count_samples(kind, window):
    with pytest.raises(InputError, match="window"):
        kind(window=window)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Erp, "g", np.nan),
        (Erp, "g", "0"),
        (Msm, "c", -1),
        (Twe, "nu", np.inf),
        (Twe, "lmbda", None),
    ],
)
def test_costs_must_be_sensible_numbers(kind, name, value):
    with pytest.raises(InputError, match=f"{name} must be a number"):
        kind(**{name: value})


@pytest.mark.parametrize(
    "measure", [Twe(), Twe(nu=0.0, lmbda=0.0, window=2), Msm(c=0.01), Erp(g=0.3)], ids=str
)
def test_integer_drafts_stand_and_keep_the_contract(measure, monkeypatch):
    rng = np.random.default_rng(0)
    series = prepared(measure, [rng.normal(5, 1, length) for length in rng.integers(1, 900, 40)])
    exact = replace(measure, dtype="float64").block(series[:20], series[20:])
    monkeypatch.delattr("krein.measures.series_sweep.Sweep.some_pairs")
    monkeypatch.setattr("krein.measures.series_precision._MOST_TO_GATHER", 1.0)
    assert_within_contract(measure.block(series[:20], series[20:]), exact)
