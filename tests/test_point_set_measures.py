"""Measures on point sets, against the full table of distances between their points."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, directed_hausdorff

from krein.errors import InputError
from krein.measures import point_sets
from krein.measures.objects import Ragged, as_objects
from support import assert_within_contract, real_data

MEASURES = {measure.name: measure for measure in point_sets.MEASURES}
FROM_TABLE = {
    "hausdorff": lambda table: max(table.min(axis=0).max(), table.min(axis=1).max()),
    "modified_hausdorff": lambda table: max(table.min(axis=0).mean(), table.min(axis=1).mean()),
    "single_linkage": np.min,
}
every_measure = pytest.mark.parametrize("name", MEASURES)


def oracle(name, rows, columns):
    return np.array([[FROM_TABLE[name](cdist(a, b)) for b in columns] for a in rows])


def prepare(name, sets):
    return MEASURES[name]().prepare(as_objects(sets), lambda position: f"s{position}")


def clouds(sizes, dimensions=2, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(rng.normal(size=dimensions), 1, (size, dimensions)) for size in sizes]


@pytest.mark.parametrize(
    ("name", "expected"), [("hausdorff", 5), ("modified_hausdorff", 3), ("single_linkage", 1)]
)
def test_by_hand(name, expected):
    sets = prepare(name, [[[0, 0]], [[0, 1], [3, 4]]])
    assert MEASURES[name]().square(sets).tolist() == [[0, expected], [expected, 0]]


@every_measure
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.lists(st.integers(1, 140), min_size=1, max_size=6),
    dimensions=st.sampled_from([1, 2, 3, 17]),
    seed=st.integers(0, 99),
)
def test_any_sizes(name, sizes, dimensions, seed):
    sets = clouds(sizes, dimensions, seed)
    objects = prepare(name, sets)
    values = MEASURES[name](dtype="float64").block(objects, objects)
    np.testing.assert_allclose(values, oracle(name, sets, sets), rtol=1e-13)
    assert (values == values.T).all()


@every_measure
@pytest.mark.parametrize("dimensions", [1, 2, 3, 12])
def test_skipping_far_chunks_changes_nothing(name, dimensions):
    sets = clouds([900, 700, 1025], dimensions)
    sets += [np.vstack([sets[0], np.full(dimensions, 1e9)]), sets[1].round(), sets[2] * 0]
    objects = prepare(name, sets)
    values = MEASURES[name](dtype="float64").block(objects[:3], objects)
    np.testing.assert_allclose(values, oracle(name, sets[:3], sets), rtol=1e-13)


def test_hausdorff_of_large_sets_is_scipys():
    sets = clouds([3000, 2500, 4096], 3)
    directed = np.array([[directed_hausdorff(a, b)[0] for b in sets] for a in sets])
    values = MEASURES["hausdorff"]().square(prepare("hausdorff", sets))
    assert_within_contract(values, np.maximum(directed, directed.T))


@every_measure
@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 1e6), (1e-25, 0), (1e25, 0)])
def test_accuracy_contract(name, scale, shift):
    sets = [points * scale + shift for points in clouds([5, 40, 70])]
    sets.append(sets[1][::-1])
    objects = prepare(name, sets)
    values = MEASURES[name]().block(objects, objects)
    assert values.dtype == np.float32
    assert_within_contract(values, oracle(name, sets, sets))


@every_measure
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_float64_where_squares_would_leave_it(name, scale):
    sets = np.array(clouds([9] * 3))
    values = MEASURES[name](dtype="float64").square(sets * scale)
    np.testing.assert_allclose(values, oracle(name, sets, sets) * scale, rtol=1e-13)
    with pytest.raises(InputError, match="out of the range of float32"):
        prepare(name, sets * scale)


@every_measure
def test_read_only_bytes_against_ragged_sets(name):
    rows = np.random.default_rng(0).integers(0, 256, (2, 8, 5), np.uint8).T
    rows.flags.writeable = False
    columns = clouds([3, 50])
    assert prepare(name, rows) is rows
    values = MEASURES[name]().block(rows, prepare(name, columns))
    assert_within_contract(values, oracle(name, rows, columns))


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ([np.ones((2, 2)), np.ones((0, 2))], "'s1' is empty"),
        ([[[1, 2]], []], "'s1' is empty"),
        (np.ones((2, 0, 2)), "'s0' is empty"),
        ([[[1, 2]], [[1, 2], [np.nan, 0]]], "'s1' contains NaN"),
        (np.ones((4, 2)), r"shape \(points, dimensions\)"),
        ([np.ones((2, 2)), np.ones((2, 3))], "same dimensions"),
    ],
)
def test_unfit_sets_are_refused(sets, message):
    with pytest.raises(InputError, match=message):
        prepare("hausdorff", sets)


def test_points_of_two_dimensions_are_refused():
    with pytest.raises(InputError, match="2 dimensions .* in 3"):
        MEASURES["hausdorff"]().block(np.ones((1, 4, 2)), np.ones((1, 4, 3)))


@pytest.mark.parametrize(("name", "error"), [("hausdorff", 0.0556), ("modified_hausdorff", 0.0370)])
def test_nearest_neighbour_error_on_contours(name, error):
    data = np.load(real_data("objects/kimia216_contours.npz"))
    contours = Ragged(data["X"], data["offsets"])
    centred = [contours[i] - contours[i].mean(axis=0) for i in range(len(contours))]
    values = MEASURES[name]().square(prepare(name, centred))
    np.fill_diagonal(values, np.inf)
    assert (data["y"][values.argmin(axis=1)] != data["y"]).mean() == pytest.approx(error, abs=1e-4)
