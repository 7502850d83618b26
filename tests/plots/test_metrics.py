"""The pictures of a metric, checked by the data that Bokeh is given to draw."""

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from bokeh.models import GlyphRenderer, Image, MultiPolygons, Scatter, Text
from scipy.spatial.distance import cdist

import fairlab
from fairlab.metrics.maps import sample_distances
from fairlab.metrics.registry import METRICS
from fairlab.plots import metrics as plots
from fairlab.plots.style import PALETTE

SPEC = fairlab.Spec(
    "hired", 1, ["sex"], labels={"sex": "gender", "cm": "height"}, value_labels={"sex": {"F": "women", "M": "men"}}
)


def staff(vectors=False):
    random, sex = np.random.default_rng(0), np.array(["F", "M"] * 80)
    table = pd.DataFrame({"sex": sex, "cm": random.normal(165, 6, 160) + 12 * (sex == "M")})
    other = list(random.normal(size=(160, 12))) if vectors else random.normal(size=160)
    return table.assign(skill=other, hired=random.integers(0, 2, 160))


def drawn(plot, glyph):
    """The columns behind the first glyph of a kind."""
    renderers = hv.render(plot).select(GlyphRenderer)
    return next(renderer.data_source.data for renderer in renderers if isinstance(renderer.glyph, glyph))


@pytest.fixture(scope="module")
def metric():
    return fairlab.fit_metric(staff(), SPEC)


def test_a_heatmap_has_each_pairs_rank_in_its_cell_and_names_its_groups(metric):
    found = sample_distances(metric, "sex", 50, "group")
    groups, words = found.groups.iloc[found.shown], metric.dataset.words
    plot = plots.closeness_map(found.fair.closeness[np.ix_(found.shown, found.shown)], groups, words)
    cells = drawn(plot, Image)["image"][0][::-1]  # Bokeh counts an image's rows from the bottom
    values = staff()[["cm", "skill"]]
    places = (values / values.std()).loc[groups.index]
    above = np.triu_indices(50, 1)
    assert pd.Series(cells[above]).corr(pd.Series(cdist(places, places)[above]), "spearman") < -0.999
    assert list(drawn(plot, Text)["group"]) == ["women", "men"]


@pytest.mark.filterwarnings("ignore:A difference in sex still counts:fairlab.FairlabWarning")
@pytest.mark.parametrize("vectors", [False, True], ids=["numbers", "vectors"])
@pytest.mark.parametrize("name", METRICS)
def test_every_metric_gives_maps_and_a_projection_that_vary_both_ways(name, vectors):
    table = staff(vectors)
    pairs = fairlab.Pairs((row, row + 1, row % 4 == 0) for row in range(0, 80, 2))
    metric = fairlab.fit_metric(table, SPEC, name, pairs=pairs, **({"n_components": 1} if name == "svd" else {}))
    found = sample_distances(metric, "sex", 50, "cluster")
    assert found.fair.closeness.std() > 20
    assert (np.abs(found.fair.closeness - found.plain.closeness).max() >= 1) == (name != "euclidean")
    places, axes = plots.shown_places(fairlab.project(metric), table.index)
    assert list(axes) == ["x", "y"]
    assert np.isfinite(places.to_numpy()).all()


def test_the_projection_sets_the_protected_column_against_what_is_kept(metric):
    table = staff()
    plot = plots.projection_plot(
        *plots.shown_places(fairlab.project(metric), table.index), metric.dataset.groups("sex")
    )
    dots, figure = drawn(plot, Scatter), hv.render(plot)
    assert abs(np.corrcoef(dots["x"], table["sex"] == "M")[0, 1]) > 0.99
    assert abs(np.corrcoef(dots["y"], table["cm"])[0, 1]) > 0.6
    assert list(dots["color"][:2]) == PALETTE[:2]
    assert (figure.xaxis.axis_label, "height" in figure.yaxis.axis_label) == ("gender", True)


def test_ridges_peak_where_their_samples_lie_and_have_equal_areas():
    random = np.random.default_rng(0)
    curves = [plots.Curve("red", random.normal(2, 0.3, 2_000)), plots.Curve("blue", random.normal(6, 0.6, 500))]
    shapes = drawn(plots.ridges({"line": curves}, (0, 10), "axis"), MultiPolygons)
    peaks = [np.ravel(xs)[np.argmax(ys)] for xs, ys in zip(shapes["xs"], shapes["ys"], strict=True)]
    assert peaks == pytest.approx([2, 6], abs=0.25)
    assert np.sum(shapes["ys"][0]) == pytest.approx(np.sum(shapes["ys"][1]), rel=0.01)


def test_the_matrix_of_groups_writes_each_distance_under_its_labels(metric):
    found = fairlab.group_distances(metric, "sex")
    cells = drawn(plots.group_matrix(found, "sex", metric.dataset.words), Text)
    assert list(cells["first"]) == ["women", "women", "men", "men"]
    assert list(map(float, cells["text"])) == found.table["distance"].round(2).tolist()
