import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import krein
from krein import plotting
from krein.plotting.style import NEGATIVE
from support import STAR, dtw_problem

IDS = list("hxyz")


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.draw_without_rendering()


@pytest.fixture
def star():
    return krein.PseudoEuclideanEmbedding(None).fit(
        krein.pairwise(STAR, metric="precomputed", ids=IDS)
    )


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_spectrum_keeps_its_signs(ax):
    plotting.plot_spectrum(krein.diagnose(STAR), ax=ax)
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([2, 2, -0.25])
    assert legend(ax) == ["2 positive", "1 negative"]


def test_a_negative_axis_is_marked_and_labels_are_joined_by_id(star, ax):
    labels = pd.Series(["leaf", "leaf", "leaf", r"$\hub$"], IDS[::-1])
    plotting.plot_embedding(star, labels, axes=(0, 2), ax=ax)
    assert ax.get_ylabel().startswith("Negative axis 1")
    assert ax.yaxis.label.get_color() == NEGATIVE
    assert legend(ax) == [r"\$\hub\$", "leaf"]
    dots = ax.collections[0]
    hub = np.abs(dots.get_offsets()[:, 1]).argmax()
    assert (dots.get_facecolors() == dots.get_facecolors()[hub]).all(axis=1).sum() == 1


def test_a_million_points_are_one_image(star, ax):
    points = np.random.default_rng(0).normal(size=(1_000_000, 3))
    plotting.plot_embedding(star, np.arange(len(points)) % 500, coordinates=points, ax=ax)
    assert (len(ax.images), len(ax.collections), len(legend(ax))) == (1, 0, 19)


def test_a_whole_embedding_lies_on_the_diagonal_of_its_fit(ax):
    values = dtw_problem(30)[0]
    fitted = krein.PseudoEuclideanEmbedding(None, metric="precomputed").fit(values)
    given, embedded = plotting.plot_fit(fitted, values, ax=ax).collections[0].get_offsets().T
    np.testing.assert_allclose(embedded, given)


def test_a_curve_has_its_points(ax):
    curve = krein.learning_curve(*dtw_problem(45), [10, 20], cv=3)
    line = plotting.plot_curve(curve, label="dipole", ax=ax).lines[0]
    assert line.get_xydata().tolist() == curve["error"].reset_index().to_numpy().tolist()
